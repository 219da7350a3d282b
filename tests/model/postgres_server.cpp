#include "tests/model/server.hpp"

#include <algorithm>

#include "protocol/postgres/answers.hpp"
#include "protocol/postgres/messages.hpp"
#include "protocol/postgres/scram.hpp"

namespace cistern::model {
namespace {

using namespace std::string_literals;
namespace pg = protocol::postgres;

class PostgresServer final : public Server {
 public:
  using Server::Server;

  bool step() override {
    if (phase_ == Phase::startup) return start();
    const std::optional<pg::Message> message = pg::peek(input);
    if (!message || !message->complete() || has_closed) return false;
    const std::string body(message->body());
    const char type = message->type;
    input.erase(0, message->size);
    if (type == 'X') has_closed = true;
    if (phase_ == Phase::login) {
      authenticate(body);
    } else if (phase_ == Phase::copying) {
      copy(type);
    } else if (phase_ == Phase::ready || type == 'S') {
      take(type, body);
    }
    return true;
  }

 private:
  enum class Phase : std::uint8_t { startup, login, ready, skipping, copying };
  struct Portal {
    std::string text;
    std::string parameter;
    std::optional<Result> left;
  };

  bool start() {
    const std::size_t size = protocol::Reader(input).big_endian(4);
    if (size == 0 || input.size() < size) return false;
    const pg::Startup::Kind kind = pg::decode_startup(std::string_view(input).substr(0, size))->kind;
    input.erase(0, size);
    has_closed = kind == pg::Startup::Kind::cancel;
    if (kind == pg::Startup::Kind::tls) output += 'N';
    if (kind != pg::Startup::Kind::login) return true;
    output += scram_.request();
    phase_ = Phase::login;
    return true;
  }

  void authenticate(const std::string& body) {
    const pg::ScramServer::Verdict verdict = scram_.receive(body, output);
    has_closed = verdict == pg::ScramServer::Verdict::refused;
    if (has_closed) output += pg::encode_error("FATAL", "28P01", "wrong password");
    if (verdict != pg::ScramServer::Verdict::accepted) return;
    std::string key;
    protocol::put_big_endian(key, sql.id, 4);
    output += std::string(pg::authentication_ok) + pg::encode_parameter_status("server_version", "18.1") +
              pg::encode_parameter_status("client_encoding", "UTF8") + pg::encode('K', key + "pass");
    ready();
  }

  void take(char type, const std::string& body) {
    switch (type) {
      case 'Q': return query(std::string(*pg::decode_query(body)));
      case 'P': return parse(*pg::decode_parse(body));
      case 'B': return bind(*pg::decode_bind(body));
      case 'D': return describe(*pg::decode_target(body));
      case 'E': return execute(*pg::decode_execute(body));
      case 'C': return close(*pg::decode_target(body));
      case 'S': return ready();
      default: return;
    }
  }

  void query(const std::string& text) {
    statements_.erase("");
    portals_.erase("");
    if (text.starts_with("COPY")) {
      output += pg::encode('G', "\0\0\0"s);
      phase_ = Phase::copying;
      return;
    }
    Portal portal{text, {}, run(text, {})};
    if (!portal.left->failed && portal.left->rows) describe_rows(text);
    send_rows(portal, 0);
    ready();
  }

  void copy(char type) {
    if (type != 'c' && type != 'f') return;
    Portal portal{"COPY", {}, run(type == 'c' ? "COPY item" : "mistake", {})};
    send_rows(portal, 0);
    ready();
  }

  void parse(const pg::Parse& parse) {
    if (parse.name.empty()) statements_.erase("");
    if (parse.text.starts_with("cistern") || !statements_.emplace(parse.name, parse.text).second) return error();
    output += pg::parse_complete;
  }

  void bind(const pg::Bind& bind) {
    const auto statement = statements_.find(bind.statement);
    std::vector<protocol::Parameter> parameters;
    if (statement == statements_.end() || !pg::decode_parameters(bind.arguments, {}, parameters)) return error();
    portals_[std::string(bind.portal)] = {statement->second,
                                          parameters.empty() ? "" : std::string(parameters[0].bytes)};
    output += pg::bind_complete;
  }

  void describe(const pg::Target& target) {
    if (target.is_portal ? !portals_.contains(target.name) : !statements_.contains(target.name)) return error();
    if (!target.is_portal) output += pg::encode('t', "\0\0"s);
    describe_rows(target.is_portal ? portals_.find(target.name)->second.text : statements_.find(target.name)->second);
  }

  void execute(const pg::Execute& execute) {
    const auto found = portals_.find(execute.portal);
    if (found == portals_.end()) return error();
    Portal portal = found->second;
    if (!portal.left) portal.left = run(portal.text, portal.parameter);
    send_rows(portal, execute.row_limit);
    portals_[std::string(execute.portal)] = portal;
  }

  void close(const pg::Target& target) {
    target.is_portal ? portals_.erase(std::string(target.name)) : statements_.erase(std::string(target.name));
    output += pg::close_complete;
  }

  Result run(const std::string& text, const std::string& parameter) {
    if (text.starts_with("cistern")) return {.failed = true};
    Result result = sql.run(text, parameter);
    if (result.warnings > 0) output += pg::encode('N', "Ma notice\0\0"s);
    if (result.failed) return result;
    if (text == "DISCARD ALL") statements_.clear();
    if (text.starts_with("DEALLOCATE")) result.failed = statements_.erase(text.substr(text.rfind(' ') + 1)) == 0;
    return result;
  }

  void describe_rows(const std::string& text) {
    output += SqlSession::gives_rows(text) ? pg::encode_row_description(std::array{pg::FieldDescription{"qty", 25}})
                                           : pg::encode('n', {});
  }

  void send_rows(Portal& portal, std::size_t limit) {
    if (portal.left->failed) return error();
    std::size_t sent = 0;
    for (auto& rows = portal.left->rows; rows && !rows->empty() && (limit == 0 || sent < limit); ++sent) {
      output += pg::encode_row(std::vector<std::optional<std::string>>(rows->front().begin(), rows->front().end()));
      rows->erase(rows->begin());
    }
    const bool is_suspended = limit != 0 && sent == limit;
    std::string tag = portal.text.substr(0, portal.text.find(' '));
    if (portal.left->affected > 0) tag += ' ' + std::to_string(portal.left->affected);
    output += is_suspended ? pg::encode('s', {}) : pg::encode_completion(tag);
  }

  void error() {
    sql.fail();
    output += pg::encode_error("ERROR", "XX000", "failed");
    phase_ = Phase::skipping;
  }

  void ready() {
    sql.autocommit();
    if (sql.transaction == SqlSession::Transaction::none) portals_.clear();
    output += pg::encode_ready(std::string_view("ITE").at(static_cast<std::size_t>(sql.transaction)));
    phase_ = Phase::ready;
  }

  Phase phase_ = Phase::startup;
  pg::ScramServer scram_{pg::ScramVerifier::from_password(password, "salt", 1), "nonce"};
  std::map<std::string, std::string, std::less<>> statements_;
  std::map<std::string, Portal, std::less<>> portals_;
};

}  // namespace

std::unique_ptr<Server> make_postgres_server(Database& database) { return std::make_unique<PostgresServer>(database); }

}  // namespace cistern::model
