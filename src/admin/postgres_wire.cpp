#include <array>
#include <bit>
#include <map>

#include "admin/wires.hpp"
#include "protocol/crypto.hpp"
#include "protocol/postgres/answers.hpp"
#include "protocol/postgres/messages.hpp"
#include "protocol/postgres/scram.hpp"

namespace cistern::admin {
namespace postgres {
namespace {

namespace wire = protocol::postgres;
using Kind = Refusal::Kind;
using protocol::Reader;

enum Oid : std::uint32_t { boolean = 16, int8 = 20, int2 = 21, int4 = 23, text = 25, float4 = 700, float8 = 701 };

constexpr std::array<std::uint32_t, 4> oids{text, int8, float8, boolean};               // By `Type`.
constexpr std::array sql_states{"22023", "42601", "42501", "54000", "57014", "25P02"};  // By `Refusal::Kind`.

std::uint32_t oid_of(Type type) { return oids.at(static_cast<std::size_t>(type)); }

// One for each value, or one for all, or none for text.
struct Formats {
  std::string codes;

  [[nodiscard]] bool binary(std::size_t index) const {
    const std::size_t at = codes.size() == 2 ? 1 : (2 * index) + 1;
    return at < codes.size() && codes[at] != 0;
  }
};

Cell decode_value(std::string_view bytes, std::uint32_t oid, bool binary) {
  const bool is_integer = oid == int2 || oid == int4 || oid == int8;
  const bool is_real = oid == float4 || oid == float8;
  if (!is_integer && !is_real && oid != boolean) return std::string(bytes);
  if (!binary) {
    const Type numeric = is_real ? Type::real : Type::integer;
    return fit(std::string(bytes), {"a parameter", oid == boolean ? Type::boolean : numeric});
  }
  if (bytes.empty() || bytes.size() > 8) throw Refusal(Kind::invalid, "a binary parameter has the wrong size");
  const std::uint64_t raw = Reader(bytes).big_endian(bytes.size());
  if (oid == float4) return double{std::bit_cast<float>(static_cast<std::uint32_t>(raw))};
  return is_real ? Cell(std::bit_cast<double>(raw)) : Cell(protocol::sign_extend(raw, bytes.size()));
}

std::optional<std::string> encode_value(const Cell& cell, const Column& column, bool binary) {
  if (is_null(cell)) return std::nullopt;
  const Cell value = fit(cell, column);
  if (column.type == Type::boolean && !binary) return value == number(1) ? "t" : "f";
  if (column.type == Type::text || !binary) return to_text(value);
  std::string bytes;
  const auto* const real = std::get_if<double>(&value);
  protocol::put_big_endian(bytes, real != nullptr ? std::bit_cast<std::int64_t>(*real) : std::get<std::int64_t>(value),
                           column.type == Type::boolean ? 1 : 8);
  return bytes;
}

template <typename Value>
Value well_formed(std::optional<Value> decoded) {
  if (!decoded) throw Refusal(Kind::syntax, "a message is malformed");
  return *decoded;
}

class Conversation {
 public:
  Conversation(Channel& channel, ConsoleState& console_state) : channel_(channel), console_state_(console_state) {}

  void run() {
    log_in();
    for (;;) {
      const auto [type, body] = read_message();
      if (type == 'X') return;
      try {
        if (!skipping_ || type == 'S') answer(type, body);
      } catch (const rules::Mistake& mistake) {
        console_->spoil();
        channel_.write(wire::encode_error("ERROR", sql_states.at(static_cast<std::size_t>(Refusal::kind_of(mistake))),
                                          mistake.what()));
        skipping_ = type != 'Q';
      }
      if (type == 'S' || (type == 'Q' && !skipping_)) ready();
    }
  }

 private:
  struct Prepared {
    std::string text;
    Columns columns;
    std::vector<std::uint32_t> types;
  };
  struct Portal {
    Prepared statement;
    Row parameters;
    Formats formats;
    std::optional<Result> result;
    std::size_t sent = 0;
  };

  [[noreturn]] void fail(std::string_view sql_state, std::string_view cause) {
    channel_.write(wire::encode_error("FATAL", sql_state, cause));
    channel_.flush();
    throw Hangup();
  }

  std::pair<char, std::string> read_message() {
    const std::string header = channel_.read(wire::header_size);
    const std::size_t size = wire::peek(header)->size;
    if (size < wire::header_size) fail("08P01", "a message has an invalid length");
    if (size > Channel::max_message) {
      channel_.skip(size - wire::header_size);
      fail("54000", "a message to the console may have at most 1 MB");
    }
    return {header[0], channel_.read(size - wire::header_size)};
  }

