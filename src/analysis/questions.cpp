#include "analysis/questions.hpp"

#include "catalog/names.hpp"
#include "sql/lexer.hpp"

namespace cistern::analysis {
namespace {

std::string quoted_name(const std::string& name, Engine engine) {
  return catalog::enclosed(name, engine == Engine::mysql ? '`' : '"');
}

std::string rows_with(const catalog::Name& table, const ColumnValues& key, std::span<const std::string> values,
                      Engine engine) {
  const bool is_number = key.form.kind == catalog::ValueKind::integer;
  std::string list;
  for (const std::string& value : values)
    list += (list.empty() ? "" : ", ") + (is_number ? value : catalog::enclosed(value, '\''));
  return " FROM " + quoted_name(table.schema, engine) + '.' + quoted_name(table.name, engine) + " WHERE " +
         quoted_name(key.name, engine) + " IN (" + list + ')';
}

}  // namespace

bool can_ask_by(const catalog::Name& table, const ColumnValues& column) {
  return (column.form.kind == catalog::ValueKind::integer || column.form.kind == catalog::ValueKind::uuid) &&
         sql::is_ascii(table.schema) && sql::is_ascii(table.name) && sql::is_ascii(column.name);
}

// The query replaces what MySQL's FOUND_ROWS() gives, so it brings that along. LIMIT overrides sql_select_limit.
std::string ask_for_row(const catalog::Name& table, const ColumnValues& key, const std::string& value,
                        std::span<const std::string> columns, Engine engine) {
  const bool is_mysql = engine == Engine::mysql;
  const auto field = [&](const std::string& name) {
    return is_mysql ? ", max(" + quoted_name(name, engine) + ')'
                    : ", pg_catalog.max(" + quoted_name(name, engine) + "::pg_catalog.text)";
  };
  std::string text =
      std::string("SELECT /* cistern */ ") + (is_mysql ? "CAST(FOUND_ROWS() AS BINARY)" : "NULL") + field(key.name);
  for (const std::string& column : columns) text += field(column);
  return text + rows_with(table, key, {&value, 1}, engine) + " LIMIT 1";
}

std::string ask_for_count(const catalog::Name& table, const ColumnValues& key, std::span<const std::string> values,
                          std::size_t limit, Engine engine) {
  const char* const count = engine == Engine::mysql ? "count(*)" : "pg_catalog.count(*)::pg_catalog.text";
  return std::string("SELECT /* cistern */ NULL, ") + count + " FROM (SELECT 1" +
         rows_with(table, key, values, engine) + " LIMIT " + std::to_string(limit) + ") AS counted LIMIT 1";
}

}  // namespace cistern::analysis
