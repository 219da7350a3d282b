#pragma once

#include "session/session.hpp"

namespace cistern::session {

// A pool of one line. Every other request for it has to wait.
class Lender final : public Transport {
 public:
  Lender(const cache::Versions& versions, Welcome welcome) : versions_(versions), welcome_(std::move(welcome)) {}

  Line* borrow(const Want& want) override {
    waiting_ = want;
    return ++requests_ % 2 == 0 ? nullptr : &hand_over();
  }
  void give_back() override { lent_ = false; }
  bool may_linger() override { return requests_ % 4 == 1; }
  void interrupt(const Want& /*want*/) override { interrupting_ = true; }

  [[nodiscard]] bool lent() const { return lent_; }

  // Answers what the session is waiting for.
  void answer(Session& session, bool refuse) {
    if (std::exchange(interrupting_, false)) session.interrupted();
    if (!waiting_ || session.over()) return;
    if (!refuse) return session.lend(hand_over());
    waiting_.reset();
    session.refuse(Refusal::unreachable("no reason"));
  }
  void break_line() {
    lent_ = false;
    line_.spoiled = true;
  }

 private:
  Line& hand_over() {
    const std::shared_ptr<Profile> profile = std::exchange(waiting_, {})->profile;
    if (line_.spoiled || line_.profile != profile) line_ = {.profile = profile, .flavour = welcome_.flavour};
    welcome_.began = versions_.now();
    profile->welcome.set(std::make_shared<const Welcome>(welcome_));
    lent_ = true;
    return line_;
  }

  const cache::Versions& versions_;
  Welcome welcome_;
  Line line_;
  std::optional<Want> waiting_;
  unsigned requests_ = 0;
  bool lent_ = false;
  bool interrupting_ = false;
};

}  // namespace cistern::session
