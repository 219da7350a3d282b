#pragma once

#include "policy/client_state.hpp"
#include "stats/loops.hpp"

namespace cistern::policy {

// Records what became of a session's statements, for the statistics and for advice.
class StatementCounter {
 public:
  explicit StatementCounter(ClientState& client) : client_(client) {}

  // `key` is the hash of the entry's key.
  void served(const Offer& offer, const cache::Entry& entry, stats::Outcome outcome, std::uint64_t key);
  // Returns `InFlightStatement::key`.
  std::uint64_t sent(const Offer& offer);
  void answered_locally() {
    client_.worker.recorder.record_local_answer();
    ++others_;
  }
  void answered(const InFlightStatement& statement, bool succeeded);
  // Finds out whether a read without a rule would have been a hit under a default one.
  void simulate_hit(const Offer& offer);

  [[nodiscard]] std::uint64_t statements() const { return hits_ + others_; }
  [[nodiscard]] std::uint64_t hits() const { return hits_; }

 private:
  void count_invalidation(const std::string& table);

  ClientState& client_;
  stats::LoopWatch loops_;
  std::uint64_t others_ = 0;
  std::uint64_t hits_ = 0;
};

}  // namespace cistern::policy
