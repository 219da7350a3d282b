// What a statement leaves for MySQL's FOUND_ROWS().
#pragma once

#include "sql/plan.hpp"
#include "sql/tokens.hpp"

namespace cistern::sql {

// Needs `plan.is_read`.
void note_found_rows(const Tokens& tokens, Plan& plan);

// The rows that this execution's LIMIT passes over. They count as found.
std::uint64_t skipped_rows(const Plan& plan, const Values& values);

}  // namespace cistern::sql
