#include "policy/attempt.hpp"

#include <type_traits>

namespace cistern::policy {

void Attempt::begin_wait(Wait wait, std::chrono::milliseconds limit) {
  wait_ = std::move(wait);
  deadline_ = now_ + limit;
  if (listing_) return;
  arrived_ = now_;
  listing_ = std::make_unique<Waiters::Listing>(waiters_, cancel_key_, waker_);
}

bool Attempt::is_pending() const {
  const auto pending = []<typename Kind>(const Kind& wait) {
    if constexpr (std::is_base_of_v<waits::Signalled, Kind>) return !wait.done->load();
    if constexpr (std::is_same_v<Kind, waits::ForFlight>)
      return wait.flight->outcome() == cache::Flight::Outcome::running;
    return false;
  };
  return std::visit(pending, wait_);
}

void Attempt::collect_wait() {
  if (auto* const wait = std::get_if<waits::ForFlight>(&wait_)) progress.flight = std::move(wait->flight);
  // Another thread may still be writing the answer.
  if (std::holds_alternative<waits::ForSharedCache>(wait_) && is_pending()) progress.leadership->fetch.reset();
  wait_ = {};
}

std::optional<cache::Instant::duration> Attempt::reset() {
  const auto waited = listing_ ? std::optional(now_ - arrived_) : std::nullopt;
  wait_ = {};
  steps_.reset();
  listing_.reset();
  progress.leadership.reset();
  progress.flight.reset();
  progress.candidate = {};
  progress.failed_flights = 0;
  progress.intent.reset();
  progress.question.reset();
  progress.background_read.reset();
  return waited;
}

}  // namespace cistern::policy