  std::string read_user() {
    for (;;) {
      std::string packet = channel_.read(4);
      const std::size_t size = Reader(packet).big_endian(4);
      if (size < 8 || size > wire::max_startup_size) fail("08P01", "the startup packet has an invalid length");
      packet += channel_.read(size - 4);
      const std::optional<wire::Startup> startup = wire::decode_startup(packet);
      if (!startup || startup->kind == wire::Startup::Kind::unsupported_version)
        fail("08P01", "the startup packet is malformed");
      if (startup->kind == wire::Startup::Kind::cancel) throw Hangup();
      if (startup->kind == wire::Startup::Kind::login) {
        channel_.write(wire::negotiate_version(packet));
        return std::string(startup->user);
      }
      const bool secures =
          packet == wire::tls_request && console_state_.certificate != nullptr && !channel_.is_secure();
      channel_.write(secures ? "S" : "N");
      if (secures) channel_.secure(*console_state_.certificate->current());
    }
  }

  void log_in() {
    using Verdict = wire::ScramServer::Verdict;
    const std::string user = read_user();
    const Account* const account = console_state_.account(user);
    wire::ScramVerifier verifier = wire::ScramVerifier::decoy(user);
    if (account != nullptr) verifier = wire::ScramVerifier::from_password(account->password.get(), verifier.salt);
    wire::ScramServer scram(verifier, wire::make_nonce(), channel_.certificate_hash());
    channel_.write(scram.request());
    Verdict verdict = Verdict::pending;
    while (verdict == Verdict::pending) {
      const auto [type, body] = read_message();
      std::string answer;
      verdict = type == 'p' ? scram.receive(body, answer) : Verdict::refused;
      channel_.write(answer);
    }
    if (verdict == Verdict::refused || account == nullptr) {
      console_state_.refuse_login(user);
      fail("28P01", "password authentication failed for user " + rules::quote(user));
    }
    console_.emplace(console_state_, *account, Engine::postgres);
    channel_.logged_in();
    channel_.write(wire::authentication_ok);
    for (const auto& [name, value] : {std::pair{"server_version", "15.0 (Cistern " CISTERN_VERSION ")"},
                                      {"server_encoding", "UTF8"},
                                      {"client_encoding", "UTF8"},
                                      {"DateStyle", "ISO, MDY"},
                                      {"TimeZone", "UTC"},
                                      {"integer_datetimes", "on"},
                                      {"standard_conforming_strings", "on"}}) {
      channel_.write(wire::encode_parameter_status(name, value));
    }
    channel_.write(wire::encode('K', protocol::random_bytes(8)));
    ready();
  }

  void ready() {
    skipping_ = false;
    if (console_->transaction() == Console::Transaction::none) portals_.clear();
    channel_.write(wire::encode_ready("ITE"[static_cast<std::size_t>(console_->transaction())]));
  }

  void answer(char type, std::string_view body) {
    switch (type) {
      case 'Q': return query(well_formed(wire::decode_query(body)));
      case 'P': return parse(well_formed(wire::decode_parse(body)));
      case 'B': return bind(well_formed(wire::decode_bind(body)));
      case 'D': return describe(well_formed(wire::decode_target(body)));
      case 'E': return execute(well_formed(wire::decode_execute(body)));
      case 'C': {
        const wire::Target target = well_formed(wire::decode_target(body));
        target.is_portal ? portals_.erase(std::string(target.name)) : statements_.erase(std::string(target.name));
        return channel_.write(wire::close_complete);
      }
      case 'H':
      case 'S': return;
      default: fail("08P01", "the console does not take a message of this type");
    }
  }

  void query(std::string_view sql) {
    std::vector<std::string_view> statements = split_statements(sql);
    if (statements.empty()) statements.emplace_back();
    for (const std::string_view statement : statements) {
      Portal portal{.result = run_statement(statement, {})};
      portal.statement.columns = portal.result->columns;
      if (!portal.statement.columns.empty()) write_columns(portal.statement.columns, {});
      write_rows(portal, 0);
    }
  }

  Result run_statement(std::string_view sql, const Row& parameters) {
    Result result = console_->execute(sql, parameters);
    // A notice has the form of an error.
    if (!result.warning.empty())
      channel_.write(wire::encode_error("WARNING", "01000", result.warning).replace(0, 1, "N"));
    if (result.verb == "DEALLOCATE" || result.verb == "DISCARD") {
      const std::string name = unquote(split_words(split_statements(sql).front()).back());
      if (is_word(name, "all")) statements_.clear();
      statements_.erase(name);
    }
    return result;
  }

