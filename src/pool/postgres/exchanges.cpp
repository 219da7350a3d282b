#include <algorithm>

#include "pool/exchanges.hpp"
#include "pool/postgres/settings.hpp"
#include "protocol/crypto.hpp"
#include "protocol/postgres/messages.hpp"

namespace cistern::pool {
namespace postgres {
namespace {

namespace wire = protocol::postgres;

using Request = wire::Authentication;

std::size_t one_byte(std::string_view /*input*/) { return 1; }

std::size_t one_message(std::string_view input) {
  const std::optional<wire::Message> message = wire::peek(input);
  return std::max(wire::header_size, message ? message->size : 0);
}

// Gives the body, or throws the error that the message is.
std::string_view checked(const std::string& message) {
  const std::string_view body = std::string_view(message).substr(wire::header_size);
  if (message[0] != 'E') return body;
  const std::string code(wire::error_field(body, 'C'));
  std::string text(wire::error_field(body, 'M'));
  if (code == "53300") throw Refusal{code, 0, std::move(text), Refusal::Kind::busy};
  // A broken connection, a lack of resources, or a shutdown.
  const bool is_temporary = code.starts_with("08") || code.starts_with("53") || code.starts_with("57");
  throw Refusal{code, 0, std::move(text), is_temporary ? Refusal::Kind::temporary : Refusal::Kind::permanent};
}

void send_queries(ServerExchange& exchange) {
  while (const InternalQuery* const query = exchange.queries.next_to_send()) {
    const bool is_script = query->kind == InternalQuery::Kind::script;
    exchange.send(is_script ? wire::encode_query(query->text) : encode_lone_query(query->text));
  }
}

// Throws at the first error.
Task run_queries(ServerExchange& exchange) {
  send_queries(exchange);
  while (exchange.queries.has_unanswered()) {
    const std::string message = co_await exchange.next(one_message);
    const std::string_view body = checked(message);
    if (message[0] == 'D') exchange.queries.result().row = wire::decode_row(body).value_or(std::vector<std::string>());
    if (message[0] == 'Z') exchange.queries.finish(true);
  }
}

Task open(ServerExchange& exchange) {
  if (exchange.transport.server_tls() == TlsDemand::none) co_return;
  exchange.send(wire::tls_request);
  const std::string answer = co_await exchange.next(one_byte);
  if (answer == "S") {
    exchange.secure();
  } else if (answer != "N" || exchange.transport.server_tls() == TlsDemand::always) {
    throw Refusal::unreachable("it does not offer TLS");
  }
}

std::string answer_without_scram(Request request, std::string_view salt, const std::string& user,
                                 const Secret& secret) {
  const std::string& password = secret.keys.password;
  if (request != Request::password && request != Request::md5) {
    throw Refusal::of_login(
        "the database asks for GSSAPI or SSPI, which Cistern cannot use on connections of its own; "
        "change pg_hba.conf, or relay the logins");
  }
  if (password.empty() && (request == Request::password || secret.md5_hash.empty())) {
    throw Refusal::of_login(std::string("the database asks for ") +
                            (request == Request::md5 ? "md5" : "the password itself") +
                            ", and Cistern has only another kind of verifier; give the password in a users file");
  }
  if (request == Request::password) return password + '\0';
  return wire::md5_proof(password.empty() ? secret.md5_hash : protocol::md5_hex(password + user), salt) + '\0';
}

Task authenticate(ServerExchange& exchange, const Secret& secret, const std::string& user) {
  std::optional<wire::ScramClient> scram;
  for (;;) {
    const std::string message = co_await exchange.next(one_message);
    protocol::Reader reader(checked(message));
    if (message[0] != 'R') continue;
    const auto request = static_cast<Request>(reader.big_endian(4));
    if (request == Request::accepted && !scram) co_return;
    std::optional<std::string> answer;
    if (request == Request::sasl) {
      answer = scram.emplace(secret.keys, wire::make_nonce(), exchange.transport.server_binding()).start(reader.rest());
    } else if (!scram) {
      answer = answer_without_scram(request, reader.rest(), user, secret);
    } else if (request == Request::challenge) {
      answer = scram->answer(reader.rest());
    } else if (request == Request::signature && scram->trusts(reader.rest())) {
      scram.reset();
      continue;
    }
    if (!answer)
      throw Refusal::of_login(
          "the database has another verifier than the one that the client was checked against; after a change of "
          "password log in again, and in a users file copy the verifier from pg_authid");
    exchange.send(wire::encode('p', *answer));
  }
}

// From the end of authentication to the first ReadyForQuery.
Task read_startup_messages(ServerExchange& exchange, PooledConnection& connection, LoginResult& result) {
  for (;;) {
    const std::string message = co_await exchange.next(one_message);
    protocol::Reader reader(checked(message));
    if (message[0] == 'Z') co_return;
    if (message[0] == 'K') {
      connection.secret = reader.rest();
      connection.server_connection = reader.big_endian(4);
    } else if (message[0] == 'S') {
      const std::string name(reader.c_string());
      result.parameters[name] = reader.c_string();
    }
  }
}

Task log_in(ServerExchange& exchange, const Secret& secret, PooledConnection& connection, LoginResult& result) {
  const Account& account = connection.account_state->account;
  wire::Startup startup;
  startup.user = account.user;
  startup.database = account.database;
  startup.parameters.assign(account.parameters.begin(), account.parameters.end());
  exchange.send(wire::encode_startup(startup));
  co_await authenticate(exchange, secret, account.user);
  exchange.queries.push(InternalQuery::asking(policy::probe_query({Flavour::postgres}),
                                              [&](InternalResult& answer) { result.state = std::move(answer.row); }));
  // Ahead of the rest of the login, which saves a round trip.
  send_queries(exchange);
  co_await read_startup_messages(exchange, connection, result);
  const auto version = result.parameters.find("server_version");
  if (version != result.parameters.end() && has_login_triggers(version->second)) {
    exchange.queries.push(InternalQuery::asking(mark_login_query(), [&](const InternalResult& answer) {
      if (!answer.row.empty()) connection.reset_loss = ResetLoss::login;
    }));
  }
  co_await run_queries(exchange);
  result.reset_loss = connection.reset_loss;
  result.login_code = connection.reset_loss == ResetLoss::login ? "trigger" : "";
}

Task restore(ServerExchange& exchange, const Secret& /*secret*/, PooledConnection& connection, const Settings* wanted) {
  exchange.queries.push({InternalQuery::Kind::script, restore_query(connection.settings.get(), wanted)});
  return run_queries(exchange);
}

Task cancel(ServerExchange& exchange, const Secret& /*secret*/, PooledConnection& connection) {
  wire::Startup request;
  request.kind = wire::Startup::Kind::cancel;
  request.cancel_key = connection.secret;
  exchange.send(wire::encode_startup(request));
  exchange.wants_close = true;
  std::ignore = co_await exchange.next(one_byte);
}

}  // namespace
}  // namespace postgres

const Exchanges postgres_exchanges{postgres::open,    postgres::log_in, postgres::can_restore,
                                   postgres::restore, postgres::cancel, {"X\0\0\0\4", protocol::postgres::header_size}};

}  // namespace cistern::pool
