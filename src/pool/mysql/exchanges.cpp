#include "pool/exchanges.hpp"
#include "pool/mysql/internal_commands.hpp"
#include "pool/mysql/login.hpp"
#include "pool/mysql/settings.hpp"
#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/commands.hpp"
#include "protocol/mysql/handshake.hpp"
#include "protocol/mysql/reply.hpp"
#include "protocol/mysql/server_login.hpp"

namespace cistern::pool {
namespace mysql {
namespace {

namespace wire = protocol::mysql;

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
// The last column is about the server.
constexpr std::string_view login_effects =
    "SELECT CAST(CRC32(@@GLOBAL.init_connect) AS BINARY), "
    "CAST(@@wait_timeout = @@GLOBAL.wait_timeout AND @@sql_mode = @@GLOBAL.sql_mode AS BINARY), "
    "CAST(@@collation_connection = @@GLOBAL.collation_connection AS BINARY), CAST(@@log_bin AS BINARY) LIMIT 1";

ResetLoss read_reset_loss(Flavour flavour, const std::vector<std::string>& row) {
  if (row.size() != 4 || row[0] != "0") return ResetLoss::login;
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
    if (answer.row.empty()) return;
    result.login_code = answer.row.front();
    connection.has_binary_log = answer.row.back() != "0";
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
  info.is_mariadb = greeting.is_mariadb;
  info.is_private = exchange.transport.server_security().is_private();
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
