// What a statement leaves for MySQL's FOUND_ROWS().
#pragma once

#include "analysis/plan.hpp"
#include "sql/tree.hpp"

namespace cistern::analysis {

// For each statement of the client's text, before its parts.
void note_found_rows(const sql::Statement& statement, bool is_alone, Effects& effects);
// For a part of the text that may set the count. A read's own result has the last word.
inline void doubt_found_rows(Effects& effects) {
  if (effects.found_rows != FoundRows::shown) effects.found_rows = FoundRows::unknown;
}
// For a read that is the whole text.
void note_shown_rows(const sql::Query& query, Plan& plan);

// The rows that this execution's LIMIT passes over. They count as found.
std::uint64_t skipped_rows(const Plan& plan, const Values& values);

}  // namespace cistern::analysis
