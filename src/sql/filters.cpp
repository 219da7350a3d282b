#include "sql/filters.hpp"

#include "catalog/names.hpp"
#include "sql/findings.hpp"

namespace cistern::sql {
namespace {

constexpr std::size_t most_tokens = 4096;
constexpr std::size_t most_sources = 16;

bool compares_with_value(const Tokens& tokens, std::size_t at) {
  if (tokens.is_any(at, {"in", "between"})) return true;
  return tokens.is_any(at, {"=", "<", ">", "<=", ">="}) && (!tokens.is_plain_name(at + 1) || tokens.is(at + 2, "("));
}

std::string index_statement(const Filter& filter, Engine engine) {
  const auto name = [&](const std::string& text) {
    return catalog::enclosed(text, engine == Engine::postgres ? '"' : '`');
  };
  const std::string target = name(filter.table.schema) + '.' + name(filter.table.name);
  const std::string column = " (" + name(filter.column) + ')';
  return engine == Engine::postgres ? "CREATE INDEX CONCURRENTLY ON " + target + column
                                    : "ALTER TABLE " + target + " ADD INDEX" + column;
}

void add_filter(const Tokens& tokens, Range where, const Source& source, const catalog::Relation& relation,
                const Names& names, std::vector<Filter>& out) {
  const std::string& label = source.alias.empty() ? source.name.name : source.alias;
  const catalog::Column* found = nullptr;
  for (std::size_t at = where.begin; at < where.end; ++at) {
    if (!tokens.is_name(at) || !compares_with_value(tokens, at + 1)) continue;
    if (tokens.is(at - 1, ".") && tokens.name(at - 2) != label) continue;
    const catalog::Column* column = names.column(relation, tokens.name(at));
    if (column != nullptr && column->indexed) return;
    if (found == nullptr) found = column;
  }
  if (found != nullptr) out.push_back({relation.name, found->name});
}

}  // namespace

std::vector<Filter> unindexed_filters(const Statement& statement, const Names& names) {
  const Tokens& tokens = statement.tokens;
  const Range where = statement.range.from(tokens.find(statement.range, {"where"}));
  if (where.empty() || statement.range.end > most_tokens) return {};
  const Usage usage = find_usage(tokens, statement.range);
  if (usage.sources.size() > most_sources) return {};
  std::vector<Filter> filters;
  for (const Source& source : usage.sources) {
    for (const catalog::Relation* relation : names.relations(source.name, statement.scope.path)) {
      if (is_cacheable(*relation)) add_filter(tokens, where, source, *relation, names, filters);
    }
  }
  for (Filter& filter : filters) filter.create_index = index_statement(filter, tokens.syntax().engine);
  return filters;
}

}  // namespace cistern::sql
