#include "policy/stop_cause.hpp"

#include <array>

namespace cistern::policy {
namespace {

// In the order of `StopCause`. docs/monitoring.md lists them, and a test compares the names.
constexpr auto stop_explanations = std::to_array<StopExplanation>({
    {"none", "", analysis::Reason::none},
    {"database_down", "the database does not answer", analysis::Reason::not_current},
    {"catalog_unconfirmed", "the monitor has not been able to check the catalog in time; run cistern check",
     analysis::Reason::catalog_unavailable},
    {"missing_grants", "the monitor may not read the server's grants; run cistern check",
     analysis::Reason::uncacheable_relation},
    {"server_unchecked", "the monitor is looking for other instances", analysis::Reason::not_current},
    {"server_unconfirmed",
     "the monitor cannot show which server the host name leads to, and which instances use it; run cistern check",
     analysis::Reason::not_current},
    {"redis", "Redis, or a member of the fleet, does not answer in time; see the table members",
     analysis::Reason::not_current},
    {"feed_starting", "the change feed is starting", analysis::Reason::not_current},
    {"feed_behind", "the change feed is not current; see the table feeds", analysis::Reason::not_current},
    {"other_instance",
     "another instance uses this database, and its writes cannot be heard of; give every instance the same --redis and "
     "let each reach it, or set up the change feed, or accept results up to a ttl old with --consistency ttl",
     analysis::Reason::other_instance},
    {"schema_changing", "the whole catalog is being reloaded, or a statement that may change any of it is running",
     analysis::Reason::schema_changing},
    {"writes_running",
     "a write that may reach any table is running, or the monitor may not see which are; run cistern check",
     analysis::Reason::write_in_progress},
});
static_assert(stop_explanations.size() == static_cast<std::size_t>(StopCause::writes_running) + 1);

}  // namespace

const StopExplanation& explain(StopCause cause) { return stop_explanations.at(static_cast<std::size_t>(cause)); }

bool feed_covers_others(const catalog::Freshness& freshness, config::Consistency consistency,
                        catalog::Freshness::Instant arrival) {
  return consistency != config::Consistency::strict && freshness.sees_all_writes(arrival);
}

StopCause missing_proof(const catalog::Freshness& freshness, const Promise& promise,
                        catalog::Freshness::Instant arrival) {
  using catalog::FeedState;
  using catalog::OtherInstances;
  if (arrival > freshness.catalog_until.load()) return StopCause::catalog_unconfirmed;

  // The epoch is published last, so it is read first.
  const bool is_this_epoch = freshness.fleet_epoch == promise.fleet_epoch;
  const OtherInstances others = freshness.others;
  if (others == OtherInstances::unchecked || !is_this_epoch) return StopCause::server_unchecked;
  if (arrival > freshness.server_until.load()) return StopCause::server_unconfirmed;

  if (promise.feed != config::FeedMode::off) {
    const FeedState feed = freshness.feed;
    if (feed == FeedState::starting) return StopCause::feed_starting;
    if (feed == FeedState::required && !freshness.is_followed(arrival)) return StopCause::feed_behind;
  }
  if (others == OtherInstances::in_fleet || promise.consistency == config::Consistency::ttl) return StopCause::none;
  return feed_covers_others(freshness, promise.consistency, arrival) ? StopCause::none : StopCause::other_instance;
}

}  // namespace cistern::policy
