#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "cache/entry.hpp"

namespace cistern::policy {

// The databases of a MySQL server that this instance's statements have touched. Any connection can reach any of them,
// so this is what tells whether two instances get in each other's way. Thread-safe.
class UsedDatabases {
 public:
  static constexpr std::size_t max_names = 64;

  // While it lives, a write of unknown reach is uncommitted.
  class AnyDatabase {
   public:
    explicit AnyDatabase(UsedDatabases& used) : used_(used) { used_.count_unknown_writes(1); }
    AnyDatabase(const AnyDatabase&) = delete;
    AnyDatabase& operator=(const AnyDatabase&) = delete;
    ~AnyDatabase() { used_.count_unknown_writes(-1); }

   private:
    UsedDatabases& used_;
  };

  void add(std::string_view name) {
    const std::scoped_lock lock(mutex_);
    if (names_.size() <= max_names && !names_.contains(name)) names_.emplace(name);
  }

  // Nothing if it may be any. That stays the answer for long enough that every other instance has looked.
  [[nodiscard]] std::optional<std::set<std::string, std::less<>>> list(cache::Instant now) {
    const std::scoped_lock lock(mutex_);
    if (std::exchange(has_changed_, false) || unknown_writes_ > 0) any_until_ = now + std::chrono::seconds(3);
    return names_.size() > max_names || now < any_until_ ? std::nullopt : std::optional(names_);
  }

 private:
  void count_unknown_writes(int change) {
    const std::scoped_lock lock(mutex_);
    unknown_writes_ += change;
    has_changed_ = true;
  }

  std::mutex mutex_;
  std::set<std::string, std::less<>> names_;
  int unknown_writes_ = 0;
  bool has_changed_ = false;  // That count, since the last list.
  cache::Instant any_until_;
};

}  // namespace cistern::policy
