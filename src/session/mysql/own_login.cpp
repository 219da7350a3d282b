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

void MysqlSession::begin() {
  if (logins() == nullptr) return connect();
  const bool known = logins()->doorplate.get() != nullptr;
  if (!known || (!transport().server_is_down() && logins()->take_duty_to_knock(desk().now))) return transport().knock();
  knocked();
}

void MysqlSession::knocked() {
  const std::shared_ptr<const Doorplate> server = logins()->doorplate.get();
  std::uint32_t id = 0;
  std::from_chars(caller().key().data(), caller().key().data() + caller().key().size(), id);
  capabilities_ = server->capabilities;
  login_->nonce = wire::make_nonce();
  login_->offers_tls = transport().client_tls() != Transport::Demand::none;
  const std::uint64_t tls = login_->offers_tls ? wire::capability::tls : 0;
  write(wire::encode(wire::ServerGreeting{server->version, id, capabilities_ | tls, server->status, login_->nonce,
                                          server->collation}));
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
  const std::unique_ptr<Login> finished = std::exchange(login_, std::make_unique<Login>());
  if (finished->reset == Reset::none) {
    greet(*welcome);
    policy()->welcome(*welcome);
  } else {
    greet_after_reset(*welcome, settings_after(finished->reset, finished->earlier_settings.get(), welcome->reset_loss));
  }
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

// Returns true if the command must wait for them.
bool MysqlSession::export_before_reset() {
  if (loan()->line() == nullptr || !loan()->must_export() || loan()->pinned() == sql::Tie::settings) return false;
  inject(wire::encode_query(export_query(loan()->names()), capabilities_), Purpose::export_settings);
  return true;
}

Session::Step MysqlSession::reset_alone(const wire::Packet& packet) {
  if (export_before_reset()) return stalled;
  const std::shared_ptr<const Welcome> welcome = loan()->want().profile->welcome.get();
  std::shared_ptr<const Settings> before = loan()->want().settings;
  // init_connect may have chosen the database.
  if (const std::string& database = policy()->state().database;
      !before && welcome->reset_loss == ResetLoss::login && !database.empty()) {
    before = std::make_shared<const Settings>(Settings{{database_setting, '=' + database}});
  }
  greet_after_reset(*welcome, settings_after(Reset::reset_connection, before.get(), welcome->reset_loss));
  return {packet.size};
}

void MysqlSession::greet_after_reset(Welcome welcome, const std::shared_ptr<const Settings>& kept) {
  if (loan()->line() != nullptr && can_lose_line() && !leftovers_->last_id_on_line) loan()->give_back();
  loan()->start_over(kept);
  // The greeting shows the server's defaults, before init_connect.
  if (reset_in(kept.get()) != Reset::none) welcome.status = logins()->doorplate.get()->status;
  greet(welcome);
  if (!kept) policy()->welcome(welcome);
}

}  // namespace cistern::session::mysql
