#include "pool/postgres/held_objects.hpp"

#include <array>

namespace cistern::pool::postgres {
namespace {

using analysis::PinReason;

// Every kind of object depends on its schema.
constexpr std::array<std::pair<PinReason, std::string_view>, 5> sources{{
    {PinReason::temporary_object,
     "pg_catalog.pg_depend WHERE refclassid OPERATOR(pg_catalog.=) 'pg_catalog.pg_namespace'::pg_catalog.regclass "
     "AND refobjid OPERATOR(pg_catalog.=) pg_catalog.pg_my_temp_schema()"},
    {PinReason::listen, "pg_catalog.pg_listening_channels()"},
    {PinReason::named_lock,
     "pg_catalog.pg_locks WHERE locktype OPERATOR(pg_catalog.=) 'advisory' "
     "AND pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid()"},
    {PinReason::held_cursor, "pg_catalog.pg_cursors WHERE is_holdable"},
    {PinReason::prepared_statement, "pg_catalog.pg_prepared_statements WHERE from_sql"},
}};

}  // namespace

std::string held_objects_query(analysis::PinReasons reasons) {
  std::string query;
  for (const auto& [reason, source] : sources) {
    query += query.empty() ? "SELECT " : ", ";
    query += reasons.has(reason) ? "NOT EXISTS (SELECT FROM " + std::string(source) + ')' : "false";
  }
  return query + ", pg_catalog.pg_my_temp_schema() OPERATOR(pg_catalog.<>) 0";
}

analysis::PinReasons read_released(std::span<const std::string> row) {
  analysis::PinReasons released;
  for (std::size_t index = 0; index < std::min(row.size(), sources.size()); ++index) {
    if (row[index] == "\1") released.add({sources.at(index).first});
  }
  return released;
}

bool has_temporary_schema(std::span<const std::string> row) { return !row.empty() && row.back() == "\1"; }

}  // namespace cistern::pool::postgres
