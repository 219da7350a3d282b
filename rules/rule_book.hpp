#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "rules/rule_set.hpp"

namespace cistern::rules {

// The rules in force. Every member is safe from any thread. A reader keeps its own copy of `current()`, and fetches it
// again when `generation()` has moved: read the generation first, and the set is at least that new.
class RuleBook {
 public:
  [[nodiscard]] std::uint64_t generation() const { return generation_.load(); }

  // Never null.
  [[nodiscard]] std::shared_ptr<const RuleSet> current() const {
    const std::scoped_lock lock(mutex_);
    return current_;
  }

  // Null means no rules.
  void replace(std::shared_ptr<const RuleSet> rules) {
    if (!rules) rules = std::make_shared<const RuleSet>();
    const std::scoped_lock lock(mutex_);
    current_.swap(rules);
    ++generation_;
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const RuleSet> current_ = std::make_shared<const RuleSet>();
  std::atomic<std::uint64_t> generation_{0};
};

}  // namespace cistern::rules
