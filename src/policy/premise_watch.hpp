#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>

#include "invalidation/write_set.hpp"

namespace cistern::policy {

// The commits in progress whose tags rest on a row's old values. If another commit moves that row meanwhile, a read of
// its new place could be stored before theirs is visible. So that commit first holds their tables for them. Safe on any
// thread.
class PremiseWatch {
 public:
  // The watch, and what is held for it, end with the last copy.
  using Ticket = std::shared_ptr<void>;

  [[nodiscard]] Ticket watch(const invalidation::WriteSet& writes);
  // Call before a commit releases these tags. `own` is its ticket, if it has one.
  void releasing(std::span<const invalidation::Tag> tags, const Ticket& own, invalidation::Versions& versions);

 private:
  struct Watched {
    invalidation::WriteSet::Tags premises;
    invalidation::WriteSet::Tags tables;
    invalidation::Hold hold;
  };

  std::mutex mutex_;
  std::list<Watched> watched_;
  std::atomic<std::size_t> count_{0};
};

}  // namespace cistern::policy
