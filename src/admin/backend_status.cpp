#include "admin/backend_status.hpp"

#include "catalog/problem_log.hpp"

namespace cistern::admin {
namespace {

using policy::StopCause;

StopCause cause_for(const policy::Backend& backend, const catalog::Published& published) {
  const cache::Instant now = std::chrono::steady_clock::now();
  const std::shared_ptr<const catalog::Schema> schema = published.schema();
  if (!schema) return StopCause::catalog_unconfirmed;
  if (backend.engine == Engine::mysql &&
      (schema->privilege_eras.empty() || schema->privilege_eras.back().until != UINT64_MAX))
    return StopCause::missing_grants;
  if (backend.fleet != nullptr && !backend.fleet->is_well()) return StopCause::redis;
  const StopCause missing = policy::missing_proof(published.freshness(), backend.promise(), now);
  if (missing != StopCause::none) return missing;
  if (backend.versions.is_held(invalidation::all_definitions)) return StopCause::schema_changing;
  return backend.versions.is_held(invalidation::all_rows) ? StopCause::writes_running : StopCause::none;
}

std::string for_database(const std::string& database, const std::string& text) {
  return database.empty() ? text : catalog::one_line("in database " + database + ", " + text);
}

}  // namespace

std::string BackendStatus::explanation() const { return for_database(database, std::string(explain(cause).text)); }

BackendStatus Monitors::status() const {
  const bool is_up = server.health() != monitor::ServerMonitor::Health::down;
  for (const monitor::CatalogManager::Watched& each : catalog_manager.watched()) {
    // One that has been dropped concerns nobody.
    const bool matters = each.is_home || each.idle == catalog::Clock::duration();
    const StopCause cause = matters ? cause_for(backend, *each.published) : StopCause::none;
    if (cause == StopCause::none) continue;
    if (!is_up) return {false, StopCause::database_down};
    return {true, cause, each.is_home ? std::string() : each.database};
  }
  return {is_up};
}

std::string Monitors::outside_writes() const {
  if (follower == nullptr) return changes::outside_writes_bound(backend.feed, {});
  const std::vector<changes::FeedStatus> feeds = follower->status();
  std::size_t current = 0;
  for (const changes::FeedStatus& feed : feeds) {
    const bool is_required = backend.feed == config::FeedMode::required;
    if (feed.state == changes::FeedStatus::State::unavailable ||
        (feed.state == changes::FeedStatus::State::failed && is_required))
      return changes::outside_writes_bound(backend.feed,
                                           feeds.size() == 1 ? feed.error : for_database(feed.database, feed.error));
    current += feed.lag && *feed.lag <= catalog::max_feed_lag ? 1 : 0;
  }
  if (feeds.empty() || current < feeds.size()) return {};
  return changes::outside_writes_bound(backend.feed, {});
}

}  // namespace cistern::admin
