#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "cache/entry.hpp"

namespace cistern::session {

// The databases of a MySQL server that this instance's statements have touched. Any connection can reach any of them,
// so this is what tells whether two instances get in each other's way. Thread-safe.
class UsedDatabases {
 public:
  static constexpr std::size_t max_names = 64;

  void add(std::string_view name) {
    const std::scoped_lock lock(mutex_);
    if (names_.size() <= max_names && !names_.contains(name)) names_.emplace(name);
  }

  // For a write of unknown reach. It counts for long enough that every other instance has looked.
  void add_all(cache::Instant now) {
    const std::scoped_lock lock(mutex_);
    all_until_ = now + std::chrono::seconds(3);
  }

  // Nothing if it may be any.
  [[nodiscard]] std::optional<std::set<std::string, std::less<>>> list(cache::Instant now) const {
    const std::scoped_lock lock(mutex_);
    return names_.size() > max_names || now < all_until_ ? std::nullopt : std::optional(names_);
  }

 private:
  mutable std::mutex mutex_;
  std::set<std::string, std::less<>> names_;
  cache::Instant all_until_;
};

}  // namespace cistern::session
