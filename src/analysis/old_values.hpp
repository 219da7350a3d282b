// An update or a delete by one key does not say which values its row has in the table's other keys, so it evicts every
// read that is pinned to one of those. A read sent before it can tell. The answer holds for as long as nobody else
// changes those columns of that row, and such a change marks one of the answer's *premises*.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/plan.hpp"
#include "analysis/row_keys.hpp"

namespace cistern::analysis {

// For the last of `keys.writes`, which is to `relation`. `kept` says whether the write leaves a column as it is.
std::optional<OldValuesPlan> plan_old_values(const catalog::Relation& relation, const RowKeys& keys,
                                             const std::function<bool(const catalog::Column&)>& kept);

struct OldValuesQuery {
  std::string text;
  std::vector<OldValuesPlan::Column> columns;
  std::vector<invalidation::Tag> premises;
};

// Absent if the key is not known, or no column is worth asking for.
std::optional<OldValuesQuery> old_values_query(const Plan& plan, const Values& values,
                                               const std::function<bool(std::span<const invalidation::Tag>)>& pays);
std::vector<invalidation::ListedColumn> read_old_values(const OldValuesQuery& query, const sql::Syntax& syntax,
                                                        std::span<const std::string> row);

}  // namespace cistern::analysis
