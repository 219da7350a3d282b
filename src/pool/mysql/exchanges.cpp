#include <algorithm>

#include "pool/exchanges.hpp"
#include "pool/mysql/gtid_reports.hpp"
#include "pool/mysql/internal_commands.hpp"
#include "pool/mysql/settings.hpp"
#include "protocol/crypto.hpp"
#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/handshake.hpp"
#include "protocol/mysql/reply.hpp"
#include "protocol/mysql/server_login.hpp"

namespace cistern::pool {
namespace mysql {
namespace {

namespace wire = protocol::mysql;
namespace capability = wire::capability;

std::size_t one_packet(std::string_view input) { return wire::header_size + protocol::Reader(input).little_endian(3); }

Refusal::Kind kind_of(std::uint16_t code) {
  constexpr std::uint16_t too_many_connections = 1040;
  // Too many connections of the user; a blocked host; a shutdown; a kill.
  constexpr std::array<std::uint16_t, 6> temporary{1203, 1226, 1129, 1053, 1927, 4031};
  if (code == too_many_connections) return Refusal::Kind::busy;
  return std::ranges::count(temporary, code) > 0 ? Refusal::Kind::temporary : Refusal::Kind::permanent;
}

// Gives the payload, or throws the error that the packet is.
std::string_view checked(const std::string& packet) {
  const std::string_view payload = std::string_view(packet).substr(wire::header_size);
  if (protocol::Reader(payload).byte() != wire::error_marker) return payload;
  const wire::Error error = wire::decode_error(payload);
  throw Refusal{std::string(error.sql_state), error.code, std::string(error.message), kind_of(error.code)};
}

// Also what the server knows of a connection that is being opened.
struct Login {
  ServerExchange& exchange;
  const Account& account;
  const Secret& secret;
  wire::PluginSwitch method;
  std::uint64_t capabilities = 0;

  [[nodiscard]] std::string proof() const {
    const std::string& password = secret.keys.password;
    if (method.plugin == wire::sha2_plugin) return password.empty() ? "" : wire::sha2_proof(password, method.nonce);
    if (method.plugin != wire::native_plugin) return {};
    if (password.empty() && secret.native_hash.empty()) return {};
    return wire::native_proof(password.empty() ? secret.native_hash : protocol::sha1(password), method.nonce);
  }

  // It answers even a plugin that it does not know, since a handshake that is cut off counts against this host.
  [[nodiscard]] std::string answer(std::string_view payload) {
    const std::string password = secret.keys.password + '\0';
    if (auto change = wire::decode_plugin_switch(payload)) {
      method = std::move(*change);
      return proof();
    }
    if (payload == wire::full_login_needed)
      return exchange.transport.server_security().is_private() ? password : std::string(wire::key_request);
    return wire::encrypt_password(password, method.nonce, payload.substr(1)).value_or("");
  }

