#pragma once

#include "session/session.hpp"

namespace cistern::session {

// A pool of one connection. Every other request for it has to wait.
class OneConnection final : public Transport {
 public:
  OneConnection(const invalidation::Versions& versions, pool::LoginResult login)
      : versions_(versions), login_(std::move(login)) {}

  pool::PooledConnection* check_out(const pool::CheckoutRequest& request) override {
    waiting_ = request;
    return ++requests_ % 2 == 0 ? nullptr : &hand_over();
  }
  void abandon_checkout() override { waiting_.reset(); }
  void give_back() override { is_checked_out_ = false; }
  bool may_linger() override { return requests_ % 4 == 1; }
  void interrupt(const pool::CheckoutRequest& /*request*/) override { interrupting_ = true; }
  void read_server_info() override { reading_info_ = true; }

  [[nodiscard]] bool is_checked_out() const { return is_checked_out_; }

  // Answers what the session is waiting for.
  void answer(Session& session, bool refuse) {
    if (std::exchange(reading_info_, false)) session.server_info_read();
    if (std::exchange(interrupting_, false)) session.interrupted();
    if (!waiting_ || session.over()) return;
    if (!refuse) return session.checked_out(hand_over());
    waiting_.reset();
    session.checkout_refused(Refusal::unreachable("no reason"));
  }
  void break_connection() {
    is_checked_out_ = false;
    connection_.reusable = false;
  }

 private:
  pool::PooledConnection& hand_over() {
    const std::shared_ptr<pool::AccountState> account_state = std::exchange(waiting_, {})->account_state;
    if (!connection_.reusable || connection_.account_state != account_state)
      connection_ = {.account_state = account_state, .flavour = login_.flavour};
    login_.began = versions_.now();
    account_state->login.set(std::make_shared<const pool::LoginResult>(login_));
    is_checked_out_ = true;
    return connection_;
  }

  const invalidation::Versions& versions_;
  pool::LoginResult login_;
  pool::PooledConnection connection_;
  std::optional<pool::CheckoutRequest> waiting_;
  unsigned requests_ = 0;
  bool is_checked_out_ = false;
  bool interrupting_ = false;
  bool reading_info_ = false;
};

}  // namespace cistern::session
