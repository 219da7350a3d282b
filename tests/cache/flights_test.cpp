#include "cache/flights.hpp"

#include <doctest/doctest.h>

namespace cistern::cache {
namespace {

using Joined = std::shared_ptr<const Flight>;

struct OneKey {
  Flights::Admission admit(bool current = true, bool can_wait = true) {
    return flights.admit(Key("key"), {}, [current](SnapshotTime) { return current; }, can_wait ? &waker : nullptr);
  }

  Flights flights;
  int woken = 0;
  Waker waker = [this] { ++woken; };
};

TEST_CASE_FIXTURE(OneKey, "waiters get the leader's entry") {
  Permit permit = std::get<Permit>(admit());
  const Joined flight = std::get<Joined>(admit());
  CHECK(std::holds_alternative<Flights::Busy>(admit(true, false)));
  const EntryPtr entry = Entry::make("key", "reply", {}, {}, {});
  permit.finish(Flight::Outcome::answered, entry);
  CHECK(woken == 1);
  CHECK(flight->entry() == entry);
}

TEST_CASE_FIXTURE(OneKey, "a leader that vanishes frees its waiters, and the next one leads") {
  Joined flight;
  {
    const Permit permit = std::get<Permit>(admit());
    flight = std::get<Joined>(admit());
  }
  CHECK(woken == 1);
  CHECK(flight->outcome() == Flight::Outcome::failed);
  CHECK(std::holds_alternative<Permit>(admit()));
}

TEST_CASE_FIXTURE(OneKey, "an outdated flight takes no more waiters, and its end leaves the new one alone") {
  Permit outdated = std::get<Permit>(admit());
  const Permit fresh = std::get<Permit>(admit(false));
  outdated.finish(Flight::Outcome::failed);
  CHECK(std::get<Joined>(admit()).get() == &fresh.flight());
}

TEST_CASE_FIXTURE(OneKey, "a key makes no queue while its replies are unshareable") {
  std::get<Permit>(admit()).finish(Flight::Outcome::unshareable);
  const Permit first = std::get<Permit>(admit());
  std::get<Permit>(admit()).finish(Flight::Outcome::answered);
  const Permit again = std::get<Permit>(admit());
  CHECK(std::holds_alternative<Joined>(admit()));
}

}  // namespace
}  // namespace cistern::cache
