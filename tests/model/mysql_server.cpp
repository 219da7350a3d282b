#include "tests/model/server.hpp"

#include <utility>
#include "protocol/mysql/answers.hpp"
#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/handshake.hpp"
#include "protocol/mysql/packets.hpp"
#include "protocol/mysql/server_login.hpp"

namespace cistern::model {
namespace {

using namespace std::string_literals;
namespace my = protocol::mysql;

constexpr std::uint64_t offered = my::capability::not_mariadb | my::capability::connect_with_database |
                                  my::capability::protocol_41 | my::capability::secure_connection |
                                  my::capability::plugin_auth | my::capability::session_track;
constexpr std::string_view server_nonce = "twenty bytes of text";

class MysqlServer final : public Server {
 public:
  explicit MysqlServer(Database& database) : Server(database), database_(database) {
    write(my::encode(my::ServerGreeting{database.is_mariadb ? "10.11.0-MariaDB" : "8.4.0", sql.id, offered,
                                        my::status::autocommit, server_nonce}));
  }

  bool step() override {
    const std::optional<my::Packet> packet = my::peek(input);
    if (!packet || !packet->complete() || has_closed) return false;
    const std::string payload(packet->payload());
    sequence_ = packet->sequence + 1;
    input.erase(0, packet->size);
    switch (phase_) {
      case Phase::greeted: log_in(*my::decode_credentials(payload, offered)); break;
      case Phase::login: authenticate(login_->receive(payload)); break;
      case Phase::upload: upload(payload); break;
      case Phase::ready: take(payload); break;
    }
    return true;
  }

 private:
  enum class Phase : std::uint8_t { greeted, login, ready, upload };
  enum class Rows : std::uint8_t { text, binary };
  struct Statement {
    std::string text;
    std::string types;
    std::string long_data;
    std::optional<std::vector<Result::Row>> cursor;
  };

  void write(std::string_view payload) { output += my::frame(sequence_++, payload); }
  void error() { output += my::encode_error(sequence_++, 1105, "HY000", "failed"); }
  [[nodiscard]] std::uint16_t status() const {
    return (sql.autocommits ? my::status::autocommit : 0) |
           (sql.transaction == SqlSession::Transaction::open ? my::status::in_transaction : 0);
  }

  void log_in(const my::Credentials& credentials) {
    capabilities_ = credentials.capabilities;
    login_.emplace(my::PasswordHashes::from_password(password), std::string(server_nonce));
    authenticate(login_->start(credentials));
  }

  void authenticate(const my::ServerLogin::Step& step) {
    using Verdict = my::ServerLogin::Verdict;
    if (!step.payload.empty()) write(step.payload);
    has_closed = step.verdict == Verdict::refused && !has_logged_in_;
    phase_ = step.verdict == Verdict::pending ? Phase::login : Phase::ready;
    if (step.verdict == Verdict::refused) output += my::encode_error(sequence_++, 1045, "28000", "denied");
    if (step.verdict != Verdict::accepted) return;
    has_logged_in_ = true;
    reset();
  }

  void reset() {
    sql.reset();
    statements_.clear();
    reports_gtids_ = false;
    write(my::ok_payload(status()));
  }

  void take(const std::string& payload) {
    switch (static_cast<my::Command>(payload[0])) {
      case my::Command::query: return query(payload.substr(1));
      case my::Command::prepare: return prepare(payload.substr(1));
      case my::Command::execute:
      case my::Command::send_long_data:
      case my::Command::fetch:
      case my::Command::close:
      case my::Command::reset: return statement_command(payload);
      case my::Command::change_user: {
        const my::ChangeUser change = *my::decode_change_user(payload, capabilities_);
        return log_in(
            {capabilities_, std::string(change.user), {}, std::string(change.plugin), std::string(change.proof)});
      }
      case my::Command::reset_connection: return reset();
      case my::Command::quit: has_closed = true; return;
      case my::Command::statistics: return write("Uptime: 1");
      case my::Command::set_option:
      case my::Command::field_list: return write(my::eof_payload(status()));
      case my::Command::refresh: return query("COMMIT");
      default: return write(my::ok_payload(status()));
    }
  }

  void query(const std::string& text) {
    if (text.starts_with("SET session_track")) reports_gtids_ = true;
    if (!text.starts_with("LOAD DATA LOCAL")) return answer(text, {}, Rows::text);
    write(
        "\xfb"
        "file");
    phase_ = Phase::upload;
  }

  void upload(const std::string& payload) {
    if (!payload.empty()) return;
    phase_ = Phase::ready;
    answer("LOAD item", {}, Rows::text);
  }

