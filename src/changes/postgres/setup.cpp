#include "changes/postgres/setup.hpp"

#include <fmt/format.h>

#include <array>

#include "catalog/loader.hpp"
#include "catalog/names.hpp"
#include "changes/stream.hpp"

namespace cistern::changes {
namespace postgres {

using catalog::postgres::Connection;

std::vector<std::string> problems_of(Connection& connection, const std::string& publication) {
  constexpr int oldest_version = 140000;
  if (connection.server_version() < oldest_version) return {"it needs PostgreSQL 14 or later"};
  const std::string query = fmt::format(R"(
SELECT current_setting('wal_level') = 'logical',
  (SELECT rolreplication OR rolsuper FROM pg_roles WHERE rolname = current_user)
    OR EXISTS (SELECT FROM pg_roles WHERE rolname = 'rds_replication' AND pg_has_role(oid, 'member')),
  $1 = '' OR EXISTS (SELECT FROM pg_publication WHERE pubname = $1), NOT {}, NOT pg_is_in_recovery(), current_user)",
                                        counts_as_standby);
  const catalog::Row row = connection.query(query.c_str(), publication).at(0);
  const std::array<std::string, 5> cures{
      "wal_level is not logical. Run: ALTER SYSTEM SET wal_level = logical; and restart the server",
      "the monitor may not replicate. Run: ALTER ROLE " + catalog::enclosed(row.text(5), '"') + " REPLICATION",
      "the publication does not exist. Run: CREATE PUBLICATION " + catalog::enclosed(publication, '"') +
          " FOR TABLE ...",
      "synchronous_standby_names has *, so the feed would count as a standby. Run: ALTER SYSTEM SET "
      "synchronous_standby_names = 'NAME, ...'",
      "the server is a standby. Name its primary in the backend URL"};
  std::vector<std::string> problems;
  for (std::size_t index = 0; index < cures.size(); ++index) {
    if (!row.flag(index)) problems.push_back(cures.at(index));
  }
  return problems;
}

std::string shortage(Connection& connection, int senders, int slots) {
  constexpr int left_for_standbys = 2;
  const catalog::Row enough = connection
                                  .query(fmt::format(R"(
SELECT current_setting('max_wal_senders')::int - (SELECT count(*) FROM pg_stat_replication) >= {},
  current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots) >= {})",
                                                     senders + left_for_standbys, slots + left_for_standbys))
                                  .at(0);
  if (enough.flag(0) && enough.flag(1)) return {};
  return fmt::format("no {} is free beside the two that are left for standbys. Raise {}, and restart the server",
                     enough.flag(0) ? "replication slot" : "WAL sender",
                     enough.flag(0) ? "max_replication_slots" : "max_wal_senders");
}

std::string oldest_writer(Connection& connection) {
  const catalog::Rows rows = connection.query(R"(
SELECT who FROM (
  SELECT format('process %s (user %s, database %s, %s)', pid, usename, datname, state), backend_xid
  FROM pg_stat_activity WHERE backend_xid IS NOT NULL
  UNION ALL SELECT format('the prepared transaction %s (user %s, database %s)', transaction, owner, database),
    transaction FROM pg_prepared_xacts
) AS writer (who, id) ORDER BY age(id) DESC LIMIT 1)");
  return rows.empty() ? "a transaction that has ended since" : rows.front().text(0);
}

}  // namespace postgres

std::vector<std::string> postgres_problems(const config::Backend& backend, const std::string& publication,
                                           const std::stop_token& stop) {
  catalog::postgres::Connection connection(backend, catalog::home_database(backend), stop);
  return postgres::problems_of(connection, publication);
}

std::string postgres_shortage(const config::Backend& backend) {
  catalog::postgres::Connection connection(backend, catalog::home_database(backend), {});
  return postgres::shortage(connection, 1, 1);
}

void end_postgres_feeds(const config::Backend& backend, const std::string& database, const std::stop_token& stop) {
  const std::string query = fmt::format(
      "SELECT pg_terminate_backend(active_pid, 1000) FROM pg_replication_slots WHERE database = $1 AND temporary "
      "AND starts_with(slot_name, '{}')",
      postgres::slot_prefix);
  catalog::postgres::Connection(backend, catalog::home_database(backend), stop).query(query.c_str(), database);
}

}  // namespace cistern::changes
