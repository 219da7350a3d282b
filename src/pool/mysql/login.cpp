#include "pool/mysql/login.hpp"

#include <algorithm>

#include "pool/mysql/gtid_reports.hpp"
#include "protocol/crypto.hpp"
#include "protocol/mysql/server_login.hpp"
#include "rules/mistake.hpp"

namespace cistern::pool::mysql {
namespace {

namespace wire = protocol::mysql;
namespace capability = wire::capability;

Refusal::Kind kind_of(std::uint16_t code) {
  constexpr std::uint16_t too_many_connections = 1040;
  // Too many connections of the user; a blocked host; a shutdown; a kill.
  constexpr std::array<std::uint16_t, 6> temporary{1203, 1226, 1129, 1053, 1927, 4031};
  if (code == too_many_connections) return Refusal::Kind::busy;
  return std::ranges::count(temporary, code) > 0 ? Refusal::Kind::temporary : Refusal::Kind::permanent;
}

// Empty if the plugin takes none, or the secret cannot give one.
std::string proof_for(const Login& login) {
  const auto& [plugin, nonce] = login.method;
  const std::string& password = login.secret.keys.password;
  if (plugin == wire::sha2_plugin) return password.empty() ? "" : wire::sha2_proof(password, nonce);
  if (plugin != wire::native_plugin || (password.empty() && login.secret.native_hash.empty())) return {};
  return wire::native_proof(password.empty() ? login.secret.native_hash : protocol::sha1(password), nonce);
}

// Why the present plugin cannot be answered. Empty if it can.
std::string obstacle_to(const Login& login) {
  const std::string& plugin = login.method.plugin;
  const std::string asks = "the database asks for the plugin " + rules::quote(plugin);
  if (plugin == wire::native_plugin) return {};
  if (plugin != wire::sha2_plugin && plugin != wire::sha256_plugin && plugin != wire::clear_plugin)
    return asks + ", which Cistern cannot use on connections of its own; change the account, or relay its logins";
  if (login.secret.keys.password.empty() && !login.secret.native_hash.empty())
    return asks + ", and Cistern has only a mysql_native_password hash; give the password, or the account's own hash";
  if (plugin == wire::clear_plugin && !login.exchange.transport.server_security().is_private())
    return asks + ", which sends the password as it is; connect to the database with TLS";
  return {};
}

// It answers even a plugin that it cannot use, since a handshake that is cut off counts against this host.
std::string answer(Login& login, std::string_view payload) {
  const std::optional<wire::PluginSwitch> change = wire::decode_plugin_switch(payload);
  if (change) login.method = *change;
  if (!obstacle_to(login).empty()) return {};
  const std::string& plugin = login.method.plugin;
  std::string password = login.secret.keys.password + '\0';
  if (change && (plugin == wire::native_plugin || plugin == wire::sha2_plugin)) return proof_for(login);
  if (!change && payload != wire::full_login_needed)
    return wire::encrypt_password(password, login.method.nonce, payload.substr(1)).value_or("");
  if (login.exchange.transport.server_security().is_private()) return password;
  return std::string(wire::key_request_of(plugin));
}

}  // namespace

std::string Login::request(std::string (*encode)(const wire::LoginRequest&)) const {
  const std::string proof = proof_for(*this);
  return encode({capabilities, account.collation, account.user, account.database, method.plugin, proof});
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

Task authenticate(Login& login) {
  constexpr int most_packets = 10;
  for (int packets = 0; packets < most_packets; ++packets) {
    const std::string packet = co_await login.exchange.next(one_packet);
    const bool is_refusal =
        protocol::Reader(std::string_view(packet).substr(wire::header_size)).byte() == wire::error_marker;
    if (is_refusal && packets > 0 && !obstacle_to(login).empty()) break;
    const std::string_view payload = checked(packet);
    if (!payload.empty() && payload[0] != wire::ok_marker) {
      if (payload != "\1\3") login.exchange.send(wire::frame(packet[3] + 1, answer(login, payload)));
      continue;
    }
    // Otherwise it may have accepted Cistern for its address or its socket, whatever the client gave.
    if (login.secret.check != Secret::Check::none || login.method.plugin == wire::clear_plugin) co_return;
    throw Refusal::of_login("the database accepted the login without asking for its password");
  }
  const std::string obstacle = obstacle_to(login);
  throw Refusal::of_login(obstacle.empty() ? "the database did not end the login" : obstacle);
}

std::size_t one_packet(std::string_view input) { return wire::header_size + protocol::Reader(input).little_endian(3); }

std::string_view checked(const std::string& packet) {
  const std::string_view payload = std::string_view(packet).substr(wire::header_size);
  if (protocol::Reader(payload).byte() != wire::error_marker) return payload;
  const wire::Error error = wire::decode_error(payload);
  throw Refusal{std::string(error.sql_state), error.code, std::string(error.message), kind_of(error.code)};
}

}  // namespace cistern::pool::mysql
