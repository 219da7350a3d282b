// An inner join drops a row whose partner is missing, and the result does not show that. So it depends on every insert
// into the joined table, unless a count sent before it shows that it has dropped no row. The count cannot go out of
// date unseen, since the entry depends on the counted rows from before the count.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "analysis/plan.hpp"

namespace cistern::analysis {

// For a plan whose row keys have a `count`. Absent if the values are not known.
std::optional<std::string> row_count_query(const Plan& plan, const Values& values);
// If the query failed or reached its limit, a number that no result has.
std::uint64_t read_row_count(std::span<const std::string> row);

}  // namespace cistern::analysis
