#include <algorithm>

#include "protocol/crypto.hpp"
#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/handshake.hpp"
#include "protocol/mysql/reply.hpp"
#include "protocol/mysql/server_login.hpp"
#include "session/mysql/gtid_reports.hpp"
#include "session/mysql/settings.hpp"
#include "session/talk.hpp"

namespace cistern::session {
namespace mysql {
namespace {

namespace wire = protocol::mysql;
namespace capability = wire::capability;

std::size_t one_packet(std::string_view input) { return wire::header_size + protocol::Reader(input).little_endian(3); }

// Gives the payload, or throws the error that the packet is.
std::string_view checked(const std::string& packet) {
  const std::string_view payload = std::string_view(packet).substr(wire::header_size);
  protocol::Reader reader(payload);
  if (reader.byte() != wire::error_marker) return payload;
  const auto code = static_cast<std::uint16_t>(reader.little_endian(2));
  const std::string state(reader.rest().starts_with('#') ? reader.bytes(6).substr(reader.ok() ? 1 : 0) : "HY000");
  // Too many connections, of the server or the user; a blocked host; a shutdown; a kill.
  constexpr std::array<std::uint16_t, 7> passing{1040, 1203, 1226, 1129, 1053, 1927, 4031};
  throw Refusal{state, code, std::string(reader.rest()), std::ranges::count(passing, code) == 0};
}

// Also what the server knows of a connection that is being opened.
struct Login {
  Talk& talk;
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
      return talk.transport.server_security().is_private() ? password : std::string(wire::key_request);
    return wire::encrypt_password(password, method.nonce, payload.substr(1)).value_or("");
  }

