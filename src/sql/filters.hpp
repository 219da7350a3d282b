#pragma once

#include "sql/statements.hpp"

namespace cistern::sql {

// The columns that a SELECT compares with values, in tables where it so compares no indexed column. Only advice rests
// on this, so it may guess.
std::vector<Filter> unindexed_filters(const Statement& statement, const Names& names);

}  // namespace cistern::sql
