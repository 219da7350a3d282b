#pragma once

#include "session/mysql/server.hpp"

namespace cistern::session::mysql {

// Writes the replies to what the policy answers without the server.
class LocalReplies {
 public:
  LocalReplies(SessionState& state, Server& server)
      : state_(state), context_(state.context), channel_(state.channel), server_(server) {}

  // As `Policy::decide`, but it carries out the actions after which the statement is offered again at once.
  policy::Decision decide(Statement& statement, const policy::Request& request) {
    policy::Decision decision = state_.policy().decide(statement, request);
    if (decision.action == Action::describe || decision.action == Action::begin_snapshot)
      decision = decide_again(statement, request, decision.action);
    return decision;
  }
  // After `Action::answer`.
  void answer(const Statement& statement, bool is_binary);

  policy::Decision prepare(Statement& statement);
  // After a hit on that.
  void answer_prepare(std::unique_ptr<Prepared> prepared, const cache::Entry& description);

 private:
  policy::Decision decide_again(Statement& statement, policy::Request request, Action action);
  [[nodiscard]] policy::LocalTerms terms(std::string_view form) const;

  SessionState& state_;
  SessionContext& context_;
  Channel& channel_;
  Server& server_;
};

}  // namespace cistern::session::mysql
