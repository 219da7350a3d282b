#pragma once

#include "analysis/reach.hpp"

namespace cistern::analysis {

// The columns that a SELECT compares with values, in tables where it so compares no indexed column. Only advice rests
// on this, so it may guess.
std::vector<Filter> unindexed_filters(const sql::Query& query, const Reach& reach);

}  // namespace cistern::analysis
