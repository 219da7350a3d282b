#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "admin/wires.hpp"
#include "protocol/mysql/answers.hpp"
#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/mysql/server_login.hpp"

namespace cistern::admin {
namespace mysql {
namespace {

namespace wire = protocol::mysql;
using Kind = Refusal::Kind;
using wire::ColumnType;

constexpr std::uint64_t capabilities =
    wire::capability::not_mariadb | wire::capability::connect_with_database | wire::capability::protocol_41 |
    wire::capability::secure_connection | wire::capability::plugin_auth | wire::capability::long_auth_data |
    (1U << 2U) /* long flags */ | (1U << 13U) /* transactions */ | (3U << 16U) /* several statements and results */;

struct Error {
  std::uint16_t code;
  std::string_view sql_state;
};
// By `Refusal::Kind`.
constexpr std::array<Error, 6> errors{
    {{1210, "HY000"}, {1064, "42000"}, {1142, "42000"}, {1226, "42000"}, {1317, "70100"}, {1210, "HY000"}}};
constexpr Error access_denied{1045, "28000"};
constexpr Error bad_packet{1047, "08S01"};
constexpr Error packet_too_large{1153, "08S01"};

ColumnType column_type(Type type) {
  constexpr std::array types{ColumnType::text, ColumnType::int64, ColumnType::float64, ColumnType::tiny};
  return types.at(static_cast<std::size_t>(type));
}

std::string text_row(const Row& row, const Columns& columns) {
  std::string payload;
  for (std::size_t index = 0; index < row.size(); ++index) {
    is_null(row[index]) ? payload.push_back('\xFB')
                        : wire::put_string(payload, to_text(fit(row[index], columns[index])));
  }
  return payload;
}

std::string binary_row(const Row& row, const Columns& columns) {
  constexpr std::size_t first_bit = 10;  // After the marker, and two that are not used.
  std::string payload((first_bit + row.size() + 7) / 8, '\0');
  for (std::size_t index = 0; index < row.size(); ++index) {
    const Cell value = fit(row[index], columns[index]);
    if (is_null(value)) {
      char& bits = payload[(first_bit + index) / 8];
      bits = static_cast<char>(static_cast<std::uint8_t>(bits) | (1U << ((first_bit + index) % 8)));
    } else if (const auto* const real = std::get_if<double>(&value)) {
      protocol::put_little_endian(payload, std::bit_cast<std::uint64_t>(*real), 8);
    } else if (const auto* const integer = std::get_if<std::int64_t>(&value)) {
      protocol::put_little_endian(payload, *integer, columns[index].type == Type::boolean ? 1 : 8);
    } else {
      wire::put_string(payload, std::get<std::string>(value));
    }
  }
  return payload;
}

Cell to_cell(const protocol::Parameter& parameter) {
  using enum protocol::Parameter::Kind;
  if (parameter.kind == null) return {};
  if (parameter.kind == integer) return parameter.integer;
  if (parameter.kind != text) throw rules::Mistake("the console takes parameters that are strings or whole numbers");
  return std::string(parameter.bytes);
}

class Conversation {
 public:
  Conversation(Channel& channel, ConsoleState& console_state) : channel_(channel), console_state_(console_state) {}

  void run() {
    log_in();
    for (;;) {
      const std::string payload = read_packet();
      if (payload.empty()) fail(bad_packet, "the client sent an empty command");
      if (static_cast<wire::Command>(payload[0]) == wire::Command::quit) return;
      try {
        answer(payload);
      } catch (const rules::Mistake& mistake) {
        write_error(errors.at(static_cast<std::size_t>(Refusal::kind_of(mistake))), mistake.what());
      }
    }
  }

 private:
  struct Prepared {
    std::string text;
    std::size_t parameter_count = 0;
    std::string types;
    bool has_long_data = false;
  };

  void write(std::string_view payload) {
    channel_.write(wire::frame(sequence_, payload));
    sequence_ += 1 + (payload.size() / wire::max_payload);
  }

  void write_error(Error error, std::string_view text) {
    channel_.write(wire::encode_error(sequence_, error.code, error.sql_state, text));
  }

  [[noreturn]] void fail(Error error, std::string_view cause) {
    write_error(error, cause);
    channel_.flush();
    throw Hangup();
  }

  std::string read_packet() {
    const std::string header = channel_.read(wire::header_size);
    const std::size_t size = protocol::Reader(header).little_endian(3);
    sequence_ = static_cast<std::uint8_t>(header.back()) + 1;
    if (size <= Channel::max_message) return channel_.read(size);
    channel_.skip(size);
    fail(packet_too_large, "a packet to the console may have at most 1 MB");
  }

  [[nodiscard]] std::uint16_t status() const {
    std::uint16_t status = wire::status::no_backslash_escapes;
    if (!console_ || console_->autocommit()) status |= wire::status::autocommit;
    if (console_ && console_->transaction() != Console::Transaction::none) status |= wire::status::in_transaction;
    return status;
  }

