#include "session/mysql/relayed_login.hpp"

#include <utility>

#include "pool/mysql/gtid_reports.hpp"
#include "protocol/mysql/client_login.hpp"
#include "protocol/mysql/server_login.hpp"
#include "protocol/mysql/session_tracking.hpp"
#include "session/lent_identity.hpp"
#include "session/mysql/handshake.hpp"

namespace cistern::session::mysql {

std::optional<std::size_t> RelayedGreeting::step_server(std::string_view input) {
  constexpr std::size_t max_greeting = 4096;
  SessionContext& context = state_.context;
  const std::optional<wire::Packet> packet = wire::peek(input);
  if (!packet || (packet->size <= max_greeting && !packet->complete())) return 0;
  const bool is_error = packet->complete() && packet->marker() == wire::error_marker;
  context.note_relayed(is_error);
  if (is_error) {
    context.to_client.append(packet->bytes);
    return packet->size;
  }
  const auto greeting = packet->complete() ? wire::restrict_greeting(packet->payload()) : std::nullopt;
  if (!greeting) {
    context.fail(Fault::server_lost, "the database does not speak MySQL's protocol");
  } else if (!greeting->offers_tls && context.transport.server_tls() == TlsDemand::always) {
    context.fail(Fault::server_lost, "the database does not offer TLS");
  } else {
    relay(packet->payload(), *greeting);
  }
  return packet->bytes.size();
}

void RelayedGreeting::relay(std::string_view payload, const wire::Greeting& greeting) {
  const Transport& transport = state_.context.transport;
  const bool secures_server = greeting.offers_tls && transport.server_tls() != TlsDemand::none;
  // MySQL's clients give a password that the server has not cached only over TLS, which MySQL offers with a certificate
  // of its own making. So does Cistern, unless that would hide a plain leg behind it.
  const bool is_server_private = secures_server || transport.server_security().local;
  const bool offers_tls = transport.client_tls() != TlsDemand::none || (!greeting.is_mariadb && is_server_private);

  state_.identity.flavour = greeting.is_mariadb ? policy::Flavour::mariadb : policy::Flavour::mysql;
  state_.identity.cancel_key = std::to_string(greeting.connection_id);
  server_.set_id(greeting.connection_id);
  server_.nonce = greeting.nonce;
  state_.channel.capabilities = greeting.capabilities;
  state_.channel.greet(wire::restrict_greeting(payload, offers_tls)->payload);

  const std::uint64_t added = (secures_server ? wire::capability::tls : 0) |
                              pool::mysql::tracking_capability(state_.identity.flavour, greeting.capabilities);
  const auto next = [&state = state_, &server = server_, secures_server](const wire::Packet&, wire::Login login) {
    state.channel.capabilities = login.capabilities;
    constexpr std::size_t collation_offset = 8;
    state.identity.login = std::to_string(login.capabilities) + login.payload.at(collation_offset);
    state.identity.database = std::move(login.database);
    return std::make_unique<RelayedLogin>(
        state, server,
        RelayedLogin::Opening{std::move(login.user), std::move(login.proof), std::move(login.payload), secures_server});
  };
  finish(std::make_unique<Handshake>(state_, Handshake::Terms{offers_tls, added}, next));
}

RelayedLogin::RelayedLogin(SessionState& state, DedicatedServer& server, Opening opening)
    : state_(state),
      context_(state.context),
      server_(server),
      opening_(std::move(opening)),
      began_(context_.worker.backend.versions.now()) {}

Step RelayedLogin::step_client(std::string_view input) {
  const std::optional<wire::Packet> head = wire::peek(input);
  if (turn_ == Turn::opening) return open(*head);
  // A command that is sent ahead starts with zero. And a packet that the server has not asked for proves nothing.
  const bool is_due = turn_ == Turn::client || turn_ == Turn::client_full_login || turn_ == Turn::client_password;
  if (head && (head->sequence == 0 || !is_due)) return stalled;
  if (head) state_.channel.next_sequence = head->sequence + 1;
  const auto read = read_login_packet(context_, input);
  if (const Step* const step = std::get_if<Step>(&read)) return *step;
  const auto& packet = std::get<wire::Packet>(read);
  on_answer(packet.payload());
  return {packet.size};
}

Step RelayedLogin::open(const wire::Packet& packet) {
  turn_ = Turn::server;
  evidence_.client_sent(opening_.proof, false);
  if (context_.policy) context_.policy->seal();
  if (opening_.payload.empty()) return state_.channel.forward(packet);
  if (opening_.secures_server) {
    send(opening_.payload.substr(0, wire::tls_request_size));
    if (!context_.secure_server()) return stalled;
  }
  send(opening_.payload);
  return {packet.size};
}

// For a full login, a private leg carries the password as it is, and any other carries it by RSA.
void RelayedLogin::on_answer(std::string_view payload) {
  const bool is_client_private = context_.transport.client_security().is_private();
  const Turn turn = std::exchange(turn_, Turn::server);
  if (turn == Turn::client || is_client_private == context_.transport.server_security().is_private()) {
    evidence_.client_sent(payload, is_client_private);
    send(payload);
  } else if (payload == wire::key_request_of(plugin_)) {
    state_.channel.write('\1' + wire::own_public_key());
    turn_ = Turn::client_password;
  } else if (is_client_private && turn == Turn::client_full_login) {
    evidence_.client_sent(payload, true);
    password_ = payload;
    turn_ = Turn::server_key;
    send(wire::key_request_of(plugin_));
  } else if (const auto password = wire::decrypt_password(payload, server_.nonce)) {
    evidence_.client_sent(*password, true);
    send(*password);
  } else {
    context_.fail(Fault::not_allowed,
                  "the password was encrypted for the database's own key; let the client ask for the key, connect with "
                  "TLS, or start Cistern with --users");
  }
}

std::optional<std::size_t> RelayedLogin::step_server(std::string_view input) {
  if (turn_ == Turn::account_check) return std::nullopt;
  const std::optional<wire::Packet> packet = wire::peek(input);
  if (!packet || !packet->complete()) return 0;
  const std::string_view payload = packet->payload();
  server_sequence_ = packet->sequence + 1;
  const std::string password = std::exchange(password_, {});
  if (std::exchange(turn_, Turn::server) == Turn::server_key && payload.starts_with('\1')) {
    send(wire::encrypt_password(password, server_.nonce, payload.substr(1)).value_or(""));
  } else if (packet->marker() == wire::error_marker) {
    on_refusal(payload);
  } else if (!payload.empty() && packet->marker() == wire::ok_marker) {
    on_acceptance(payload);
  } else {
    on_request(payload);
  }
  return packet->size;
}

void RelayedLogin::on_request(std::string_view payload) {
  const std::optional<wire::PluginSwitch> change = wire::decode_plugin_switch(payload);
  if (change) std::tie(plugin_, server_.nonce) = std::pair(change->plugin, change->nonce);
  const Transport& transport = context_.transport;
  if (change && plugin_ == wire::clear_plugin &&
      !(transport.client_security().is_private() && transport.server_security().is_private())) {
    context_.end_with(
        Refusal::of_login("the account uses mysql_clear_password, which sends the password as it is; "
                          "connect to Cistern with TLS, and have Cistern use TLS to the database"));
    return;
  }
  evidence_.server_sent(payload);
  const bool is_full = payload == wire::full_login_needed || (change && plugin_ == wire::sha256_plugin);
  turn_ = is_full ? Turn::client_full_login : Turn::client;
  state_.channel.write(payload);
}

void RelayedLogin::on_refusal(std::string_view payload) {
  constexpr std::string_view access_denied = "\xff\x15\x04";  // The start of error 1045.
  const bool needs_hint = payload.starts_with(access_denied) && context_.transport.withholds_certificate();
  state_.channel.write(needs_hint ? with_certificate_hint(payload) : std::string(payload));
  context_.note_relayed(true);
  server_.restart_failed();
  state_.channel.report_ready();
  finish();
}

void RelayedLogin::on_acceptance(std::string_view payload) {
  Channel& channel = state_.channel;
  const std::optional<wire::Ending> ending = wire::decode_ok(payload);
  if (!ending) {
    context_.fail(Fault::server_lost, "the database sent a packet that Cistern cannot follow");
    return;
  }
  const bool hides_tracking = state_.is_mariadb() && (channel.capabilities & wire::capability::session_track) == 0;
  ok_ = hides_tracking ? wire::without_tracking(payload, *ending) : std::string(payload);
  channel.status = {ending->status, true};
  channel.report_ready();

  using enum PasswordEvidence::Verdict;
  const PasswordEvidence::Verdict verdict = evidence_.verdict(context_.transport.server_security().local);
  if (verdict == checked || context_.transport.client_is_local()) return admit(true);
  if (verdict == none) return admit(false);
  turn_ = Turn::account_check;
  channel.run(pool::InternalQuery::asking(std::string(account_query), [this](const pool::InternalResult& result) {
    admit(result.succeeded && !result.row.empty() && account_needs_password(result.row[0]));
  }));
}

void RelayedLogin::admit(bool is_allowed) {
  if (!is_allowed) {
    context_.end_with(lent_identity_refusal(opening_.user));
    return;
  }
  state_.channel.write(ok_);
  state_.identity.user = opening_.user;
  server_.restarted(began_);
  state_.channel.report_ready();
  finish();
}

}  // namespace cistern::session::mysql
