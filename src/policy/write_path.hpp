#pragma once

#include <optional>

#include "policy/client_state.hpp"

namespace cistern::policy {

// What a statement that writes or commits needs before it is sent, and how its commit is made known to a change feed.
class WritePath {
 public:
  explicit WritePath(ClientState& client) : client_(client) {}

  // Returns true if it has begun a wait.
  bool wait_before_sending(const Offer& offer);
  // Holds the tags that it may commit. Call once the transaction counts the statement as sent.
  SentWrites sent(const Offer& offer, std::unique_ptr<Intent> intent, const Question* question);
  // For a statement that has been answered. Such code may have changed the session's settings, or left other state.
  [[nodiscard]] bool may_have_run_new_code(const analysis::Plan& plan, invalidation::Stamp planned) const;

  // Whether a change feed will show this session's commits, and so has to be told which they are.
  [[nodiscard]] bool is_followed() const {
    return client_.backend.feed != config::FeedMode::off && client_.freshness().feed == catalog::FeedState::required;
  }
  // PostgreSQL: whether to ask for the transaction's id before the open batch commits.
  [[nodiscard]] bool wants_transaction_id() const;
  // The server has said what the commit of the oldest unanswered batch goes by.
  void commit_identified(CommitKey key, std::uint64_t number);

 private:
  bool wait_for_feeds_to_end(const analysis::Effects& effects);
  bool wait_for_intent(const Offer& offer);
  bool wait_for_lease(const Offer& offer);
  [[nodiscard]] std::optional<invalidation::WriteSet> writes_of(const Offer& offer,
                                                                const Question* question = nullptr) const;
  void follow_prepared_transaction(const Offer& offer);
  [[nodiscard]] bool may_commit(const analysis::Plan& plan) const {
    return plan.effects.may_commit || !client_.transaction->surely_open();
  }

  ClientState& client_;
};

}  // namespace cistern::policy
