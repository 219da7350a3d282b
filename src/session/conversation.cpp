#include "session/conversation.hpp"

namespace cistern::session {

std::size_t Conversation::step_server(std::string_view input) {
  if (!login_) return step_reply(input);
  const std::optional<std::size_t> by_login = login_->step_server(input);
  const std::size_t consumed = by_login ? *by_login : step_reply(input);
  advance_login();
  return consumed;
}

Step Conversation::step_login(std::string_view input) {
  for (;;) {
    const Step step = login_->step_client(input);
    // A stage may leave its last message to the next.
    if (!advance_login() || step.consumed > 0 || step.next != Step::Next::go_on) return step;
    if (!login_) return step_command(input);
  }
}

bool Conversation::advance_login() {
  if (!login_->is_done()) return false;
  login_ = login_->take_successor();
  return true;
}

}  // namespace cistern::session
