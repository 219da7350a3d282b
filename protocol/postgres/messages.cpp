#include "protocol/postgres/messages.hpp"

#include <charconv>

namespace cistern::protocol::postgres {
namespace {

constexpr std::uint64_t cancel_code = 80'877'102;
constexpr std::uint64_t tls_code = 80'877'103;
constexpr std::uint64_t gss_code = 80'877'104;
constexpr std::uint64_t null_length = 0xFFFF'FFFF;

enum Oid : std::uint32_t { undeclared = 0, int8 = 20, int2 = 21, int4 = 23, text = 25, varchar = 1043, uuid = 2950 };

template <typename Value>
std::optional<Value> when(bool valid, Value value) {
  return valid ? std::optional(std::move(value)) : std::nullopt;
}

Parameter decode_integer(std::string_view bytes, bool binary) {
  if (binary) {
    if (bytes.empty() || bytes.size() > 8) return {};
    return {Parameter::Kind::integer, {}, sign_extend(Reader(bytes).big_endian(bytes.size()), bytes.size())};
  }
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(bytes.begin(), bytes.end(), value);
  if (error != std::errc() || end != bytes.end()) return {};
  return {Parameter::Kind::integer, {}, value};
}

Parameter decode_parameter(std::string_view bytes, std::uint64_t type, bool binary) {
  switch (type) {
    case int2:
    case int4:
    case int8: return decode_integer(bytes, binary);
    case Oid::text:
    case varchar: return {Parameter::Kind::text, bytes};
    case undeclared: return {binary ? Parameter::Kind::binary : Parameter::Kind::text, bytes};
    case uuid: return {Parameter::Kind::uuid, bytes};
    default: return {Parameter::Kind::other, binary ? std::string_view() : bytes};
  }
}

}  // namespace

RowRun leading_rows(std::string_view input) {
  std::size_t size = 0;
  for (std::uint64_t rows = 0;; ++rows) {
    const std::optional<Message> message = peek(input.substr(size));
    if (!message || message->type != 'D' || message->size < header_size || !message->complete())
      return {input.substr(0, size), rows};
    size += message->size;
  }
}

std::optional<Startup> decode_startup(std::string_view packet) {
  Reader reader(packet);
  reader.bytes(4);
  const std::uint64_t code = reader.big_endian(4);
  if (code == tls_code) return when(reader.at_end(), Startup{.kind = Startup::Kind::tls});
  if (code == gss_code) return when(reader.at_end(), Startup{.kind = Startup::Kind::gss});
  if (code == cancel_code) return Startup{.kind = Startup::Kind::cancel, .cancel_key = reader.rest()};
  if (code >> 16U != 3) return when(reader.ok(), Startup{.kind = Startup::Kind::unsupported_version});

  Startup startup;
  for (auto name = reader.c_string(); !name.empty(); name = reader.c_string()) {
    const std::string_view value = reader.c_string();
    if (name == "user") startup.user = value;
    if (name == "database") startup.database = value;
    if (name != "user" && name != "database") startup.parameters.emplace_back(name, value);
  }
  if (startup.database.empty()) startup.database = startup.user;
  // The server cuts names to this length.
  constexpr std::size_t max_name = 63;
  startup.user = startup.user.substr(0, max_name);
  startup.database = startup.database.substr(0, max_name);
  return when(reader.at_end(), startup);
}

std::string_view error_field(std::string_view body, char letter) {
  Reader reader(body);
  for (auto field = reader.c_string(); !field.empty(); field = reader.c_string()) {
    if (field.front() == letter) return field.substr(1);
  }
  return {};
}

std::string encode_startup(const Startup& startup) {
  std::string body;
  if (startup.kind == Startup::Kind::cancel) {
    put_big_endian(body, cancel_code, 4);
    body.append(startup.cancel_key);
  } else {
    put_big_endian(body, 3U << 16U, 4);
    auto parameters = startup.parameters;
    parameters.insert(parameters.end(), {{"user", startup.user}, {"database", startup.database}});
    for (const auto& [name, value] : parameters) {
      put_c_string(body, name);
      put_c_string(body, value);
    }
    body.push_back('\0');
  }
  return encode('\0', body).substr(1);
}

std::string encode_describe(const Target& target) { return 'D' + encode_close(target).substr(1); }

std::uint64_t affected_rows(std::string_view body) {
  std::uint64_t count = 0;
  if (!body.starts_with("SELECT")) std::from_chars(body.begin() + (body.rfind(' ') + 1), body.end(), count);
  return count;
}

std::optional<Parse> decode_parse(std::string_view body) {
  Reader reader(body);
  const Parse parse{reader.c_string(), reader.c_string(), reader.bytes(4 * reader.big_endian(2))};
  return when(reader.at_end(), parse);
}

std::optional<Bind> decode_bind(std::string_view body) {
  Reader reader(body);
  // The portal is nearly always the unnamed one, whose end needs no search.
  const std::string_view portal = body.starts_with('\0') ? reader.bytes(1).substr(1) : reader.c_string();
  const Bind bind{portal, reader.c_string(), reader.rest()};
  return when(reader.ok(), bind);
}

bool decode_parameters(std::string_view arguments, std::string_view types, std::vector<Parameter>& out) {
  out.clear();
  Reader reader(arguments);
  Reader type_list(types);
  const std::uint64_t format_count = reader.big_endian(2);
  Reader formats(reader.bytes(2 * format_count));
  const bool all_binary = format_count == 1 && formats.big_endian(2) != 0;
  for (std::uint64_t left = reader.big_endian(2); left > 0 && reader.ok(); --left) {
    const bool binary = format_count > 1 ? formats.big_endian(2) != 0 : all_binary;
    const std::uint64_t type = type_list.big_endian(4);
    const std::uint64_t length = reader.big_endian(4);
    out.push_back(length == null_length ? Parameter{Parameter::Kind::null}
                                        : decode_parameter(reader.bytes(length), type, binary));
  }
  reader.bytes(2 * reader.big_endian(2));
  return reader.at_end();
}

std::string without_values(std::string_view arguments) {
  Reader reader(arguments);
  reader.bytes(2 * reader.big_endian(2));
  std::uint64_t left = reader.big_endian(2);
  std::string rest(arguments.substr(0, arguments.size() - reader.rest().size()));
  for (; left > 0 && reader.ok(); --left) {
    if (const std::uint64_t length = reader.big_endian(4); length != null_length) reader.bytes(length);
  }
  return rest.append(reader.rest());
}

std::optional<Execute> decode_execute(std::string_view body) {
  Reader reader(body);
  const Execute execute{reader.c_string(), static_cast<std::uint32_t>(reader.big_endian(4))};
  return when(reader.at_end(), execute);
}

std::optional<Target> decode_target(std::string_view body) {
  Reader reader(body);
  const std::uint8_t kind = reader.byte();
  const Target target{kind == 'P', reader.c_string()};
  return when(reader.at_end() && (kind == 'P' || kind == 'S'), target);
}

std::optional<std::string_view> decode_query(std::string_view body) {
  Reader reader(body);
  const std::string_view query = reader.c_string();
  return when(reader.at_end(), query);
}

std::optional<std::vector<std::string>> decode_row(std::string_view body) {
  Reader reader(body);
  std::vector<std::string> values(reader.big_endian(2));
  for (std::string& value : values) {
    const std::uint64_t length = reader.big_endian(4);
    if (length != null_length) value = reader.bytes(length);
  }
  return when(reader.at_end(), std::move(values));
}

std::string encode(char type, std::string_view body) {
  std::string out(1, type);
  put_big_endian(out, body.size() + 4, 4);
  return out.append(body);
}

std::string encode(const Parse& parse) {
  std::string body;
  put_c_string(body, parse.name);
  put_c_string(body, parse.text);
  put_big_endian(body, parse.types.size() / 4, 2);
  return encode('P', body.append(parse.types));
}

std::string encode(const Bind& bind) {
  std::string body;
  put_c_string(body, bind.portal);
  put_c_string(body, bind.statement);
  return encode('B', body.append(bind.arguments));
}

std::string encode(const Execute& execute) {
  std::string body;
  put_c_string(body, execute.portal);
  put_big_endian(body, execute.row_limit, 4);
  return encode('E', body);
}

std::string encode_close(const Target& target) {
  std::string body(1, target.is_portal ? 'P' : 'S');
  put_c_string(body, target.name);
  return encode('C', body);
}

std::string encode_query(std::string_view text) {
  std::string body;
  put_c_string(body, text);
  return encode('Q', body);
}

std::string encode_error(std::string_view severity, std::string_view sql_state, std::string_view text,
                         std::string_view routine) {
  std::string body;
  for (const auto& [field, value] :
       {std::pair{'S', severity}, {'V', severity}, {'C', sql_state}, {'M', text}, {'R', routine}}) {
    if (field == 'R' && value.empty()) break;
    body.push_back(field);
    put_c_string(body, value);
  }
  body.push_back('\0');
  return encode('E', body);
}

}  // namespace cistern::protocol::postgres
