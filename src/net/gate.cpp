#include "net/gate.hpp"

#include <random>
#include <utility>
#include <vector>

#include "catalog/timing.hpp"

namespace cistern::net {
namespace {

constexpr std::chrono::milliseconds longest_pause{500};

// From half of it to all, so that a fleet does not come back in step.
catalog::Clock::duration jittered(catalog::Clock::duration pause) {
  thread_local std::minstd_rand random(std::random_device{}());
  return pause * std::uniform_int_distribution(50, 100)(random) / 100;
}

}  // namespace

Gate::Pass::~Pass() {
  {
    const std::scoped_lock lock(gate_.mutex_);
    --gate_.opening_;
    if (unfinished_ && gate_.counts_failures_) ++gate_.failed_;
  }
  gate_.admit();
}

void Gate::Pass::unreachable(const session::Refusal& cause) {
  std::unique_lock lock(gate_.mutex_);
  gate_.retry_at_ = catalog::Clock::now() + jittered(catalog::backoff(gate_.outages_++, longest_pause));
  const std::deque<Entrant> refused = std::exchange(gate_.queue_, {});
  lock.unlock();
  for (const Entrant& entrant : refused) entrant(nullptr, cause);
}

void Gate::Pass::reached() {
  unfinished_ = true;
  {
    const std::scoped_lock lock(gate_.mutex_);
    gate_.outages_ = 0;
  }
  gate_.admit();
}

void Gate::Pass::logged_in() {
  unfinished_ = false;
  const std::scoped_lock lock(gate_.mutex_);
  gate_.failed_ = gate_.failed_before_knock_ = 0;
}

void Gate::enter(Entrant entrant) {
  {
    const std::scoped_lock lock(mutex_);
    if (!closed_) queue_.push_back(std::move(entrant));
  }
  admit();
}

void Gate::admit() {
  std::vector<Entrant> admitted;
  {
    const std::scoped_lock lock(mutex_);
    while (!queue_.empty() && opening_ + failed_ < limit_ &&
           (outages_ == 0 || (opening_ == 0 && catalog::Clock::now() >= retry_at_))) {
      admitted.push_back(std::move(queue_.front()));
      queue_.pop_front();
      ++opening_;
    }
  }
  for (const Entrant& entrant : admitted) entrant(std::make_shared<Pass>(*this), {});
}

void Gate::close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  const std::deque<Entrant> dropped = std::exchange(queue_, {});
  lock.unlock();
}

bool Gate::take_duty_to_knock() {
  const std::scoped_lock lock(mutex_);
  const bool due = 4 * failed_ >= limit_ || (!limit_known_ && outages_ == 0 && !queue_.empty());
  if (!counts_failures_ || !due || std::exchange(knocking_, true)) return false;
  failed_before_knock_ = failed_;
  return true;
}

void Gate::knocked(std::size_t max_connect_errors) {
  {
    const std::scoped_lock lock(mutex_);
    knocking_ = false;
    // Also if it failed, since clients must not depend on the monitor.
    failed_ -= std::exchange(failed_before_knock_, 0);
    limit_known_ = limit_known_ || max_connect_errors > 0;
    // The server may count a failure only after the login that was to clear it.
    if (max_connect_errors > 0) limit_ = std::clamp<std::size_t>((max_connect_errors - 1) / 2, 1, most_opening);
  }
  admit();
}

bool Gate::has_queue() const {
  const std::scoped_lock lock(mutex_);
  return !queue_.empty();
}

bool Gate::is_shut() const {
  const std::scoped_lock lock(mutex_);
  return outages_ > 0 && (opening_ > 0 || !queue_.empty() || catalog::Clock::now() < retry_at_);
}

}  // namespace cistern::net
