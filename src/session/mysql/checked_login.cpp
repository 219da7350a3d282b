#include "session/mysql/checked_login.hpp"

#include <charconv>

#include "session/checked_login.hpp"
#include "session/mysql/handshake.hpp"

namespace cistern::session::mysql {
namespace {

// These concern the login alone, so clients that differ in them can share a connection.
constexpr std::uint64_t of_login = wire::capability::connect_with_database | wire::capability::connect_attributes |
                                   wire::capability::long_auth_data | (1U << 22U) /* expired passwords */ |
                                   (1U << 28U) /* multi-factor login */;

std::unique_ptr<Login> send_greeting(SessionState& state, PooledServer& server) {
  const std::shared_ptr<const pool::ServerInfo> info = server.logins().server_info.get();
  const std::string& key = server.cancel_key();
  std::uint32_t id = 0;
  std::from_chars(key.data(), key.data() + key.size(), id);
  const std::string nonce = wire::make_nonce();
  // Clients give a password itself only over TLS, so Cistern offers that as MySQL does, unless it would hide a plain
  // leg.
  const bool may_need_tls = !info->is_mariadb && info->is_private && server.logins().directory.may_need_passwords();
  const bool offers_tls = state.context.transport.client_tls() != TlsDemand::none || may_need_tls;
  state.channel.capabilities = info->capabilities;
  state.channel.greet(wire::encode(wire::ServerGreeting{info->version, id,
                                                        info->capabilities | (offers_tls ? wire::capability::tls : 0),
                                                        info->status, nonce, info->collation}));

  const auto next = [&state, &server, nonce](const wire::Packet& packet,
                                             const wire::Login& login) -> std::unique_ptr<Login> {
    std::optional<wire::Credentials> credentials = wire::decode_credentials(packet.payload(), login.capabilities);
    if (!credentials) return nullptr;
    return std::make_unique<CheckedLogin>(state, server, CheckedLogin::Opening{std::move(*credentials), nonce});
  };
  return std::make_unique<Handshake>(state, Handshake::Terms{offers_tls}, next);
}

class AwaitingServerInfo final : public Login {
 public:
  AwaitingServerInfo(SessionState& state, PooledServer& server) : state_(state), server_(server) {}

  Step step_client(std::string_view /*input*/) override { return stalled; }
  void server_info_read() override { finish(send_greeting(state_, server_)); }

 private:
  SessionState& state_;
  PooledServer& server_;
};

}  // namespace

std::unique_ptr<Login> start_checked_login(SessionState& state, PooledServer& server) {
  pool::Logins& logins = server.logins();
  const bool is_known = logins.server_info.get() != nullptr;
  if (is_known && (server.is_down() || !logins.claim_server_info_refresh(state.context.worker.now)))
    return send_greeting(state, server);
  state.context.transport.read_server_info();
  return std::make_unique<AwaitingServerInfo>(state, server);
}

// The last packet stays at the head of the input until the server has been heard.
Step CheckedLogin::step_client(std::string_view input) {
  const std::optional<wire::Packet> head = wire::peek(input);
  if (head && stage_ != Stage::awaiting_server) state_.channel.next_sequence = head->sequence + 1;
  const auto read = read_login_packet(state_.context, input);
  if (const Step* const step = std::get_if<Step>(&read)) return *step;
  const auto& packet = std::get<wire::Packet>(read);
  if (stage_ != Stage::awaiting_server) {
    if (const std::optional<Step> step = authenticate(packet)) return *step;
    open_lease();
    stage_ = Stage::awaiting_server;
  }
  const std::shared_ptr<const pool::LoginResult> login = await_server_login(state_.context, server_);
  if (!login) return stalled;
  if (opening_.reset == pool::mysql::Reset::none) {
    server_.accept_client(*login);
    state_.policy().adopt_state(login->state, login->began);
  } else {
    server_.accept_after_reset(*login, opening_.reset, opening_.earlier_settings.get());
  }
  finish();
  return {packet.size};
}

std::optional<Step> CheckedLogin::authenticate(const wire::Packet& packet) {
  using Verdict = wire::ServerLogin::Verdict;
  const std::string& user = opening_.credentials.user;
  if (login_must_wait(state_.context, server_, user)) return stalled;
  const bool is_first = stage_ == Stage::opening;
  const auto entry = is_first ? await_user(state_.context, server_, user) : std::shared_ptr<const config::User>();
  if (!entry) return stalled;
  if (*entry && (*entry)->hashes.is_kept_elsewhere && !state_.context.transport.client_security().is_private()) {
    return state_.context.end_with(Refusal::of_login(
        "the account uses mysql_clear_password, which sends the password as it is; connect with TLS"));
  }
  stage_ = Stage::authenticating;
  const wire::ServerLogin::Step step = is_first ? start_check(entry->get()) : check_->receive(packet.payload());
  if (!step.payload.empty()) state_.channel.write(step.payload);
  if (step.verdict == Verdict::refused)
    return refuse_login(state_.context, server_, user, {"28000", 1045, "Access denied for user " + rules::quote(user)});
  return step.verdict == Verdict::pending ? std::optional(Step{packet.size}) : std::nullopt;
}

// An unknown user is checked against a random password, so that names cannot be tried out.
wire::ServerLogin::Step CheckedLogin::start_check(const config::User* user) {
  using Check = pool::Secret::Check;
  wire::PasswordHashes hashes =
      user != nullptr ? user->hashes : wire::PasswordHashes::from_password(wire::make_nonce());
  if (user != nullptr) {
    const Check check = user->is_likely_account ? Check::by_likely_account : Check::complete;
    secret_ = {
        .keys = {user->password}, .check = hashes.is_kept_elsewhere ? Check::none : check, .origin = user->signing_key};
  }
  // Once one client has given the password, the others need only prove that they know it.
  const auto earlier = hashes.salted ? server_.logins().secret_of(opening_.credentials.user) : nullptr;
  if (earlier && earlier->origin == secret_.origin) {
    secret_.keys.password = earlier->keys.password;
    hashes.sha2 = wire::PasswordHashes::from_password(earlier->keys.password).sha2;
  }
  check_.emplace(std::move(hashes), opening_.nonce, state_.context.transport.client_security().is_private());
  return check_->start(opening_.credentials);
}

void CheckedLogin::open_lease() {
  const wire::Credentials& credentials = opening_.credentials;
  if (check_->plugin() == wire::native_plugin) secret_.native_hash = check_->first_hash();
  if (!check_->password().empty()) secret_.keys.password = check_->password();
  state_.channel.capabilities = credentials.capabilities;
  server_.start_session(
      {credentials.user, credentials.database, {}, credentials.capabilities & ~of_login, credentials.collation},
      secret_);
}

}  // namespace cistern::session::mysql
