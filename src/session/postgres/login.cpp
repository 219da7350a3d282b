#include "protocol/crypto.hpp"
#include "protocol/postgres/answers.hpp"
#include "session/lent_identity.hpp"
#include "session/postgres/session.hpp"
#include "session/postgres/settings.hpp"

namespace cistern::session::postgres {

Session::Step PostgresSession::on_startup(std::string_view input) {
  using StartupKind = wire::Startup::Kind;
  protocol::Reader reader(input);
  const std::size_t size = reader.big_endian(4);
  if (!reader.ok()) return starved;
  if (size < 8 || size > wire::max_startup_size) return reject("the startup packet has an invalid length");
  if (input.size() < size) return starved;
  const std::string_view packet = input.substr(0, size);
  const std::optional<wire::Startup> startup = wire::decode_startup(packet);
  if (!startup) return reject("the startup packet is malformed");

  switch (startup->kind) {
    case StartupKind::unsupported_version: return reject("only version 3 of the protocol is supported");
    case StartupKind::tls:
    case StartupKind::gss: {
      if (++encryption_requests_ > 2 || transport().client_security().tls)
        return reject("the client asked for encryption again");
      const bool agreed = startup->kind == StartupKind::tls && transport().client_tls() != Transport::Demand::none;
      if (agreed && input.size() > size) return reject("the client sent data ahead of the TLS handshake");
      to_client().append(agreed ? "S" : "N");
      if (agreed) transport().secure_client({});
      return {size};
    }
    case StartupKind::cancel:
      desk().backend.waiters.cancel(startup->cancel_key);
      phase_ = Phase::cancelling;
      if (logins() == nullptr) break;
      logins()->interrupt(startup->cancel_key, nullptr, false);
      return quit(size);
    case StartupKind::login:
      if (lacks_tls()) {
        fail(Fault::not_allowed, "TLS is required; connect with sslmode=require");
        return stalled;
      }
      identity_.user = startup->user;
      identity_.database = startup->database;
      if (logins() != nullptr) return start_own_login(*startup, packet);
      phase_ = Phase::login;
      relayed_login_ = std::make_unique<RelayedLogin>(transport(), identity_.user);
      break;
  }
  connect();
  send(packet);
  return {size};
}

Session::Step PostgresSession::on_login_answer(const wire::Message& message) {
  carry_out(relayed_login_->client_answered(message.body()));
  return {message.size};
}

void PostgresSession::carry_out(const RelayedLogin::Output& output) {
  if (output.refusal) return end_with(*output.refusal);
  to_client().append(output.to_client);
  send(output.to_server);
}

bool PostgresSession::awaits_login_answer() const {
  return own_login_ != nullptr || (relayed_login_ && relayed_login_->awaits_client());
}

void PostgresSession::on_login_reply(const wire::Message& message) {
  if (!relayed_login_) return route(message.bytes);
  if (message.type == 'R') return carry_out(relayed_login_->server_asked(message.body()));
  if (message.type == 'E' && wire::error_field(message.body(), 'C') == "28000" && transport().withholds_certificate())
    return end_with({"28000", 0, with_certificate_hint(wire::error_field(message.body(), 'M'))});
  route(message.bytes);
  if (message.type == 'S') {
    on_parameter(message.body());
    protocol::Reader reader(message.body());
    if (reader.c_string() == "server_version") identity_.reset_undoes_login = has_login_triggers(reader.c_string());
  }
  if (message.type == 'K') {
    identity_.cancel_key = message.body();
    identity_.server_connection = protocol::Reader(message.body()).big_endian(4);
  }
  if (message.type == 'Z') {
    relayed_login_.reset();
    identity_.reset_undoes_login = identity_.reset_undoes_login && may_have_login_trigger();
    start_policy(std::exchange(identity_, {}), syntax_, {});
    phase_ = Phase::ready;
  }
}

bool PostgresSession::may_have_login_trigger() const {
  const auto published = desk().backend.catalog.peek(identity_.database);
  const auto schema = published ? published->schema() : nullptr;
  return !schema || schema->has_event_triggers;
}

Session::Step PostgresSession::start_own_login(const wire::Startup& startup, std::string_view packet) {
  own_login_ = std::make_unique<OwnLogin>();
  own_login_->account = {identity_.user, identity_.database};
  for (const auto& [name, value] : startup.parameters) {
    if (name == "replication")
      return reject("a replication connection cannot be pooled; connect to the database itself");
    if (name == "application_name") {
      own_login_->application = value;
    } else if (!name.starts_with("_pq_.")) {
      own_login_->account.parameters[std::string(name)] = value;
    }
  }
  const auto users = logins()->users();
  const auto user = users->find(startup.user);
  wire::ScramClient::Keys& keys = own_login_->secret.keys;
  keys.verifier = wire::ScramVerifier::decoy(startup.user);
  if (user != users->end() && user->second.scram) keys = {user->second.password, {}, *user->second.scram};
  own_login_->scram.emplace(keys.verifier, protocol::to_base64(protocol::random_bytes(18)),
                            transport().client_binding());
  to_client().append(wire::negotiate_version(packet) + own_login_->scram->request());
  phase_ = Phase::own_login;
  return {packet.size()};
}

// The last answer stays at the head of the input until the server has been heard.
Session::Step PostgresSession::on_own_login_answer(const wire::Message& message) {
  using Verdict = wire::ScramServer::Verdict;
  OwnLogin& login = *own_login_;
  if (phase_ == Phase::own_login) {
    if (login_must_wait(identity_.user)) return stalled;
    std::string answer;
    const Verdict verdict = login.scram->receive(message.body(), answer);
    if (verdict == Verdict::refused)
      return refuse_login(identity_.user,
                          {"28P01", 0, "password authentication failed for user " + rules::quote(identity_.user)});
    to_client().append(answer);
    if (verdict == Verdict::pending) return {message.size};
    login.secret.keys.client_key = login.scram->client_key();
    const Settings named{{"application_name", protocol::to_hex(login.application)}};
    const bool plain_name = !login.application.empty() &&
                            std::ranges::all_of(login.application, [](char c) { return c >= ' ' && c <= '~'; });
    start_loan(login.account, login.secret, plain_name ? std::make_shared<const Settings>(named) : nullptr);
    phase_ = Phase::welcome;
  }
  const std::shared_ptr<const Welcome> welcome = await_welcome();
  if (!welcome) return stalled;
  greet(*welcome);
  policy()->welcome(*welcome);
  return {message.size};
}

void PostgresSession::greet(const Welcome& welcome) {
  const std::string application = own_login_ ? std::exchange(own_login_, nullptr)->application : std::string();
  to_client().append(wire::authentication_ok);
  for (const auto& [name, value] : welcome.parameters) {
    const std::string status = wire::encode_parameter_status(name, name == "application_name" ? application : value);
    on_parameter(std::string_view(status).substr(wire::header_size));
    to_client().append(status);
  }
  const Account& account = loan()->want().profile->account;
  to_client().append(wire::encode('K', caller().key()));
  start_policy({.user = account.user,
                .database = account.database,
                .cancel_key = caller().key(),
                .reset_undoes_login = welcome.reset_loss != ResetLoss::nothing},
               syntax_, {});
  phase_ = Phase::ready;
  line_left();
  write_ready();
}

}  // namespace cistern::session::postgres
