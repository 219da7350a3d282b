// The two legs of a relayed login may differ in TLS, so each has its own sequence numbers.
#include <utility>

#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/handshake.hpp"
#include "session/lent_identity.hpp"
#include "session/mysql/session.hpp"

namespace cistern::session::mysql {
namespace {

using Demand = Transport::Demand;

constexpr std::size_t max_greeting = 4096;
constexpr std::size_t max_login_packet = std::size_t{128} << 10U;
constexpr std::string_view access_denied = "\xff\x15\x04";  // The start of error 1045.

}  // namespace

std::size_t MysqlSession::on_greeting(const wire::Packet& packet) {
  if (packet.size <= max_greeting && !packet.complete()) return 0;
  last_was_error_ = packet.complete() && packet.marker() == wire::error_marker;
  if (last_was_error_) {
    to_client().append(packet.bytes);
    return packet.size;
  }
  const auto greeting = packet.complete() ? wire::restrict_greeting(packet.payload()) : std::nullopt;
  if (!greeting || (!greeting->offers_tls && transport().server_tls() == Demand::always)) {
    fail(Fault::server_lost,
         greeting ? "the database does not offer TLS" : "the database does not speak MySQL's protocol");
    return 0;
  }
  phase_ = Phase::login;
  capabilities_ = greeting->capabilities;
  login_->nonce = greeting->nonce;
  login_->secures_server = greeting->offers_tls && transport().server_tls() != Demand::none;
  // MySQL's clients give a password that the server has not cached only over TLS, which MySQL offers with a certificate
  // of its own making. So does Cistern, unless that would hide a plain leg behind it.
  const bool server_private = login_->secures_server || transport().server_security().local;
  login_->offers_tls = transport().client_tls() != Demand::none || (!greeting->is_mariadb && server_private);
  identity_.flavour = greeting->is_mariadb ? Flavour::mariadb : Flavour::mysql;
  identity_.server_connection = greeting->connection_id;
  identity_.cancel_key = std::to_string(greeting->connection_id);
  write(wire::restrict_greeting(packet.payload(), login_->offers_tls)->payload);
  ++next_sequence_;
  return packet.size;
}

Session::Step MysqlSession::on_login(const wire::Packet& packet, std::string_view input) {
  if (!login_->accepted) next_sequence_ = packet.sequence + 1;
  if (packet.size > max_login_packet) return reject("a login packet is too large");
  if (!packet.complete()) return starved;
  if (login_->check) return on_own_login(packet, {});
  // A packet that the server has not asked for proves nothing.
  if (phase_ != Phase::login) return login_->turn >= Login::Turn::client ? on_login_answer(packet) : stalled;

  const bool secured = transport().client_security().tls;
  const std::uint64_t added =
      (login_->secures_server ? wire::capability::tls : 0) | tracking_capability(identity_.flavour, capabilities_);
  const std::optional<wire::Login> login = wire::restrict_login(packet.payload(), capabilities_, added);
  if (!login || packet.sequence != (secured ? 2 : 1))
    return reject("the login packet is malformed, or older than protocol 4.1");
  if (login->asks_for_tls) {
    if (secured || !login_->offers_tls)
      return reject("TLS is not offered; connect without it, or start Cistern with --tls-cert");
    // The client does not wait for an answer, so all that follows is part of its handshake.
    transport().secure_client(input.substr(packet.size));
    return {input.size()};
  }
  if (lacks_tls()) {
    end_with({"HY000", 3159, "Cistern: TLS is required; connect with ssl-mode=REQUIRED"});
    return stalled;
  }
  if (awaits_first_catalog()) return stalled;
  identity_.wire = std::to_string(login->capabilities & framing);
  if (logins() != nullptr) return on_own_login(packet, wire::decode_credentials(packet.payload(), login->capabilities));

  phase_ = Phase::commands;
  capabilities_ = login->capabilities;
  identity_.database = login->database;
  next_user_ = login->user;
  expect(wire::Reply::Shape::login, Purpose::login);
  login_->evidence.client_sent(login->proof, false);
  if (login_->secures_server) {
    send_in_login(login->payload.substr(0, wire::tls_request_size));
    if (!secure_server()) return stalled;
  }
  send_in_login(login->payload);
  return {packet.size};
}

// For a full caching_sha2_password login, a private leg carries the password as it is, and any other carries it by RSA.
Session::Step MysqlSession::on_login_answer(const wire::Packet& packet) {
  using Turn = Login::Turn;
  const bool client_private = transport().client_security().is_private();
  const Turn turn = std::exchange(login_->turn, Turn::server);
  if (turn == Turn::client || client_private == transport().server_security().is_private()) {
    login_->evidence.client_sent(packet.payload(), client_private);
    send_in_login(packet.payload());
  } else if (packet.payload() == wire::key_request) {
    write('\1' + wire::own_public_key());
    login_->turn = Turn::client_password;
  } else if (client_private && turn == Turn::client_full_login) {
    login_->evidence.client_sent(packet.payload(), true);
    login_->password = packet.payload();
    login_->turn = Turn::server_key;
    send_in_login(wire::key_request);
  } else if (const auto password = wire::decrypt_password(packet.payload(), login_->nonce)) {
    login_->evidence.client_sent(*password, true);
    send_in_login(*password);
  } else {
    fail(Fault::not_allowed,
         "the password was encrypted for the database's own key; let the client ask for the key, connect with TLS, or "
         "start Cistern with --users");
  }
  return {packet.size};
}

void MysqlSession::on_login_reply(const wire::Packet& packet) {
  using Turn = Login::Turn;
  const std::string_view payload = packet.payload();
  login_->server_sequence = packet.sequence + 1;
  if (std::exchange(login_->turn, Turn::server) == Turn::server_key && payload.starts_with('\1')) {
    return send_in_login(
        wire::encrypt_password(std::exchange(login_->password, {}), login_->nonce, payload.substr(1)).value_or(""));
  }
  login_->password.clear();
  if (reply_.done() && packet.marker() == wire::ok_marker) {
    login_->ok = payload;
  } else if (reply_.done()) {
    const bool hints = payload.starts_with(access_denied) && transport().withholds_certificate();
    write(hints ? with_certificate_hint(payload) : std::string(payload));
  } else {
    if (const auto change = wire::decode_plugin_switch(payload)) login_->nonce = change->nonce;
    login_->evidence.server_sent(payload);
    login_->turn = payload == wire::full_login_needed ? Turn::client_full_login : Turn::client;
    write(payload);
  }
}

void MysqlSession::send_in_login(std::string_view payload) { send(wire::frame(login_->server_sequence++, payload)); }

// A login from before the first catalog has privileges that Cistern cannot date, and would share no entry.
bool MysqlSession::awaits_first_catalog() {
  if (catalog_loaded_) return !catalog_loaded_->load() && desk().now < catalog_deadline_;
  catalog::Source& catalog = desk().backend.catalog;
  if (catalog.watch({})->generation() > 0) return false;
  catalog_loaded_ = std::make_shared<std::atomic<bool>>(false);
  catalog_deadline_ = desk().now + first_catalog_wait;
  return catalog.await_load({}, [loaded = catalog_loaded_, wake = waker()] {
    *loaded = true;
    wake();
  });
}

Session::Step MysqlSession::on_change_user(const wire::Packet& packet) {
  const std::optional<wire::ChangeUser> change = wire::decode_change_user(packet.payload(), capabilities_);
  if (!change) return reject("a COM_CHANGE_USER packet is malformed");
  if (loan() != nullptr) {
    if (export_before_reset()) return stalled;
    login_->reset = Reset::change_user;
    if (change->user == identity_.user) login_->earlier_settings = loan()->want().settings;
    // No proof counts that was made for the first login's nonce.
    const std::uint8_t collation =
        change->collation != 0 ? change->collation : loan()->want().profile->account.collation;
    return on_own_login(
        packet,
        wire::Credentials{capabilities_, std::string(change->user), std::string(change->database), {}, {}, collation});
  }
  next_user_ = change->user;
  login_->evidence = {};
  login_->evidence.client_sent(change->proof, false);
  return forward(packet, wire::Reply::Shape::login, Purpose::login);
}

void MysqlSession::vet_login() {
  using enum PasswordEvidence::Verdict;
  const PasswordEvidence::Verdict verdict = login_->evidence.verdict(transport().server_security().local);
  const bool allowed = verdict == checked || transport().client_is_local();
  if (allowed || verdict == none) return admit(allowed);
  inject(wire::encode_query(account_query, capabilities_), Purpose::check_account);
}

void MysqlSession::admit(bool allowed) {
  if (!allowed) return end_with(lent_identity_refusal(next_user_));
  write(std::exchange(login_->ok, {}));
  purpose_ = Purpose::login;
  finish_login(true);
}

void MysqlSession::finish_login(bool succeeded) {
  // init_connect runs after the server has answered.
  status_certain_ = false;
  if (!succeeded) {
    // MariaDB keeps the old user, but may have reset the connection. Only the server knows which statements are left.
    for (auto& [id, prepared] : prepared_) prepared->may_be_gone = true;
    if (policy() != nullptr) policy()->state_changed();
    return;
  }
  if (purpose_ == Purpose::login) identity_.user = std::exchange(next_user_, {});
  start_afresh(purpose_ == Purpose::login ? login_began_ : policy()->login_began());
}

void MysqlSession::start_afresh(cache::Stamp login_began) {
  prepared_.clear();
  prepared_bytes_ = 0;
  unseen_ = {};
  has_diagnostics_ = false;
  reports_gtids_ = false;
  start_policy(identity_, reported_syntax(), login_began);
}

}  // namespace cistern::session::mysql
