#include "protocol/mysql/commands.hpp"

#include <bit>
#include <cmath>

#include "protocol/mysql/packets.hpp"

namespace cistern::protocol::mysql {
namespace {

enum Type : std::uint8_t {
  tiny = 1,
  small = 2,
  int32 = 3,
  float32 = 4,
  float64 = 5,
  null = 6,
  int64 = 8,
  int24 = 9,
  time = 11,
  year = 13,
  varchar = 15,
  tiny_blob = 249,
  medium_blob = 250,
  long_blob = 251,
  blob = 252,
  var_string = 253,
  string = 254,
};

constexpr std::uint8_t cursor_flags = 0x07;
constexpr std::uint8_t count_follows = 0x08;
constexpr std::uint8_t unsigned_flag = 0x80;

bool has_attributes(std::uint64_t capabilities) { return (capabilities & capability::query_attributes) != 0; }

Parameter read_integer(Reader& values, std::size_t size, bool is_unsigned) {
  const std::uint64_t raw = values.little_endian(size);
  const std::int64_t value = is_unsigned ? static_cast<std::int64_t>(raw) : sign_extend(raw, size);
  return is_unsigned && value < 0 ? Parameter{} : Parameter{Parameter::Kind::integer, {}, value};
}

// Drivers for JavaScript send every number as a double. Up to 2^53 it compares as the integer does.
Parameter read_double(Reader& values) {
  constexpr double exact_limit = 9'007'199'254'740'992.0;
  const auto value = std::bit_cast<double>(values.little_endian(8));
  if (!(std::abs(value) < exact_limit) || std::trunc(value) != value) return {};
  return {Parameter::Kind::integer, {}, static_cast<std::int64_t>(value)};
}

Parameter read_value(Reader& values, std::uint8_t type, bool is_unsigned) {
  switch (type) {
    case null: return {Parameter::Kind::null};
    case tiny: return read_integer(values, 1, is_unsigned);
    case small: return read_integer(values, 2, is_unsigned);
    case int32: return read_integer(values, 4, is_unsigned);
    case int64: return read_integer(values, 8, is_unsigned);
    case float64: return read_double(values);
    case float32: values.bytes(4); return {};
    // The servers disagree with the protocol's documents on the size of these, so nothing after them can be trusted.
    case int24:
    case year: values.fail(); return {};
    case varchar:
    case var_string:
    case string: return {Parameter::Kind::text, read_string(values)};
    case tiny_blob:
    case medium_blob:
    case long_blob:
    case blob: return {Parameter::Kind::binary, read_string(values)};
    case time: read_string(values); return {Parameter::Kind::time};
    default: read_string(values); return {};
  }
}

// Reads from the null bitmap to the end of the types.
void read_bindings(std::string_view payload, Reader& reader, bool named, Execute& execute) {
  if (execute.count > payload.size() * 8) reader.fail();
  execute.nulls = reader.bytes((execute.count + 7) / 8);
  execute.head = payload.substr(0, payload.size() - reader.rest().size());
  if (execute.count > 0 && reader.byte() != 0) {
    const std::string_view start = reader.rest();
    for (std::uint64_t i = 0; i < execute.count && reader.ok(); ++i) {
      reader.bytes(2);
      if (named) read_string(reader);
    }
    execute.types = start.substr(0, start.size() - reader.rest().size());
  }
  execute.values = reader.rest();
}

template <typename Sink>
bool read_values(const Execute& execute, std::string_view types, bool named, Reader& values, Sink sink) {
  Reader type_list(types);
  for (std::uint64_t i = 0; i < execute.count; ++i) {
    const std::uint8_t type = type_list.byte();
    const bool is_unsigned = (type_list.byte() & unsigned_flag) != 0;
    if (named) read_string(type_list);
    const bool is_null = ((static_cast<std::uint8_t>(execute.nulls[i / 8]) >> (i % 8)) & 1U) != 0;
    const Parameter value = is_null ? Parameter{Parameter::Kind::null} : read_value(values, type, is_unsigned);
    if (!type_list.ok() || !values.ok()) return false;
    sink(value);
  }
  return true;
}

}  // namespace

std::string encode(Command command, std::string_view argument) {
  return frame(0, std::string(1, static_cast<char>(command)).append(argument));
}

std::string encode_query(std::string_view text, std::uint64_t capabilities) {
  return encode(Command::query, std::string("\0\1", has_attributes(capabilities) ? 2 : 0).append(text));
}

std::optional<std::string_view> decode_query(std::string_view payload, std::uint64_t capabilities) {
  Reader reader(payload);
  reader.byte();
  if (has_attributes(capabilities)) {
    Execute attributes{.count = read_length(reader)};
    read_length(reader);
    read_bindings(payload, reader, true, attributes);
    if (!reader.ok() || !read_values(attributes, attributes.types, true, reader, [](const Parameter&) {})) {
      return std::nullopt;
    }
  }
  return reader.rest();
}

std::optional<std::uint32_t> decode_id(std::string_view payload) {
  Reader reader(payload);
  reader.byte();
  const auto id = static_cast<std::uint32_t>(reader.little_endian(4));
  return reader.ok() ? std::optional(id) : std::nullopt;
}

std::optional<Execute> decode_execute(std::string_view payload, std::uint64_t parameters, std::uint64_t capabilities) {
  Reader reader(payload);
  reader.bytes(5);
  const std::uint8_t flags = reader.byte();
  reader.bytes(4);
  Execute execute{.opens_cursor = (flags & cursor_flags) != 0, .count = parameters};
  const bool named = has_attributes(capabilities);
  if (named && (parameters > 0 || (flags & count_follows) != 0)) execute.count = read_length(reader);
  read_bindings(payload, reader, named, execute);
  return reader.ok() ? std::optional(execute) : std::nullopt;
}

bool decode_parameters(const Execute& execute, std::string_view types, std::uint64_t capabilities,
                       std::vector<Parameter>& out) {
  out.clear();
  Reader values(execute.values);
  return read_values(execute, types, has_attributes(capabilities), values,
                     [&](const Parameter& value) { out.push_back(value); });
}

std::string encode_with_types(const Execute& execute, std::string_view types) {
  return frame(0, std::string(execute.head).append("\1").append(types).append(execute.values));
}

}  // namespace cistern::protocol::mysql
