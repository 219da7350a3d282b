#include <charconv>

#include "protocol/mysql/answers.hpp"
#include "session/mysql/session.hpp"
#include "session/mysql/settings.hpp"

namespace cistern::session::mysql {
namespace {

// These concern the login alone, so clients that differ in them can share a line.
constexpr std::uint64_t of_login = wire::capability::connect_with_database | wire::capability::connect_attributes |
                                   wire::capability::long_auth_data | (1U << 22U) /* expired passwords */ |
                                   (1U << 28U) /* multi-factor login */;

}  // namespace

// With `--users` it is called again when the server's greeting is known.
void MysqlSession::begin() {
  if (logins() == nullptr) return connect();
  const std::shared_ptr<const Doorplate> server = logins()->doorplate.get();
  if (!server) return transport().knock();
  std::uint32_t id = 0;
  std::from_chars(caller().key().data(), caller().key().data() + caller().key().size(), id);
  capabilities_ = server->capabilities;
  login_->nonce = wire::make_nonce();
  const std::uint64_t tls = transport().client_tls() != Transport::Demand::none ? wire::capability::tls : 0;
  write(wire::encode(
      wire::ServerGreeting{server->version, id, capabilities_ | tls, wire::status::autocommit, login_->nonce}));
  ++next_sequence_;
  phase_ = Phase::login;
}

// `credentials` come with the first packet. The last one stays at the head of the input until the server has been
// heard.
Session::Step MysqlSession::on_own_login(const wire::Packet& packet,
                                         const std::optional<wire::Credentials>& credentials) {
  using Verdict = wire::ServerLogin::Verdict;
  Login& login = *login_;
  if (!login.check && !credentials) return reject("the login packet is malformed");
  if (!login.accepted) {
    if (login_must_wait(credentials ? credentials->user : login.account.user)) return stalled;
    if (credentials) {
      const auto users = logins()->users();
      const auto user = users->find(credentials->user);
      const config::User known = user != users->end()
                                     ? user->second
                                     : config::User{.hashes = wire::PasswordHashes::from_password(wire::make_nonce())};
      if (phase_ == Phase::commands) login.nonce = wire::make_nonce();
      login.check.emplace(known.hashes, login.nonce);
      login.secret.keys.password = known.password;
      capabilities_ = credentials->capabilities;
      login.account = {credentials->user, credentials->database, {}, capabilities_ & ~of_login, credentials->collation};
    }
    const wire::ServerLogin::Step step =
        credentials ? login.check->start(*credentials) : login.check->receive(packet.payload());
    if (!step.payload.empty()) write(step.payload);
    if (step.verdict == Verdict::pending) return {packet.size};
    if (step.verdict == Verdict::refused)
      return refuse_login(login.account.user,
                          {"28000", 1045, "Access denied for user " + rules::quote(login.account.user)});
    if (login.check->plugin() == wire::native_plugin) login.secret.native_hash = login.check->first_hash();
    login.accepted = true;
    phase_ = Phase::commands;
    start_loan(login.account, login.secret, nullptr);
    leftovers_ = std::make_unique<Leftovers>();
    status_ = 0;
    status_certain_ = true;
  }
  const std::shared_ptr<const Welcome> welcome = await_welcome();
  if (!welcome) return stalled;
  login_ = std::make_unique<Login>();
  greet(*welcome);
  policy()->welcome(*welcome);
  return {packet.size};
}

void MysqlSession::greet(const Welcome& welcome) {
  const Account& account = loan()->want().profile->account;
  if (phase_ == Phase::greeting) capabilities_ = account.capabilities;
  phase_ = Phase::commands;
  identity_ = {welcome.flavour, account.user, account.database, std::to_string(capabilities_ & framing),
               caller().key()};
  status_ = welcome.status & wire::status::of_connection;
  status_certain_ = true;
  leftovers_ = std::make_unique<Leftovers>();
  start_afresh({});
  policy()->ready({.autocommit = (status_ & wire::status::autocommit) != 0});
  write(wire::ok_payload(status_));
}

// COM_RESET_CONNECTION keeps the database.
Session::Step MysqlSession::reset_alone(const wire::Packet& packet) {
  if (loan()->line() != nullptr && loan()->must_export() && loan()->pinned() != sql::Tie::settings) {
    return inject(wire::encode_query(export_query(loan()->names()), capabilities_), Purpose::export_settings);
  }
  std::shared_ptr<Settings> kept;
  if (const auto& settings = loan()->want().settings; settings && settings->contains(database_setting)) {
    kept = std::make_shared<Settings>(Settings{*settings->find(database_setting)});
  }
  if (loan()->line() != nullptr && can_lose_line() && !leftovers_->last_id_on_line) loan()->give_back();
  loan()->start_over(kept);
  const std::shared_ptr<const Welcome> welcome = loan()->want().profile->welcome.get();
  greet(*welcome);
  if (!kept) policy()->welcome(*welcome);
  return {packet.size};
}

}  // namespace cistern::session::mysql
