#pragma once

#include <optional>

#include "analysis/conditions.hpp"
#include "analysis/names.hpp"

namespace cistern::analysis {

// For an output of PostgreSQL's INSERT ... SELECT: where the statement has every value but NULL that it can take. It
// follows a column through subqueries to a parameter, or to a member that json_to_record takes from one, which is how
// PostgREST writes.
std::optional<Operand> given_value(const sql::Expression& output, const sql::Select& select, const Names& names);

}  // namespace cistern::analysis
