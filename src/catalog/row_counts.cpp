#include "catalog/row_counts.hpp"

#include "catalog/mysql/connection.hpp"
#include "catalog/names.hpp"
#include "catalog/postgres/connection.hpp"

namespace cistern::catalog {

std::uint64_t estimate_rows(const config::Backend& backend, const std::string& database, const Name& table) {
  const std::string schema = enclosed(table.schema, '\'');
  const std::string name = enclosed(table.name, '\'');
  Rows rows;
  if (backend.engine == Engine::postgres) {
    // Until the first ANALYZE only the size is known. A hundred bytes is a modest row.
    rows = postgres::Connection(backend, database, {})
               .query(
                   "SELECT (CASE WHEN reltuples > 0 THEN reltuples ELSE pg_relation_size(c.oid) / 100 END)::bigint"
                   " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = " +
                   schema + " AND relname = " + name);
  } else {
    mysql::Connection connection(backend, {}, {});
    if (!connection.is_mariadb()) connection.query("SET information_schema_stats_expiry = 0");
    rows = connection.query("SELECT table_rows FROM information_schema.tables WHERE table_schema = " + schema +
                            " AND table_name = " + name);
  }
  return rows.empty() ? 0 : rows.front().number(0);
}

}  // namespace cistern::catalog
