#include "net/connect_limiter.hpp"

#include <random>
#include <utility>
#include <vector>

#include "monitor/timing.hpp"

namespace cistern::net {
namespace {

constexpr std::chrono::milliseconds longest_pause{500};

// Between half of the pause and all of it, so that instances do not all reconnect at once.
catalog::Clock::duration jittered(catalog::Clock::duration pause) {
  thread_local std::minstd_rand random(std::random_device{}());
  return pause * std::uniform_int_distribution(50, 100)(random) / 100;
}

}  // namespace

ConnectLimiter::Permit::~Permit() {
  {
    const std::scoped_lock lock(limiter_.mutex_);
    --limiter_.opening_;
    if (unfinished_ && limiter_.counts_failures_) ++limiter_.failed_;
  }
  limiter_.admit();
}

void ConnectLimiter::Permit::unreachable(const policy::Refusal& cause) {
  std::unique_lock lock(limiter_.mutex_);
  limiter_.retry_at_ = catalog::Clock::now() + jittered(monitor::backoff(limiter_.outages_++, longest_pause));
  const std::deque<Waiter> refused = std::exchange(limiter_.queue_, {});
  lock.unlock();
  for (const Waiter& waiter : refused) waiter(nullptr, cause);
}

void ConnectLimiter::Permit::reached() {
  unfinished_ = true;
  {
    const std::scoped_lock lock(limiter_.mutex_);
    limiter_.outages_ = 0;
  }
  limiter_.admit();
}

void ConnectLimiter::Permit::logged_in() {
  unfinished_ = false;
  const std::scoped_lock lock(limiter_.mutex_);
  limiter_.failed_ = limiter_.failed_before_monitor_login_ = 0;
}

void ConnectLimiter::enter(Waiter waiter) {
  {
    const std::scoped_lock lock(mutex_);
    if (!closed_) queue_.push_back(std::move(waiter));
  }
  admit();
}

void ConnectLimiter::admit() {
  std::vector<Waiter> admitted;
  {
    const std::scoped_lock lock(mutex_);
    while (!queue_.empty() && opening_ + failed_ < limit_ &&
           (outages_ == 0 || (opening_ == 0 && catalog::Clock::now() >= retry_at_))) {
      admitted.push_back(std::move(queue_.front()));
      queue_.pop_front();
      ++opening_;
    }
  }
  for (const Waiter& waiter : admitted) waiter(std::make_shared<Permit>(*this), {});
}

void ConnectLimiter::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const std::deque<Waiter> dropped = std::exchange(queue_, {});
  lock.unlock();
}

bool ConnectLimiter::claim_monitor_login() {
  const std::scoped_lock lock(mutex_);
  const bool due = 4 * failed_ >= limit_ || (!limit_known_ && outages_ == 0 && !queue_.empty());
  if (!counts_failures_ || !due || std::exchange(monitor_logging_in_, true)) return false;
  failed_before_monitor_login_ = failed_;
  return true;
}

void ConnectLimiter::monitor_logged_in(std::size_t max_connect_errors) {
  {
    const std::scoped_lock lock(mutex_);
    monitor_logging_in_ = false;
    // Also if it failed, since clients must not depend on the monitor.
    failed_ -= std::exchange(failed_before_monitor_login_, 0);
    limit_known_ = limit_known_ || max_connect_errors > 0;
    // The server may count a failure only after the login that was to clear it.
    if (max_connect_errors > 0) limit_ = std::clamp<std::size_t>((max_connect_errors - 1) / 2, 1, most_opening);
  }
  admit();
}

bool ConnectLimiter::has_queue() const {
  const std::scoped_lock lock(mutex_);
  return !queue_.empty();
}

bool ConnectLimiter::is_backing_off() const {
  const std::scoped_lock lock(mutex_);
  return outages_ > 0 && (opening_ > 0 || !queue_.empty() || catalog::Clock::now() < retry_at_);
}

}  // namespace cistern::net