  [[nodiscard]] std::string request(std::string (*encode)(const wire::LoginRequest&)) const {
    const std::string first_proof = proof();
    return encode({capabilities, account.collation, account.user, account.database, method.plugin, first_proof});
  }
};

Task authenticate(Login& login) {
  for (int packets = 0; packets < 10; ++packets) {
    const std::string packet = co_await login.exchange.next(one_packet);
    const std::string_view payload = checked(packet);
    if (payload.empty() || payload[0] == wire::ok_marker) co_return;
    if (payload != "\1\3") login.exchange.send(wire::frame(packet[3] + 1, login.answer(payload)));
  }
  throw Refusal::of_login("the database asks for a kind of login that --users cannot give; leave --users out");
}

Task handshake(Login& login, wire::Greeting& greeting) {
  ServerExchange& exchange = login.exchange;
  const std::string packet = co_await exchange.next(one_packet);
  std::optional<wire::Greeting> decoded = wire::restrict_greeting(checked(packet));
  if (!decoded) throw Refusal::unreachable("it does not speak MySQL's protocol");
  greeting = std::move(*decoded);
  const bool secure = greeting.offers_tls && exchange.transport.server_tls() != TlsDemand::none;
  if (!secure && exchange.transport.server_tls() == TlsDemand::always)
    throw Refusal::unreachable("it does not offer TLS");

  login.capabilities =
      (login.account.capabilities & (greeting.capabilities | capability::not_mariadb) &
       ~capability::connect_with_database) |
      capability::protocol_41 | capability::secure_connection | capability::plugin_auth |
      (login.account.database.empty() ? 0 : capability::connect_with_database) | (secure ? capability::tls : 0) |
      tracking_capability(greeting.is_mariadb ? Flavour::mariadb : Flavour::mysql, greeting.capabilities);
  login.method.nonce = greeting.nonce;
  login.method.plugin = greeting.plugin == wire::sha2_plugin ? wire::sha2_plugin : wire::native_plugin;
  const std::string request = login.request(wire::encode_login);
  if (secure) {
    exchange.send(wire::frame(1, request.substr(0, wire::tls_request_size)));
    exchange.secure();
  }
  exchange.send(wire::frame(secure ? 2 : 1, request));
  co_await authenticate(login);
}

// Throws at the first error.
Task run_queries(ServerExchange& exchange, std::uint64_t capabilities) {
  while (const InternalQuery* const query = exchange.queries.next_to_send()) {
    wire::Reply reply(reply_shape(*query), capabilities);
    exchange.send(encode(*query, capabilities));
    while (!reply.done()) {
      const std::string bytes = co_await exchange.next(one_packet);
      checked(bytes);
      const wire::Packet packet = *wire::peek(bytes);
      const wire::Reply::Part part = reply.next(packet);
      if (part == wire::Reply::Part::malformed)
        throw Refusal::unreachable("it sent a packet that Cistern cannot follow");
      collect(exchange.queries, packet, part, reply);
    }
    exchange.queries.finish(true);
  }
}

// A reset gives the global values. These are the ones that a handshake can change, after the code that a login runs.
constexpr std::string_view login_effects =
    "SELECT CAST(CRC32(@@GLOBAL.init_connect) AS BINARY), "
    "CAST(@@wait_timeout = @@GLOBAL.wait_timeout AND @@sql_mode = @@GLOBAL.sql_mode AS BINARY), "
    "CAST(@@collation_connection = @@GLOBAL.collation_connection AS BINARY) LIMIT 1";

ResetLoss read_reset_loss(Flavour flavour, const std::vector<std::string>& row) {
  if (row.size() != 3 || row[0] != "0") return ResetLoss::login;
  // MariaDB keeps the handshake's collation through either reset, and its flags through neither.
  if (flavour == Flavour::mariadb) return row[1] == "1" ? ResetLoss::nothing : ResetLoss::login;
  return row[1] == "1" && row[2] == "1" ? ResetLoss::nothing : ResetLoss::handshake;
}

Task open(ServerExchange& /*exchange*/) { co_return; }

Task log_in(ServerExchange& exchange, const Secret& secret, PooledConnection& connection, LoginResult& result) {
  Login login{exchange, connection.account_state->account, secret};
  wire::Greeting greeting;
  co_await handshake(login, greeting);
  connection.server_connection = greeting.connection_id;
  connection.secret = login.method.nonce;
  result.flavour = connection.flavour = greeting.is_mariadb ? Flavour::mariadb : Flavour::mysql;
  exchange.queries.push(InternalQuery::asking(std::string(login_effects), [&](const InternalResult& answer) {
    result.reset_loss = connection.reset_loss = read_reset_loss(connection.flavour, answer.row);
    if (!answer.row.empty()) result.login_code = answer.row[0];
  }));
  exchange.queries.push(InternalQuery::asking(policy::probe_query({result.flavour}), [&](InternalResult& answer) {
    result.state = std::move(answer.row);
    result.status = answer.status;
  }));
  co_await run_queries(exchange, login.capabilities);
}

Task restore(ServerExchange& exchange, const Secret& secret, PooledConnection& connection, const Settings* wanted) {
  const Account& account = connection.account_state->account;
  connection.reports_gtids = false;
  const Settings* has = connection.settings.get();
  if (needs_reset(connection, wanted)) {
    has = nullptr;
    Login login{exchange, account, secret};
    login.method.plugin = connection.flavour == Flavour::mariadb ? wire::native_plugin : wire::sha2_plugin;
    login.method.nonce = connection.secret;
    exchange.send(wire::frame(0, login.request(wire::encode_change_user)));
    co_await authenticate(login);
    connection.secret = login.method.nonce;
    connection.statements.clear();
    if (reset_in(wanted) == Reset::reset_connection) exchange.queries.push({InternalQuery::Kind::reset_connection});
  }
  if (wanted != nullptr) {
    for (std::string& sql : restore_queries(*wanted, has, connection.flavour))
      exchange.queries.push({.text = std::move(sql)});
  }
  co_await run_queries(exchange, account.capabilities);
}

Task cancel(ServerExchange& exchange, const Secret& secret, PooledConnection& connection) {
  Login login{exchange, connection.account_state->account, secret};
  wire::Greeting greeting;
  co_await handshake(login, greeting);
  exchange.queries.push({.text = "KILL QUERY " + std::to_string(connection.server_connection)});
  co_await run_queries(exchange, login.capabilities);
}

Task log_in_for_info(ServerExchange& exchange, const Account& account, const Secret& secret, ServerInfo& info) {
  Login login{exchange, account, secret};
  wire::Greeting greeting;
  std::exception_ptr failure;
  try {
    co_await handshake(login, greeting);
  } catch (const Refusal&) {
    failure = std::current_exception();
  }
  info.version = greeting.version;
  info.capabilities = greeting.capabilities;
  info.collation = greeting.collation;
  info.status = greeting.status;
  if (failure) std::rethrow_exception(failure);
  exchange.queries.push(
      InternalQuery::asking("/* cistern monitor */ SELECT @@max_connect_errors", [&](const InternalResult& answer) {
        if (!answer.row.empty()) info.max_connect_errors = std::strtoull(answer.row[0].c_str(), nullptr, 10);
      }));
  co_await run_queries(exchange, login.capabilities);
}

}  // namespace
}  // namespace mysql

const Exchanges mysql_exchanges{mysql::open,    mysql::log_in, mysql::can_restore,
                                mysql::restore, mysql::cancel, {"\1\0\0\0\1", 5}};

Task read_server_info(ServerExchange& exchange, const Account& account, const Secret& secret, ServerInfo& info) {
  return mysql::log_in_for_info(exchange, account, secret, info);
}

}  // namespace cistern::pool