  void prepare(const std::string& text) {
    if (text.find("mistake") != std::string::npos) return error();
    statements_[++last_statement_] = {text};
    const bool has_parameter = text.ends_with('?');
    write(my::prepared_payload(last_statement_, SqlSession::gives_rows(text) ? 1 : 0, has_parameter ? 1 : 0));
    for (const bool is_listed : {has_parameter, SqlSession::gives_rows(text)}) {
      if (!is_listed) continue;
      write(my::column_payload("qty", my::ColumnType::text));
      write(my::eof_payload(status()));
    }
  }

  void statement_command(const std::string& payload) {
    const auto command = static_cast<my::Command>(payload[0]);
    const auto found = statements_.find(*my::decode_id(payload));
    if (command == my::Command::close || command == my::Command::send_long_data) {
      if (found == statements_.end()) return;
      command == my::Command::close ? void(statements_.erase(found))
                                    : void(found->second.long_data = payload.substr(7));
      return;
    }
    if (found == statements_.end()) return error();
    Statement& statement = found->second;
    if (command == my::Command::execute) return execute(statement, payload);
    const auto cursor = std::exchange(statement.cursor, {});
    if (command == my::Command::reset) return write(my::ok_payload(status()));
    if (!cursor) return error();
    write_rows(*cursor, Rows::binary);
    write(my::eof_payload(status() | my::status::cursor_exists | my::status::last_row_sent));
  }

  void execute(Statement& statement, const std::string& payload) {
    const my::Execute execute = *my::decode_execute(payload, statement.text.ends_with('?') ? 1 : 0, capabilities_);
    if (!execute.types.empty()) statement.types = execute.types;
    std::string parameter = std::exchange(statement.long_data, {});
    if (execute.count > 0 && parameter.empty()) {
      std::vector<protocol::Parameter> parameters;
      if (statement.types.empty() || !my::decode_parameters(execute, statement.types, capabilities_, parameters))
        return error();
      parameter = std::to_string(parameters.at(0).integer);
    }
    if (!execute.opens_cursor) return answer(statement.text, parameter, Rows::binary);
    statement.cursor = sql.run(statement.text, parameter).rows;
    statement.cursor ? write_columns(1, status() | my::status::cursor_exists) : error();
  }

  void answer(const std::string& text, const std::string& parameter, Rows form) {
    const std::uint64_t commits = database_.commits;
    const Result result = sql.run(text, parameter);
    sql.autocommit();
    if (result.failed) return error();
    if (!result.rows) return write_ok(result, database_.commits != commits);
    write_columns(result.rows->empty() ? 1 : result.rows->front().size(), status());
    write_rows(*result.rows, form);
    write(my::eof_payload(status()).replace(1, 1, 1, static_cast<char>(result.warnings)));
  }

  void write_ok(const Result& result, bool has_committed) {
    const bool reports = has_committed && reports_gtids_ && (capabilities_ & my::capability::session_track) != 0;
    std::string payload("\0"s);
    my::put_length(payload, result.affected);
    my::put_length(payload, result.insert_id);
    protocol::put_little_endian(payload, status() | (reports ? my::status::state_changed : 0), 2);
    protocol::put_little_endian(payload, result.warnings, 2);
    if (reports) {
      std::string variable;
      my::put_string(variable, "last_gtid");
      my::put_string(variable, "0-1-" + std::to_string(database_.commits));
      std::string change("\0"s);
      my::put_string(change, variable);
      my::put_string(payload.append(1, '\0'), change);
    }
    write(payload);
  }

  void write_columns(std::size_t count, std::uint16_t flags) {
    write(std::string(1, static_cast<char>(count)));
    for (std::size_t column = 0; column < count; ++column) write(my::column_payload("qty", my::ColumnType::text));
    write(my::eof_payload(flags));
  }

  void write_rows(const std::vector<Result::Row>& rows, Rows form) {
    for (const Result::Row& row : rows) {
      std::string payload = form == Rows::binary ? "\0\0"s : ""s;
      for (const std::string& value : row) my::put_string(payload, value);
      write(payload);
    }
  }

  Database& database_;
  Phase phase_ = Phase::greeted;
  std::optional<my::ServerLogin> login_;
  std::uint64_t capabilities_ = 0;
  std::uint8_t sequence_ = 0;
  bool has_logged_in_ = false;
  bool reports_gtids_ = false;
  std::map<std::uint32_t, Statement> statements_;
  std::uint32_t last_statement_ = 0;
};

}  // namespace

std::unique_ptr<Server> make_mysql_server(Database& database) { return std::make_unique<MysqlServer>(database); }

}  // namespace cistern::model
