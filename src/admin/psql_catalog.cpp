// psql reads its answers by position, and each release asks for other columns. So a query is known by its first table,
// and each item of its select list by the catalog column that it mentions. A table's OID is its place, from 1.
#include "admin/psql_catalog.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>

namespace cistern::admin {
namespace psql {
namespace {

using Facts = std::vector<std::pair<std::string_view, Cell>>;  // By a word of the item.

bool mentions(Words words, std::string_view wanted) {
  return std::ranges::any_of(words, [&](std::string_view word) { return is_word(word, wanted); });
}

struct Select {
  std::vector<Words> items;
  Words rest;  // After FROM.
};

Select split_select(Words words) {
  Select select;
  std::size_t begin = 1;
  int depth = 0;
  for (std::size_t at = 1; at < words.size() && select.rest.empty(); ++at) {
    depth += static_cast<int>(words[at] == "(") - static_cast<int>(words[at] == ")");
    const bool is_from = is_word(words[at], "from");
    if (depth > 0 || (words[at] != "," && !is_from) || at == begin) continue;
    select.items.push_back(words.subspan(begin, at - begin));
    begin = at + 1;
    if (is_from) select.rest = words.subspan(begin);
  }
  return select;
}

// The string that the first condition of WHERE on this column compares it with.
std::optional<std::string> compared_with(Words words, std::string_view column) {
  const auto where = std::ranges::find_if(words, [](std::string_view word) { return is_word(word, "where"); });
  const auto named = std::find(where, words.end(), column);
  const auto value = std::find_if(named, words.end(), [](std::string_view word) { return word.ends_with('\''); });
  return value == words.end() ? std::nullopt : std::optional(unquote(*value));
}

Row row_of(const Select& select, const Facts& facts) {
  Row row;
  for (const Words item : select.items) {
    const auto known = std::ranges::find_if(facts, [&](const auto& fact) { return mentions(item, fact.first); });
    row.push_back(known == facts.end() ? Cell("") : known->second);
  }
  return row;
}

Rows list_relations(const Select& select, const CommandRegistry& registry) {
  const bool is_by_kind = mentions(select.rest, "relkind");
  if (is_by_kind && !mentions(select.rest, "'r'")) return {};
  const RE2 pattern(compared_with(select.rest, "relname").value_or(""), RE2::Quiet);
  const std::optional<std::string> wanted = compared_with(select.rest, "oid");
  std::map<std::string, Row> by_name;
  for (std::size_t place = 1; const Table& table : registry.tables) {
    const std::string oid = std::to_string(place++);
    const bool is_wanted =
        mentions(select.rest, "pg_namespace") ? RE2::PartialMatch(table.name, pattern) : wanted == oid;
    if (!is_wanted) continue;
    by_name[table.name] = row_of(select, {{"obj_description", table.help},
                                          {"pg_table_size", ""},
                                          {"relkind", is_by_kind ? "table" : "r"},
                                          {"relreplident", "d"},
                                          {"relowner", "admin"},
                                          {"nspname", "main"},
                                          {"relname", table.name},
                                          {"oid", oid}});
  }
  Rows rows;
  for (auto& [name, row] : by_name) rows.push_back(std::move(row));
  return rows;
}

Rows list_attributes(const Select& select, const CommandRegistry& registry) {
  constexpr std::array type_names{"text", "bigint", "double precision", "boolean"};
  const std::optional<std::string> oid = compared_with(select.rest, "attrelid");
  Rows rows;
  for (std::size_t place = 1; const Table& table : registry.tables) {
    if (oid != std::to_string(place++)) continue;
    for (const Column& column : table.columns) {
      rows.push_back(row_of(select, {{"attname", column.name},
                                     {"format_type", type_names.at(static_cast<std::size_t>(column.type))},
                                     {"attstorage", "p"}}));
    }
  }
  return rows;
}

}  // namespace
}  // namespace psql

std::optional<Result> answer_psql_query(Words words, const CommandRegistry& registry) {
  constexpr std::array<std::string_view, 4> empty_tables{"pg_policy", "pg_statistic_ext", "pg_publication",
                                                         "pg_constraint"};
  const psql::Select select = psql::split_select(words);
  if (select.rest.size() < 3 || select.rest[0] != "pg_catalog") return std::nullopt;
  const std::string_view table = select.rest[2];
  Result result;
  for (const Words item : select.items) result.columns.push_back({unquote(item.back())});
  if (psql::mentions(select.rest, "pg_inherits") || psql::mentions(empty_tables, table)) return result;
  if (table != "pg_class" && table != "pg_attribute") return std::nullopt;
  result.rows = table == "pg_class" ? psql::list_relations(select, registry) : psql::list_attributes(select, registry);
  result.affected = result.rows.size();
  return result;
}

}  // namespace cistern::admin
