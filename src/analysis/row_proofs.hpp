#pragma once

#include <memory>

#include "analysis/reach.hpp"
#include "analysis/row_keys.hpp"

namespace cistern::analysis {

// For a text that is one statement, whose literals are those of `sql::scan`.
void list_plain_constants(const ConstantUses& uses, RowKeys& keys);

// Adds the writes, and the reads that `prove_reads` left out. Call once the whole text has been followed.
std::shared_ptr<const RowKeys> finish_row_keys(const Reach& reach, RowKeys keys);

}  // namespace cistern::analysis
