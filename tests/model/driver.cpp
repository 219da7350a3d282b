#include "tests/model/driver.hpp"

#include <deque>
#include <set>

#include "protocol/crypto.hpp"
#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/handshake.hpp"
#include "protocol/mysql/reply.hpp"
#include "protocol/mysql/server_login.hpp"
#include "protocol/postgres/messages.hpp"
#include "protocol/postgres/scram.hpp"

namespace cistern::model {
namespace {

using namespace std::string_literals;
namespace pg = protocol::postgres;
namespace my = protocol::mysql;

class PostgresDriver final : public Driver {
 public:
  std::string log_in(std::string& input) override {
    if (!scram_) {
      scram_.emplace(pg::ScramClient::Keys{secret}, "client", "");
      return pg::encode_startup({.user = user, .database = "shop"});
    }
    std::string output;
    for (auto message = pg::peek(input); message && message->complete() && !is_logged_in; message = pg::peek(input)) {
      protocol::Reader reader(message->body());
      const auto request = static_cast<pg::Authentication>(message->type == 'R' ? reader.big_endian(4) : 0);
      if (request == pg::Authentication::sasl) output += pg::encode('p', scram_->start(reader.rest()));
      if (request == pg::Authentication::challenge) output += pg::encode('p', scram_->answer(reader.rest()).value());
      if (request == pg::Authentication::password) output += pg::encode('p', secret + '\0');
      if (message->type == 'K') cancel_key = message->body();
      if (message->type == 'E') login_error = pg::error_field(message->body(), 'M');
      is_logged_in = message->type == 'Z';
      input.erase(0, message->size);
    }
    return output;
  }

  std::string query(const std::string& sql) override { return pg::encode_query(sql); }

  std::string execute(const std::string& sql) override {
    const std::size_t last_word = sql.rfind(' ') + 1;
    const std::string name = sql.substr(0, sql.find(' '));
    const std::string parse =
        prepared_.insert(name).second ? pg::encode(pg::Parse{name, sql.substr(0, last_word) + "$1"}) : "";
    return parse + pg::encode(pg::Bind{{}, name, postgres_arguments(sql.substr(last_word))}) +
           pg::encode(pg::Execute{}) + std::string(pg::sync);
  }

  std::optional<Answer> take_answer(std::string& input) override {
    Answer answer;
    std::string_view rest = input;
    for (auto message = pg::peek(rest); message && message->complete(); message = pg::peek(rest)) {
      rest.remove_prefix(message->size);
      if (message->type == 'D') answer.values.push_back(pg::decode_row(message->body())->at(0));
      if (message->type == 'E')
        answer.error = std::string(pg::error_field(message->body(), 'C'))
                           .append(" ")
                           .append(pg::error_field(message->body(), 'M'));
      if (message->type != 'Z' && (message->type != 'E' || pg::error_field(message->body(), 'S') != "FATAL")) continue;
      input = std::string(rest);
      return answer;
    }
    return std::nullopt;
  }

 private:
  std::optional<pg::ScramClient> scram_;
  std::set<std::string> prepared_;
};

class MysqlDriver final : public Driver {
 public:
  std::string log_in(std::string& input) override {
    const std::optional<my::Packet> packet = my::peek(input);
    if (!packet || !packet->complete()) return {};
    const std::string payload(packet->payload());
    const std::uint8_t sequence = packet->sequence + 1;
    input.erase(0, packet->size);
    is_logged_in = payload[0] == my::ok_marker;
    if (payload[0] == '\xff') login_error = payload.substr(3);
    if (const auto change = my::decode_plugin_switch(payload)) return my::frame(sequence, proof(change->nonce));
    const std::optional<my::Greeting> greeting = sequence == 1 ? my::restrict_greeting(payload) : std::nullopt;
    if (!greeting) return {};
    cancel_key = std::to_string(greeting->connection_id);
    return my::frame(1, my::encode_login({capabilities, 45, user, "shop", my::native_plugin, proof(greeting->nonce)}));
  }

  std::string query(const std::string& sql) override {
    expected_.push_back(Expected::text);
    return my::encode_query(sql, capabilities);
  }

  // It relies on ids being given in order.
  std::string execute(const std::string& sql) override {
    const std::size_t last_word = sql.rfind(' ') + 1;
    const auto [statement, is_new] = prepared_.emplace(sql.substr(0, last_word) + '?', prepared_.size() + 1);
    if (is_new) expected_.push_back(Expected::prepared);
    expected_.push_back(Expected::binary);
    return (is_new ? my::encode(my::Command::prepare, statement->first) : "") +
           mysql_execute(statement->second, std::stoi(sql.substr(last_word)), is_new ? Types::given : Types::left_out);
  }

  std::optional<Answer> take_answer(std::string& input) override {
    while (!expected_.empty()) {
      const Expected expected = expected_.front();
      std::optional<Answer> answer = take_reply(input, expected);
      if (!answer) break;
      expected_.pop_front();
      if (expected != Expected::prepared) return answer;
    }
    return std::nullopt;
  }

 private:
  enum class Expected : std::uint8_t { text, binary, prepared };

  static constexpr std::uint64_t capabilities = my::capability::not_mariadb | my::capability::connect_with_database |
                                                my::capability::protocol_41 | my::capability::secure_connection |
                                                my::capability::plugin_auth;

  [[nodiscard]] std::string proof(std::string_view nonce) const {
    return secret.empty() ? "" : my::native_proof(protocol::sha1(secret), nonce);
  }

  static std::optional<Answer> take_reply(std::string& input, Expected expected) {
    Answer answer;
    my::Reply reply(expected == Expected::prepared ? my::Reply::Shape::prepared : my::Reply::Shape::results,
                    capabilities);
    std::string_view rest = input;
    while (!reply.done()) {
      const std::optional<my::Packet> packet = my::peek(rest);
      if (!packet || !packet->complete()) return std::nullopt;
      rest.remove_prefix(packet->size);
      const my::Reply::Part part = reply.next(*packet);
      const std::string_view payload = packet->payload();
      if (part == my::Reply::Part::row)
        answer.values.push_back(my::decode_row(payload.substr(expected == Expected::binary ? 2 : 0))->at(0));
      if (part == my::Reply::Part::error) answer.error = payload.substr(4);
    }
    input = std::string(rest);
    return answer;
  }

  std::deque<Expected> expected_;
  std::map<std::string, std::uint32_t> prepared_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(Engine engine) {
  if (engine == Engine::postgres) return std::make_unique<PostgresDriver>();
  return std::make_unique<MysqlDriver>();
}

std::string mysql_execute(std::uint32_t statement, std::optional<int> value, Types types, bool cursor) {
  std::string argument;
  protocol::put_little_endian(argument, statement, 4);
  protocol::put_little_endian(argument, cursor ? 1 : 0, 1);
  protocol::put_little_endian(argument, 1, 4);
  if (value) {
    argument += types == Types::given ? "\0\1\x08\0"s : "\0\0"s;
    protocol::put_little_endian(argument, *value, 8);
  }
  return my::encode(my::Command::execute, argument);
}

std::string postgres_arguments(const std::string& value) {
  std::string arguments = "\0\0\0\1"s;
  protocol::put_big_endian(arguments, value.size(), 4);
  return arguments + value + "\0\0"s;
}

}  // namespace cistern::model
