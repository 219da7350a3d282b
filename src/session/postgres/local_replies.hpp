#pragma once

#include "session/postgres/run.hpp"
#include "session/postgres/server.hpp"

namespace cistern::session::postgres {

// Writes the replies to what the policy answers without the server.
class LocalReplies {
 public:
  LocalReplies(SessionState& state, Server& server)
      : state_(state), context_(state.context), pipeline_(state.pipeline), server_(server) {}

  // As `Policy::decide`, but it gives the policy the terms if it asks. `run` is null for a Query.
  policy::Decision decide(Statement& statement, const policy::Request& request, const Run* run) {
    policy::Decision decision = state_.policy().decide(statement, request);
    if (decision.action == Action::describe) decision = decide_with_terms(statement, request, run);
    return decision;
  }
  // After `Action::answer`.
  void answer_query(const Statement& statement, const wire::Message& query);
  void answer_run(const PreparedPtr& prepared, const Run& run);

  policy::Decision prepare(std::string_view name, Prepared& prepared);
  // After a hit on that.
  void answer_parse(std::string_view name, const PreparedPtr& prepared, const cache::Entry& description);
  // After the Parse has been sent instead.
  void record_description(std::string_view name, const PreparedPtr& prepared, policy::InFlightStatement statement);
  // Returns false if the server has to be asked.
  bool answer_describe(const Prepared& prepared);

 private:
  policy::Decision decide_with_terms(Statement& statement, policy::Request request, const Run* run);
  [[nodiscard]] bool server_lacks(std::string_view name) const;
  void answer(const Statement& statement, policy::Messages messages);
  void report(std::string_view messages);

  SessionState& state_;
  SessionContext& context_;
  Pipeline& pipeline_;
  Server& server_;
};

}  // namespace cistern::session::postgres
