#include "fleet/leases.hpp"

#include <doctest/doctest.h>

namespace cistern::fleet {
namespace {

using TagList = std::vector<invalidation::Tag>;

TEST_CASE("a tag is granted once Redis has it, and lapses some time after its last use") {
  const TagList first{invalidation::Tag{100}};
  const TagList second{invalidation::Tag{200}};
  const cache::Instant now;
  Leases leases;
  leases.begin_use(first);
  CHECK(leases.take_change(now) == first);
  leases.begin_use(second);
  CHECK_FALSE(leases.are_granted(first));
  leases.confirm();
  CHECK(leases.are_granted(first));
  CHECK_FALSE(leases.are_granted(second));

  CHECK(leases.take_change(now) == TagList{first[0], second[0]});
  leases.confirm();
  leases.end_use(first, now);
  CHECK_FALSE(leases.take_change(now + Leases::linger / 2));
  CHECK(leases.take_change(now + Leases::linger) == second);
  CHECK_FALSE(leases.are_granted(first));

  leases.forget();
  CHECK_FALSE(leases.are_granted(second));
  CHECK(leases.take_change(now) == second);
}

}  // namespace
}  // namespace cistern::fleet
