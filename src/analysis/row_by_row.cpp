#include "analysis/row_by_row.hpp"

#include "analysis/builtins.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

bool is_scalar(const sql::Expression& value, const Reach& reach, const SearchPath& path) {
  using Kind = sql::Expression::Kind;
  const auto is_users = [&](const catalog::Routine* routine) { return routine->name.schema != "pg_catalog"; };
  // A subquery may hold an aggregate of the outer query.
  if (value.kind == Kind::subquery || value.kind == Kind::field) return false;
  if (value.kind == Kind::call && (!value.name.qualifier.empty() || !is_scalar_function(sql::folded(value.name.name)) ||
                                   std::ranges::any_of(reach.names.routines(value.name, path), is_users)))
    return false;
  if (value.kind == Kind::operation && reach.findings.runs_operator_routine) return false;
  if (value.kind == Kind::column && !value.name.qualifier.empty() && reach.findings.calls_by_column_name) return false;
  return std::ranges::all_of(value.operands, [&](const sql::Expression& each) { return is_scalar(each, reach, path); });
}

}  // namespace

bool works_row_by_row(const sql::Select& select, const sql::Query& query, const Reach& reach, const SearchPath& path) {
  const auto is_plain = [&](const sql::Expression& value) { return is_scalar(value, reach, path); };
  return select.grouping.empty() && std::ranges::all_of(select.outputs, is_plain, &sql::Output::value) &&
         std::ranges::all_of(query.order, is_plain);
}

}  // namespace cistern::analysis