  [[nodiscard]] std::string request(std::string (*encode)(const wire::LoginRequest&)) const {
    const std::string first_proof = proof();
    return encode({capabilities, account.collation, account.user, account.database, method.plugin, first_proof});
  }
};

Task authenticate(Login& login) {
  for (int packets = 0; packets < 10; ++packets) {
    const std::string packet = co_await login.talk.next(one_packet);
    const std::string_view payload = checked(packet);
    if (payload.empty() || payload[0] == wire::ok_marker) co_return;
    if (payload != "\1\3") login.talk.out.append(wire::frame(packet[3] + 1, login.answer(payload)));
  }
  throw Refusal::of_login("the database asks for a kind of login that --users cannot give; leave --users out");
}

Task handshake(Login& login, wire::Greeting& greeting) {
  Talk& talk = login.talk;
  const std::string packet = co_await talk.next(one_packet);
  std::optional<wire::Greeting> decoded = wire::restrict_greeting(checked(packet));
  if (!decoded) throw Refusal::unreachable("it does not speak MySQL's protocol");
  greeting = std::move(*decoded);
  const bool secure = greeting.offers_tls && talk.transport.server_tls() != Transport::Demand::none;
  if (!secure && talk.transport.server_tls() == Transport::Demand::always)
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
    talk.out.append(wire::frame(1, request.substr(0, wire::tls_request_size)));
    talk.secure();
  }
  talk.out.append(wire::frame(secure ? 2 : 1, request));
  co_await authenticate(login);
}

struct Answer {
  std::vector<std::string> row;
  std::uint16_t status = 0;
};

Task read_answer(Talk& talk, std::uint64_t capabilities, Answer& answer) {
  wire::Reply reply(wire::Reply::Shape::results, capabilities);
  while (!reply.done()) {
    const std::string packet = co_await talk.next(one_packet);
    const std::string_view payload = checked(packet);
    const wire::Reply::Part part = reply.next(*wire::peek(packet));
    if (part == wire::Reply::Part::malformed) throw Refusal::unreachable("it sent a packet that Cistern cannot follow");
    if (part == wire::Reply::Part::row) answer.row = wire::decode_row(payload).value_or(std::vector<std::string>());
  }
  answer.status = reply.ending().status;
}

Task query(Talk& talk, std::uint64_t capabilities, std::string sql, Answer& answer) {
  talk.out.append(wire::encode_query(sql, capabilities));
  co_await read_answer(talk, capabilities, answer);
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

Task open(Talk& /*talk*/) { co_return; }

Task log_in(Talk& talk, const Secret& secret, Line& line, Welcome& welcome) {
  Login login{talk, line.profile->account, secret};
  wire::Greeting greeting;
  co_await handshake(login, greeting);
  line.server_connection = greeting.connection_id;
  line.secret = login.method.nonce;
  welcome.flavour = line.flavour = greeting.is_mariadb ? Flavour::mariadb : Flavour::mysql;
  Answer effects;
  const std::string sql(login_effects);
  co_await query(talk, login.capabilities, sql, effects);
  welcome.reset_loss = line.reset_loss = read_reset_loss(line.flavour, effects.row);
  if (!effects.row.empty()) welcome.login_code = effects.row[0];
  Answer answer;
  const std::string probe = probe_query(welcome.flavour, {});
  co_await query(talk, login.capabilities, probe, answer);
  welcome.state = std::move(answer.row);
  welcome.status = answer.status;
}

Task restore(Talk& talk, const Secret& secret, Line& line, const Settings* wanted) {
  const Account& account = line.profile->account;
  Answer answer;
  line.reports_gtids = false;
  if (needs_wipe(line, wanted)) {
    Login login{talk, account, secret};
    login.method.plugin = line.flavour == Flavour::mariadb ? wire::native_plugin : wire::sha2_plugin;
    login.method.nonce = line.secret;
    talk.out.append(wire::frame(0, login.request(wire::encode_change_user)));
    co_await authenticate(login);
    line.secret = login.method.nonce;
    line.statements.clear();
    if (reset_in(wanted) == Reset::reset_connection) {
      talk.out.append(wire::encode(wire::Command::reset_connection));
      co_await read_answer(talk, account.capabilities, answer);
    }
  }
  if (wanted == nullptr) co_return;
  const std::vector<std::string> queries = mysql::restore_queries(*wanted, line.flavour);
  for (const std::string& sql : queries) co_await query(talk, account.capabilities, sql, answer);
}

Task cancel(Talk& talk, const Secret& secret, Line& line) {
  Login login{talk, line.profile->account, secret};
  wire::Greeting greeting;
  co_await handshake(login, greeting);
  Answer answer;
  const std::string kill = "KILL QUERY " + std::to_string(line.server_connection);
  co_await query(talk, login.capabilities, kill, answer);
}

Task read_doorplate(Talk& talk, const Account& account, const Secret& secret, Doorplate& doorplate) {
  Login login{talk, account, secret};
  wire::Greeting greeting;
  std::exception_ptr failure;
  try {
    co_await handshake(login, greeting);
  } catch (const Refusal&) {
    failure = std::current_exception();
  }
  doorplate.version = greeting.version;
  doorplate.capabilities = greeting.capabilities;
  doorplate.collation = greeting.collation;
  doorplate.status = greeting.status;
  if (failure) std::rethrow_exception(failure);
  Answer answer;
  const std::string sql = "/* cistern monitor */ SELECT @@max_connect_errors";
  co_await query(talk, login.capabilities, sql, answer);
  doorplate.max_connect_errors = answer.row.empty() ? 0 : std::strtoull(answer.row[0].c_str(), nullptr, 10);
}

}  // namespace
}  // namespace mysql

const Errands mysql_errands{mysql::open,    mysql::log_in, mysql::can_restore,
                            mysql::restore, mysql::cancel, {"\1\0\0\0\1", 5}};

Task knock(Talk& talk, const Account& account, const Secret& secret, Doorplate& doorplate) {
  return mysql::read_doorplate(talk, account, secret, doorplate);
}

}  // namespace cistern::session
