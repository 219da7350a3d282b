// Decides whether an answer that differs from its entry is a mismatch. Thread-safe.
//
// A write that the change feed or the fleet has yet to report explains a difference, within the promised bound. So
// where there is either, the decision waits until they have caught up.
#pragma once

#include <deque>
#include <mutex>

#include "catalog/source.hpp"
#include "policy/statement.hpp"
#include "stats/mismatches.hpp"

namespace cistern::policy {

struct Backend;

struct Suspect {
  stats::Mismatch mismatch;
  std::shared_ptr<const Planned> planned;
  std::weak_ptr<const catalog::Published> catalog;
  std::vector<invalidation::Tag> tags;  // A write to one of them after `since` explains the difference.
  invalidation::Stamp since{};
};

class MismatchJudge {
 public:
  static constexpr std::size_t max_waiting = 1024;

  void submit(Backend& backend, Suspect suspect);
  // Call a few times a second.
  void poll(Backend& backend, cache::Instant now);

 private:
  std::mutex mutex_;
  std::deque<Suspect> waiting_;
};

}  // namespace cistern::policy
