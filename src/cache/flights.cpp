#include "cache/flights.hpp"

#include <utility>

namespace cistern::cache {

void Permit::land(Flight::Outcome outcome, EntryPtr entry) {
  if (flight_ && flight_->outcome() == Flight::Outcome::running) flights_->land(*flight_, outcome, std::move(entry));
}

Flights::Admission Flights::admit(const Key& key, Birth birth, const std::function<bool(Birth)>& is_current,
                                  const Waker* waker) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = running_.find(key.bytes); found != running_.end()) {
    const std::shared_ptr<Flight>& running = found->second;
    if (unshareable(key) != key.hashed && is_current(running->birth())) {
      if (waker == nullptr) return Busy{};
      running->waiters_.push_back(*waker);
      return running;
    }
    // Its permit still owns it, and answers those who joined in time.
    running_.erase(found);
  }
  auto flight = std::make_shared<Flight>(key.bytes, birth);
  running_.emplace(flight->key(), flight);
  return Permit(*this, std::move(flight));
}

void Flights::land(Flight& flight, Flight::Outcome outcome, EntryPtr entry) {
  const Key key(flight.key());
  std::vector<Waker> waiters;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = running_.find(key.bytes);
    if (found != running_.end() && found->second.get() == &flight) running_.erase(found);
    if (outcome == Flight::Outcome::unshareable) unshareable(key) = key.hashed;
    if (outcome == Flight::Outcome::answered && unshareable(key) == key.hashed) unshareable(key) = 0;
    flight.entry_ = std::move(entry);
    flight.outcome_ = outcome;
    waiters.swap(flight.waiters_);
  }
  for (const Waker& wake : waiters) wake();
}

}  // namespace cistern::cache
