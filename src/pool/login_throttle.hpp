#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <string_view>

#include "cache/entry.hpp"
#include "protocol/hash.hpp"

namespace cistern::pool {

// After ten failed logins, a host and user get five attempts a second, right or wrong. Thread-safe.
class LoginThrottle {
 public:
  [[nodiscard]] bool must_wait(std::string_view who, cache::Instant now) {
    return clear_at(who).load() > now + (free_failures * failure_cost);
  }
  void failed(std::string_view who, cache::Instant now) {
    clear_at(who) = std::max(clear_at(who).load(), now) + failure_cost;
  }

 private:
  static constexpr std::chrono::milliseconds failure_cost{200};
  static constexpr int free_failures = 10;

  std::atomic<cache::Instant>& clear_at(std::string_view who) { return slots_[protocol::hash(who) % slots_.size()]; }

  std::array<std::atomic<cache::Instant>, 4096> slots_{};  // When the failures of each no longer count.
};

}  // namespace cistern::pool
