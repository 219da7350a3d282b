#include "analysis/filters.hpp"

#include "analysis/queries.hpp"
#include "catalog/names.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

constexpr std::size_t most_sources = 16;
constexpr std::size_t most_filters = 256;

void find_compared(const sql::Expression& condition, std::vector<const sql::Name*>& out) {
  using Kind = sql::Expression::Kind;
  if (condition.kind != Kind::operation || out.size() >= most_filters) return;
  const sql::Expressions& sides = condition.operands;
  if (sql::one_of(condition.name.name, {"and", "or"})) {
    for (const sql::Expression& side : sides) find_compared(side, out);
  } else if (sql::one_of(condition.name.name, {"=", "<", ">", "<=", ">=", "in", "between"}) && sides.size() > 1 &&
             sides[0].kind == Kind::column && sides[1].kind != Kind::column) {
    out.push_back(&sides[0].name);
  }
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

void add_filter(const std::vector<const sql::Name*>& compared, const sql::Source& source,
                const catalog::Relation& relation, const Names& names, std::vector<Filter>& out) {
  const catalog::Column* found = nullptr;
  for (const sql::Name* name : compared) {
    if (!name->qualifier.empty() && name->qualifier != source.label()) continue;
    const catalog::Column* column = names.column(relation, name->name);
    if (column != nullptr && column->indexed) return;
    if (found == nullptr) found = column;
  }
  if (found != nullptr) out.push_back({relation.name, found->name});
}

}  // namespace

std::vector<Filter> unindexed_filters(const sql::Query& query, const Reach& reach) {
  const auto* const select = std::get_if<sql::Select>(&query.body);
  if (select == nullptr || !select->where) return {};
  const std::vector<const sql::Source*> sources = tables_in(select->from);
  if (sources.size() > most_sources) return {};
  std::vector<const sql::Name*> compared;
  find_compared(*select->where, compared);
  std::vector<Filter> filters;
  for (const sql::Source* source : sources) {
    for (const catalog::Relation* relation : reach.names.relations(source->name, reach.context.search_path)) {
      if (is_cacheable(*relation)) add_filter(compared, *source, *relation, reach.names, filters);
    }
  }
  for (Filter& filter : filters) filter.create_index = index_statement(filter, reach.context.syntax.engine);
  return filters;
}

}  // namespace cistern::analysis
