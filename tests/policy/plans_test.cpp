// The plans that PostgreSQL keeps inside routines.
#include <doctest/doctest.h>

#include "policy/session_plans.hpp"
#include "pool/routine_plans.hpp"

namespace cistern::policy {
namespace {

using Fit = SessionPlans::Fit;

constexpr std::uint64_t tokyo = 1;
constexpr std::uint64_t paris = 2;

TEST_CASE("a session's plans suit only the settings that they were made under") {
  SessionPlans plans;
  CHECK(plans.fit(paris) == Fit::suits);
  plans.ran({}, tokyo);
  CHECK(plans.fit(tokyo) == Fit::suits);
  CHECK(plans.fit(paris) == Fit::differs);
  plans.ran({}, paris);
  CHECK(plans.fit(paris) == Fit::differs);
  plans.discarded();
  CHECK(plans.fit(tokyo) == Fit::suits);
}

TEST_CASE("unknown code puts the plans in doubt") {
  SessionPlans plans;
  SUBCASE("opaque") { plans.ran({.mixes_plans = true, .state = analysis::StateChange::unknowable}, tokyo); }
  SUBCASE("in an unknown state") { plans.ran({}, std::nullopt); }
  CHECK(plans.fit(tokyo) == Fit::doubtful);
}

TEST_CASE("a pooled connection discards only another client's plans, and only if they may not suit") {
  pool::RoutinePlans plans;
  CHECK_FALSE(plans.use(1, tokyo));
  CHECK_FALSE(plans.use(2, tokyo));
  CHECK(plans.use(2, paris));
  CHECK_FALSE(plans.use(2, tokyo));
  CHECK(plans.use(1, paris));
  CHECK(plans.use(2, std::nullopt));
}

}  // namespace
}  // namespace cistern::policy
