#include "cache/flights.hpp"

#include <utility>

namespace cistern::cache {

void Permit::finish(Flight::Outcome outcome, EntryPtr entry) {
  if (flight_ && flight_->outcome() == Flight::Outcome::running) flights_->finish(*flight_, outcome, std::move(entry));
}

Flights::Admission Flights::admit(const Key& key, SnapshotTime snapshot,
                                  const std::function<bool(SnapshotTime)>& is_current, const Waker* waker) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Flight>& running = running_[key.hashed];
  if (running && running->key() == key.bytes && unshareable(key.hashed) != key.hashed &&
      is_current(running->snapshot_time())) {
    if (waker == nullptr) return Busy{};
    running->waiters_.push_back(*waker);
    running->was_joined_ = true;
    return running;
  }
  // A flight that this replaces is still owned by its permit, and answers those who joined in time.
  running = std::make_shared<Flight>(key, snapshot);
  return Permit(*this, running);
}

void Flights::finish(Flight& flight, Flight::Outcome outcome, EntryPtr entry) {
  const std::uint64_t hashed = flight.hashed_;
  std::vector<Waker> waiters;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = running_.find(hashed);
    if (found != running_.end() && found->second.get() == &flight) running_.erase(found);
    if (outcome == Flight::Outcome::unshareable) unshareable(hashed) = hashed;
    if (outcome == Flight::Outcome::answered && unshareable(hashed) == hashed) unshareable(hashed) = 0;
    flight.entry_ = std::move(entry);
    flight.outcome_ = outcome;
    waiters.swap(flight.waiters_);
  }
  for (const Waker& wake : waiters) wake();
}

}  // namespace cistern::cache
