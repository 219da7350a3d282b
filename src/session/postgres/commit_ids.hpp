#pragma once

#include "session/postgres/state.hpp"

namespace cistern::session::postgres {

// Asks for a transaction's id just before it commits, so that a change feed can tell Cistern's commits from others.
class CommitIds {
 public:
  explicit CommitIds(SessionState& state) : state_(state), pipeline_(state.pipeline) {}

  // Each is for a message that the policy has decided to relay.
  void before_execute(const analysis::Plan& plan);
  void before_sync();
  // Nothing can come between a Query and its commit, so such a text goes by the extended protocol. Returns false if the
  // Query is to be sent as it is. No reply to an earlier message of the client's may be pending.
  bool send_query(std::string_view text, policy::InFlightStatement& statement);

 private:
  [[nodiscard]] bool is_commit_to_ask_about(const analysis::Plan& plan) const;
  [[nodiscard]] bool is_wanted() const { return state_.policy().writes().wants_transaction_id(); }
  void ask();

  SessionState& state_;
  Pipeline& pipeline_;
};

}  // namespace cistern::session::postgres