  void log_in() {
    using Verdict = wire::ServerLogin::Verdict;
    const std::string nonce = wire::make_nonce();
    const auto* const certificate = console_state_.certificate;
    const std::uint64_t offered = capabilities | (certificate != nullptr ? wire::capability::tls : 0);
    write(wire::encode(wire::ServerGreeting{"8.0.0-Cistern-" CISTERN_VERSION, 1, offered, status(), nonce}));
    std::string request = read_packet();
    if (request.size() == wire::tls_request_size) {
      if (certificate == nullptr) fail(bad_packet, "TLS is not offered; start Cistern with --tls-cert");
      channel_.secure(*certificate->current());
      request = read_packet();
    }
    const std::optional<wire::Credentials> credentials = wire::decode_credentials(request, offered);
    if (!credentials) fail(bad_packet, "the login packet is malformed");
    const Account* const account = console_state_.account(credentials->user);
    wire::ServerLogin login(
        wire::PasswordHashes::from_password(account != nullptr ? account->password.get() : wire::make_nonce()), nonce);
    wire::ServerLogin::Step step = login.start(*credentials);
    for (;; step = login.receive(read_packet())) {
      if (!step.payload.empty()) write(step.payload);
      if (step.verdict != Verdict::pending) break;
    }
    if (step.verdict == Verdict::refused || account == nullptr) {
      console_state_.refuse_login(credentials->user);
      fail(access_denied, "Access denied for user " + rules::quote(credentials->user));
    }
    console_.emplace(console_state_, *account, Engine::mysql);
    channel_.logged_in();
    write(wire::ok_payload(status()));
  }

  void answer(std::string_view payload) {
    const auto statement = statements_.find(wire::decode_id(payload).value_or(0));
    const bool known = statement != statements_.end();
    switch (static_cast<wire::Command>(payload[0])) {
      case wire::Command::query: return query(payload.substr(1));
      case wire::Command::prepare: return prepare(payload.substr(1));
      case wire::Command::execute:
        if (!known) throw rules::Mistake("there is no such prepared statement");
        return execute(statement->second, payload);
      case wire::Command::send_long_data:
        if (known) statement->second.has_long_data = true;
        return;
      case wire::Command::close:
        if (known) statements_.erase(statement);
        return;
      case wire::Command::field_list:
      case wire::Command::set_option: return write(wire::eof_payload(status()));
      case wire::Command::reset_connection:
        console_->reset();
        statements_.clear();
        [[fallthrough]];
      case wire::Command::reset:
      case wire::Command::init_db:
      case wire::Command::ping: return write(wire::ok_payload(status()));
      default: return write_error(bad_packet, "the console does not take this command");
    }
  }

  void query(std::string_view sql) {
    std::vector<std::string_view> statements = split_statements(sql);
    if (statements.empty()) statements.emplace_back();
    for (const std::string_view& statement : statements) {
      write_result(console_->execute(statement), text_row, &statement != &statements.back());
    }
  }

  void prepare(std::string_view sql) {
    if (statements_.size() >= max_prepared)
      throw Refusal(Kind::limit, "a console connection has at most 256 prepared statements");
    const Description description = console_->describe(sql);
    statements_[++last_statement_] = {std::string(sql), description.parameters.size()};
    write(wire::prepared_payload(last_statement_, description.columns.size(), description.parameters.size()));
    write_columns(Columns(description.parameters.size(), {"?"}));
    write_columns(description.columns);
  }

  void execute(Prepared& prepared, std::string_view payload) {
    if (std::exchange(prepared.has_long_data, false)) throw rules::Mistake("the console takes no parameter in pieces");
    const std::optional<wire::Execute> execute = wire::decode_execute(payload, prepared.parameter_count, capabilities);
    if (execute && !execute->types.empty()) prepared.types = execute->types;
    std::vector<protocol::Parameter> parameters;
    if (!execute || !wire::decode_parameters(*execute, prepared.types, capabilities, parameters)) {
      throw Refusal(Kind::syntax, "the parameters are malformed");
    }
    Row values(parameters.size());
    std::ranges::transform(parameters, values.begin(), to_cell);
    write_result(console_->execute(prepared.text, values), binary_row, false);
  }

  void write_columns(const Columns& columns) {
    for (const Column& column : columns) write(wire::column_payload(column.name, column_type(column.type)));
    if (!columns.empty()) write(wire::eof_payload(status()));
  }

  void write_result(const Result& result, std::string (*encode_row)(const Row&, const Columns&), bool more) {
    const std::uint16_t ending = status() | (more ? wire::status::more_results : 0);
    if (result.columns.empty()) return write(wire::ok_payload(ending, result.affected, result.warning));
    std::string count;
    wire::put_length(count, result.columns.size());
    write(count);
    write_columns(result.columns);
    for (const Row& row : result.rows) write(encode_row(row, result.columns));
    write(wire::eof_payload(ending));
  }

  Channel& channel_;
  ConsoleState& console_state_;
  std::optional<Console> console_;
  std::map<std::uint32_t, Prepared> statements_;
  std::uint32_t last_statement_ = 0;
  std::uint8_t sequence_ = 0;
};

}  // namespace
}  // namespace mysql

void converse_mysql(Channel& channel, ConsoleState& console_state) {
  mysql::Conversation(channel, console_state).run();
}

}  // namespace cistern::admin
