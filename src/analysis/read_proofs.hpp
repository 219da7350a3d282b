#pragma once

#include "analysis/reach.hpp"
#include "analysis/row_keys.hpp"

namespace cistern::analysis {

// Says which rows and columns the read needs of each table. Call once all that it reaches has been found. A table that
// is left out counts as a whole.
void prove_reads(const Reach& reach, const sql::Query& query, RowKeys& keys);

}  // namespace cistern::analysis
