#pragma once

#include "analysis/reach.hpp"

namespace cistern::analysis {

// Whether each joined row gives one output row, computed from that row alone: there is no grouping, aggregate, window
// or function that returns a set. Plain DISTINCT may still merge the outputs.
bool works_row_by_row(const sql::Select& select, const sql::Query& query, const Reach& reach, const SearchPath& path);

}  // namespace cistern::analysis