  void parse(const wire::Parse& parse) {
    if (statements_.size() >= max_prepared)
      throw Refusal(Kind::limit, "a console connection has at most 256 prepared statements");
    const Description description = console_->describe(parse.text);
    Prepared prepared{std::string(parse.text), description.columns};
    Reader declared(parse.types);
    for (const Type type : description.parameters) {
      const auto oid = static_cast<std::uint32_t>(declared.big_endian(4));
      prepared.types.push_back(oid != 0 ? oid : oid_of(type));
    }
    statements_.insert_or_assign(std::string(parse.name), std::move(prepared));
    channel_.write(wire::parse_complete);
  }

  void bind(const wire::Bind& bind) {
    portals_.erase(std::string(bind.portal));
    if (portals_.size() >= max_portals) throw Refusal(Kind::limit, "a console connection has at most 4 open portals");
    Portal portal{find(statements_, bind.statement)};
    Reader reader(bind.arguments);
    const Formats formats{std::string(reader.bytes(2 * reader.big_endian(2)))};
    if (reader.big_endian(2) != portal.statement.types.size())
      throw Refusal(Kind::syntax, "the number of parameters is wrong");
    for (const std::uint32_t oid : portal.statement.types) {
      const std::uint64_t size = reader.big_endian(4);
      const bool binary = formats.binary(portal.parameters.size());
      portal.parameters.push_back(size == UINT32_MAX ? Cell() : decode_value(reader.bytes(size), oid, binary));
    }
    portal.formats.codes = reader.bytes(2 * reader.big_endian(2));
    if (!reader.at_end()) throw Refusal(Kind::syntax, "a Bind message is malformed");
    portals_.emplace(bind.portal, std::move(portal));
    channel_.write(wire::bind_complete);
  }

  void describe(const wire::Target& target) {
    if (target.is_portal) {
      const Portal& portal = find(portals_, target.name);
      return write_columns(portal.statement.columns, portal.formats);
    }
    const Prepared& prepared = find(statements_, target.name);
    std::string body;
    protocol::put_big_endian(body, prepared.types.size(), 2);
    for (const std::uint32_t oid : prepared.types) protocol::put_big_endian(body, oid, 4);
    channel_.write(wire::encode('t', body));
    write_columns(prepared.columns, {});
  }

  void execute(const wire::Execute& execute) {
    Portal& portal = find(portals_, execute.portal);
    if (!portal.result) portal.result = run_statement(portal.statement.text, portal.parameters);
    write_rows(portal, execute.row_limit);
  }

  void write_columns(const Columns& columns, const Formats& formats) {
    std::vector<wire::FieldDescription> fields;
    for (const Column& column : columns)
      fields.push_back({column.name, oid_of(column.type), formats.binary(fields.size())});
    channel_.write(columns.empty() ? wire::encode('n', {}) : wire::encode_row_description(fields));
  }

  void write_rows(Portal& portal, std::size_t limit) {
    const Result& result = *portal.result;
    for (std::size_t count = 0; portal.sent < result.rows.size(); ++count) {
      if (limit > 0 && count == limit) return channel_.write(wire::encode('s', {}));
      std::vector<std::optional<std::string>> values;
      for (const Cell& cell : result.rows[portal.sent++]) {
        values.push_back(
            encode_value(cell, portal.statement.columns.at(values.size()), portal.formats.binary(values.size())));
      }
      channel_.write(wire::encode_row(values));
    }
    std::string tag = result.verb == "INSERT" ? "INSERT 0" : result.verb;
    if (tag == "SELECT" || tag == "INSERT 0" || tag == "UPDATE" || tag == "DELETE")
      tag += ' ' + std::to_string(result.affected);
    channel_.write(tag.empty() ? wire::encode('I', {}) : wire::encode_completion(tag));
  }

  template <typename Value>
  static Value& find(std::map<std::string, Value>& named, std::string_view name) {
    const auto found = named.find(std::string(name));
    if (found == named.end()) throw rules::Mistake("no statement or portal is named " + rules::quote(name));
    return found->second;
  }

  Channel& channel_;
  ConsoleState& console_state_;
  std::optional<Console> console_;
  std::map<std::string, Prepared> statements_;
  std::map<std::string, Portal> portals_;
  bool skipping_ = false;  // After an error, everything up to the next Sync is ignored.
};

}  // namespace
}  // namespace postgres

void converse_postgres(Channel& channel, ConsoleState& console_state) {
  postgres::Conversation(channel, console_state).run();
}

}  // namespace cistern::admin
