// The part of `Session` that only `--users` needs.
#include <spdlog/spdlog.h>

#include "session/session.hpp"

namespace cistern::session {

void Session::lend(Line& line) {
  loan_->lend(line);
  resume();
}

void Session::refuse(Refusal refusal) {
  if (refusal.lasting) return end_with(refusal);
  if (background_ && refusal.is_busy()) background_->ending = {Ending::Kind::postponed, refusal.message};
  loan_->refuse(std::move(refusal));
  resume();
  // The statement that asked may have been cancelled since.
  loan_->forget_refusal();
}

void Session::begin_background(const Recipe& recipe, bool yields) {
  background_ = std::make_unique<Policy::Background>(Policy::Background{recipe.max_age});
  if (!logins()->users()->contains(recipe.account.user))
    return end_with(Refusal::of_login("the user is not in the users file"));
  const std::shared_ptr<const Secret> secret = logins()->profiles.find(recipe.account)->secret.get();
  start_loan(recipe.account, secret ? *secret : Secret(), recipe.settings, yields);
  client_sent(to_messages(recipe, desk_.backend.engine));
  client_lost();
}

bool Session::start_background_policy() {
  const std::shared_ptr<const Welcome> welcome = await_welcome();
  if (!welcome) return false;
  greet(*welcome);
  if (!loan_->want().settings) policy_->welcome(*welcome);
  policy_->work_for(*background_);
  return true;
}

void Session::interrupted() {
  loan_->interrupted();
  resume();
}

Logins::Caller& Session::caller() {
  if (!caller_) caller_ = std::make_unique<Logins::Caller>(*logins(), desk_.backend.engine, waker_);
  return *caller_;
}

bool Session::login_must_wait(std::string_view user) {
  return logins()->must_wait(transport_.client_host().append(user), desk_.now);
}

Session::Step Session::refuse_login(std::string_view user, const Refusal& refusal) {
  const std::string host = transport_.client_host();
  logins()->failed(host + std::string(user), desk_.now);
  spdlog::warn("refused a login as {} from {}", rules::quote(user), host);
  end_with(refusal);
  return stalled;
}

void Session::start_loan(const Account& account, Secret secret, std::shared_ptr<const Settings> settings, bool yields) {
  policy_.reset();
  if (loan_) loan_->start_over(nullptr);
  caller().set_user(account.user);
  const Want want{logins()->profiles.find(account), std::make_shared<const Secret>(std::move(secret)),
                  std::move(settings), yields};
  want.profile->secret.set(want.secret);
  loan_ =
      std::make_unique<Loan>(desk_, transport_, want, [this](const Statement& statement) { return set_up(statement); });
}

std::shared_ptr<const Welcome> Session::await_welcome() {
  const auto known = [this] { return loan_->want().profile->welcome.get(); };
  std::shared_ptr<const Welcome> welcome = known();
  if (welcome && desk_.backend.versions.unstamped_since(cache::all_definitions, welcome->began)) return welcome;
  const Loan::Outcome outcome = loan_->obtain(nullptr);
  if (outcome == Loan::Outcome::refused) end_with(loan_->take_refusal());
  return outcome == Loan::Outcome::ready ? known() : nullptr;
}

void Session::end_with(const Refusal& refusal) {
  if (over_) return;
  if (background_ && refusal.lasting)
    background_->ending = {Ending::Kind::failed, "the login was refused with " + refusal.sql_state};
  to_client_.append(encode_refusal(refusal));
  over_ = true;
  settle();
}

void Session::heed_interruptions() {
  const bool killed = caller_->killed.load();
  if (!killed && !(caller_->cancelled.load() && caller_->cancelled.exchange(false))) return;
  if (loan_ && !is_quiet() && !tidying_) loan_->interrupt();
  if (killed) fail(Fault::server_lost, "the connection was killed");
}

bool Session::settle_loan() {
  if (loan_->line() == nullptr || !to_server_.empty() || !from_server_.empty() || !is_quiet()) return false;
  tidying_ = false;
  const bool leaving = client_done();
  if (leaving && (holds_line() || loan_->is_pinned())) loan_->line()->spoiled = true;
  if (!leaving && (holds_line() || loan_->keeps_line())) return false;
  tidying_ = policy_ && !(leaving && loan_->line()->spoiled) && tidy();
  if (tidying_) return false;
  loan_->give_back();
  line_left();
  return true;
}

}  // namespace cistern::session
