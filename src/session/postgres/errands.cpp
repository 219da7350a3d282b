#include <algorithm>

#include "protocol/crypto.hpp"
#include "protocol/postgres/messages.hpp"
#include "session/postgres/settings.hpp"
#include "session/talk.hpp"

namespace cistern::session {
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
  const bool passing = code.starts_with("08") || code.starts_with("53") || code.starts_with("57");
  throw Refusal{code, 0, std::string(wire::error_field(body, 'M')), !passing};
}

Task open(Talk& talk) {
  if (talk.transport.server_tls() == Transport::Demand::none) co_return;
  talk.out.append(wire::tls_request);
  const std::string answer = co_await talk.next(one_byte);
  if (answer == "S") {
    talk.secure();
  } else if (answer != "N" || talk.transport.server_tls() == Transport::Demand::always) {
    throw Refusal::unreachable("it does not offer TLS");
  }
}

std::string answer_without_scram(Request request, std::string_view salt, const std::string& user,
                                 const std::string& secret) {
  if (request != Request::password && request != Request::md5)
    throw Refusal::of_login("the database asks for a kind of login that --users cannot give; leave --users out");
  if (secret.empty())
    throw Refusal::of_login(
        "the database does not ask for SCRAM, so the users file must give a password, not a verifier");
  return (request == Request::password ? secret
                                       : "md5" + protocol::md5_hex(protocol::md5_hex(secret + user).append(salt))) +
         '\0';
}

Task authenticate(Talk& talk, const Secret& secret, const std::string& user) {
  std::optional<wire::ScramClient> scram;
  for (;;) {
    const std::string message = co_await talk.next(one_message);
    protocol::Reader reader(checked(message));
    if (message[0] != 'R') continue;
    const auto request = static_cast<Request>(reader.big_endian(4));
    if (request == Request::accepted && !scram) co_return;
    std::optional<std::string> answer;
    if (request == Request::sasl) {
      answer =
          scram.emplace(secret.keys, protocol::to_base64(protocol::random_bytes(18)), talk.transport.server_binding())
              .start(reader.rest());
    } else if (!scram) {
      answer = answer_without_scram(request, reader.rest(), user, secret.keys.password);
    } else if (request == Request::challenge) {
      answer = scram->answer(reader.rest());
    } else if (request == Request::signature && scram->trusts(reader.rest())) {
      scram.reset();
      continue;
    }
    if (!answer)
      throw Refusal::of_login(
          "the database does not have the verifier that the users file gives; copy it from pg_authid, or give a "
          "password");
    talk.out.append(wire::encode('p', *answer));
  }
}

Task detect_login_trigger(Talk& talk, Line& line) {
  talk.out.append(postgres::encode_lone_query(postgres::mark_login_query()));
  for (;;) {
    const std::string message = co_await talk.next(one_message);
    checked(message);
    if (message[0] == 'D') line.reset_loss = ResetLoss::login;
    if (message[0] == 'Z') co_return;
  }
}

Task log_in(Talk& talk, const Secret& secret, Line& line, Welcome& welcome) {
  const Account& account = line.profile->account;
  wire::Startup startup;
  startup.user = account.user;
  startup.database = account.database;
  startup.parameters.assign(account.parameters.begin(), account.parameters.end());
  talk.out.append(wire::encode_startup(startup));
  co_await authenticate(talk, secret, account.user);
  talk.out.append(postgres::encode_lone_query(probe_query(Flavour::postgres, {})));
  for (int batches = 0; batches < 2;) {
    const std::string message = co_await talk.next(one_message);
    protocol::Reader reader(checked(message));
    if (message[0] == 'Z') ++batches;
    if (message[0] == 'D') welcome.state = wire::decode_row(reader.rest()).value_or(std::vector<std::string>());
    if (message[0] == 'K') {
      line.secret = reader.rest();
      line.server_connection = reader.big_endian(4);
    }
    if (message[0] != 'S') continue;
    const std::string name(reader.c_string());
    welcome.parameters[name] = reader.c_string();
  }
  const auto version = welcome.parameters.find("server_version");
  if (version != welcome.parameters.end() && has_login_triggers(version->second))
    co_await detect_login_trigger(talk, line);
  welcome.reset_loss = line.reset_loss;
  welcome.login_code = line.reset_loss == ResetLoss::login ? "trigger" : "";
}

Task restore(Talk& talk, const Secret& /*secret*/, Line& line, const Settings* wanted) {
  talk.out.append(wire::encode_query(postgres::restore_query(line.settings.get(), wanted)));
  for (;;) {
    const std::string message = co_await talk.next(one_message);
    checked(message);
    if (message[0] == 'Z') co_return;
  }
}

Task cancel(Talk& talk, const Secret& /*secret*/, Line& line) {
  wire::Startup request;
  request.kind = wire::Startup::Kind::cancel;
  request.cancel_key = line.secret;
  talk.out.append(wire::encode_startup(request));
  talk.wants_close = true;
  std::ignore = co_await talk.next(one_byte);
}

}  // namespace
}  // namespace postgres

const Errands postgres_errands{postgres::open,    postgres::log_in, postgres::can_restore,
                               postgres::restore, postgres::cancel, {"X\0\0\0\4", protocol::postgres::header_size}};

}  // namespace cistern::session
