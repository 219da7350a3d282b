// The two legs of a relayed login may differ in TLS, so each has its own sequence numbers.
#include <utility>

#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/handshake.hpp"
#include "session/mysql/session.hpp"

namespace cistern::session::mysql {
namespace {

using Demand = Transport::Demand;

constexpr std::size_t max_greeting = 4096;
constexpr std::size_t max_login_packet = std::size_t{128} << 10U;

}  // namespace

std::size_t MysqlSession::on_greeting(const wire::Packet& packet) {
  if (packet.size <= max_greeting && !packet.complete()) return 0;
  last_was_error_ = packet.complete() && packet.marker() == wire::error_marker;
  if (last_was_error_) {
    to_client().append(packet.bytes);
    return packet.size;
  }
  const auto greeting = packet.complete()
                            ? wire::restrict_greeting(packet.payload(), transport().client_tls() != Demand::none)
                            : std::nullopt;
  if (!greeting || (!greeting->offers_tls && transport().server_tls() == Demand::always)) {
    fail(Fault::server_lost,
         greeting ? "the database does not offer TLS" : "the database does not speak MySQL's protocol");
    return 0;
  }
  phase_ = Phase::login;
  capabilities_ = greeting->capabilities;
  login_->nonce = greeting->nonce;
  login_->server_offers_tls = greeting->offers_tls;
  identity_.flavour = greeting->is_mariadb ? Flavour::mariadb : Flavour::mysql;
  identity_.server_connection = greeting->connection_id;
  identity_.cancel_key = std::to_string(greeting->connection_id);
  write(greeting->payload);
  ++next_sequence_;
  return packet.size;
}

Session::Step MysqlSession::on_login(const wire::Packet& packet, std::string_view input) {
  if (!login_->accepted) next_sequence_ = packet.sequence + 1;
  if (packet.size > max_login_packet) return reject("a login packet is too large");
  if (!packet.complete()) return starved;
  if (login_->check) return on_own_login(packet, {});
  if (phase_ != Phase::login) return on_login_answer(packet);

  const bool secured = transport().client_security().tls;
  const bool secures_server = login_->server_offers_tls && transport().server_tls() != Demand::none;
  const std::optional<wire::Login> login = wire::restrict_login(packet.payload(), capabilities_, secures_server);
  if (!login || packet.sequence != (secured ? 2 : 1))
    return reject("the login packet is malformed, or older than protocol 4.1");
  if (login->asks_for_tls) {
    if (secured || transport().client_tls() == Demand::none)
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
  if (secures_server) {
    send_in_login(login->payload.substr(0, wire::tls_request_size));
    transport().secure_server();
  }
  send_in_login(login->payload);
  return {packet.size};
}

// For a full caching_sha2_password login, a private leg carries the password as it is, and any other carries it by RSA.
Session::Step MysqlSession::on_login_answer(const wire::Packet& packet) {
  using Bridge = Login::Bridge;
  const bool client_private = transport().client_security().is_private();
  const Bridge bridge = std::exchange(login_->bridge, Bridge::none);
  if (bridge == Bridge::none || client_private == transport().server_security().is_private()) {
    send_in_login(packet.payload());
  } else if (packet.payload() == wire::key_request) {
    write('\1' + wire::own_public_key());
    login_->bridge = Bridge::awaits_password;
  } else if (client_private && bridge == Bridge::full_login) {
    login_->password = packet.payload();
    login_->bridge = Bridge::awaits_server_key;
    send_in_login(wire::key_request);
  } else if (const auto password = wire::decrypt_password(packet.payload(), login_->nonce)) {
    send_in_login(*password);
  } else {
    fail(Fault::not_allowed,
         "the password was encrypted for the database's own key; let the client ask for the key, connect with TLS, or "
         "start Cistern with --users");
  }
  return {packet.size};
}

void MysqlSession::on_login_reply(const wire::Packet& packet) {
  using Bridge = Login::Bridge;
  const std::string_view payload = packet.payload();
  login_->server_sequence = packet.sequence + 1;
  if (std::exchange(login_->bridge, Bridge::none) == Bridge::awaits_server_key && payload.starts_with('\1')) {
    return send_in_login(
        wire::encrypt_password(std::exchange(login_->password, {}), login_->nonce, payload.substr(1)).value_or(""));
  }
  if (const auto change = wire::decode_plugin_switch(payload)) login_->nonce = change->nonce;
  if (payload == wire::full_login_needed) login_->bridge = Bridge::full_login;
  write(payload);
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
    // No proof counts that was made for the first login's nonce.
    const std::uint8_t collation =
        change->collation != 0 ? change->collation : loan()->want().profile->account.collation;
    return on_own_login(
        packet,
        wire::Credentials{capabilities_, std::string(change->user), std::string(change->database), {}, {}, collation});
  }
  next_user_ = change->user;
  return forward(packet, wire::Reply::Shape::login, Purpose::login);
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
  start_policy(identity_, reported_syntax(), login_began);
}

}  // namespace cistern::session::mysql
