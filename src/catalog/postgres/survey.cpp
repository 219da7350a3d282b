#include "catalog/postgres/survey.hpp"

#include "catalog/failure.hpp"
#include "catalog/freshness.hpp"
#include "catalog/postgres/queries.hpp"

namespace cistern::catalog::postgres {
namespace {

constexpr const char* snapshot_query = "SELECT pg_current_snapshot(), pg_conf_load_time()";

constexpr const char* roles_query = R"(
SELECT sum(hashtextextended(fact, 0)) FROM (
  SELECT (r, rolvaliduntil < now())::text FROM pg_roles r
  UNION ALL SELECT m::text FROM pg_auth_members m UNION ALL SELECT s::text FROM pg_db_role_setting s) AS facts (fact))";

// A session that commits changes its state. One that has left since has reported the catalog rows that it wrote. A
// standby's commits have no session.
constexpr const char* activity_query = R"(
SELECT d.datname, (d.oid, datdba, datacl, datallowconn, pg_stat_get_db_tuples_inserted(d.oid),
    pg_stat_get_db_tuples_updated(d.oid), pg_stat_get_db_tuples_deleted(d.oid), pg_stat_get_db_stat_reset_time(d.oid),
    states)::text
  FROM pg_database d LEFT JOIN (
    SELECT datid, sum(hashtextextended(state_change::text, pid)) AS states,
        bool_or(coalesce(state NOT LIKE 'idle%', true)) AS is_at_work
      FROM pg_stat_activity
      WHERE application_name IS DISTINCT FROM 'cistern monitor' AND backend_type IS DISTINCT FROM 'autovacuum worker'
      GROUP BY datid) a ON datid = d.oid
  WHERE is_at_work IS NOT TRUE AND NOT pg_is_in_recovery() AND current_setting('track_counts')::bool)";

// PostgreSQL 14's counts pass through a process of their own.
constexpr std::chrono::seconds delay_of_counts{2};
constexpr std::chrono::seconds pause_after_refusal{5};

}  // namespace

// Equal activity does not move the snapshot on, since a count may show a commit only later.
bool Sighting::still_holds_at(const Sighting& later) {
  if (later.server != server) return false;
  if (later.snapshot_after != snapshot_before) return activity && later.activity == activity;
  activity = later.activity;
  return true;
}

std::optional<Sighting> Survey::sight(const std::string& database, Clock::time_point since, bool is_one_of_many,
                                      const std::stop_token& stop) {
  const std::scoped_lock lock(mutex_);
  if (const Clock::time_point now = Clock::now(); began_ < since || !connection_) {
    if (!connection_ && now < next_login_) return std::nullopt;
    try {
      if (!connection_) {
        next_login_ = now + pause_after_refusal;
        // A lasting connection to an application's database would keep it from being dropped or copied.
        connection_.emplace(backend_, "postgres", stop).set_timeout(check_grace);
        run_ = hash_rows(connection_->query(queries::server_run));
        last_commit_ = now;
      }
      ask(*connection_, now, is_one_of_many);
    } catch (const Failure&) {
      connection_.reset();
      return std::nullopt;
    }
  }
  Sighting sighting = common_;
  if (const auto found = activity_.find(database); found != activity_.end()) sighting.activity = found->second;
  return sighting;
}

void Survey::ask(Connection& connection, Clock::time_point now, bool follows_sessions) {
  const Row before = connection.query_prepared("snapshot", snapshot_query).at(0);
  if (before.hash(0) != common_.snapshot_before) last_commit_ = now;
  // Otherwise all that sessions have done during a quiet time would count against their databases at the next commit.
  if (follows_sessions || began_ < last_commit_ + delay_of_counts) {
    roles_ = hash_rows(connection.query_prepared("roles", roles_query));
    activity_.clear();
    for (const Row& row : connection.query_prepared("activity", activity_query)) activity_[row.text(0)] = row.hash(1);
    common_.snapshot_before = before.hash(0);
    common_.snapshot_after = connection.query_prepared("snapshot", snapshot_query).at(0).hash(0);
  }
  common_.server = run_ + roles_ + before.hash(1);
  began_ = now;
}

}  // namespace cistern::catalog::postgres
