// What the monitor's threads have lately shown about one database. A hit needs all of it to hold. Thread-safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

namespace cistern::catalog {

// How long after it was due a check may be outstanding before hits stop.
inline constexpr std::chrono::seconds check_grace{3};
inline constexpr std::chrono::seconds max_feed_lag{1};

enum class FeedState : std::uint8_t {
  starting,
  required,  // Hits need it to be current: it has run, or the operator asked for it.
  absent,    // The rules' TTL bounds outside writes.
};

enum class OtherInstances : std::uint8_t {
  unchecked,
  in_fleet,  // Or there are none.
  outside_fleet,
};

class Freshness {
 public:
  using Instant = std::chrono::steady_clock::time_point;

  std::atomic<Instant> catalog_until{};

  // These come from one check of the server, which is good until `server_until`.
  std::atomic<Instant> server_until{};
  std::atomic<std::uint64_t> server_identity{0};
  std::atomic<OtherInstances> others{OtherInstances::unchecked};
  std::atomic<std::uint64_t> fleet_epoch{0};  // The one by which `others` was judged.

  std::atomic<FeedState> feed{FeedState::starting};
  std::atomic<bool> feed_has_all_tables{false};
  std::atomic<std::uint64_t> feed_server{0};  // The `server_identity` that `feed` is about.

  // Every row change from before `as_of` has marked its tags.
  void followed(Instant as_of) {
    followed_ = std::max(followed_.load(), as_of);
    set_feed(FeedState::required);
  }
  [[nodiscard]] Instant followed() const { return followed_; }
  [[nodiscard]] bool is_followed(Instant arrival) const { return followed() + max_feed_lag >= arrival; }
  // Whether the feed shows a write to any table in time.
  [[nodiscard]] bool sees_all_writes(Instant arrival) const {
    return feed == FeedState::required && feed_has_all_tables && is_followed(arrival);
  }

  // Returns the state before.
  FeedState set_feed(FeedState state) {
    const FeedState before = feed.exchange(state);
    if (before != state) notify();
    return before;
  }

  // Calls `done` at the next change, on any thread. Returns false if too many are waiting.
  bool await_change(std::function<void()> done) {
    constexpr std::size_t max_waiters = 65536;
    const std::scoped_lock lock(mutex_);
    if (waiters_.size() == max_waiters) return false;
    waiters_.push_back(std::move(done));
    return true;
  }

  void notify() {
    std::unique_lock lock(mutex_);
    const auto due = std::exchange(waiters_, {});
    lock.unlock();
    for (const auto& done : due) done();
  }

 private:
  std::atomic<Instant> followed_{};
  std::mutex mutex_;
  std::vector<std::function<void()>> waiters_;
};

}  // namespace cistern::catalog
