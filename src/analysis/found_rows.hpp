// What a statement leaves for MySQL's FOUND_ROWS().
#pragma once

#include "analysis/plan.hpp"
#include "sql/tree.hpp"

namespace cistern::analysis {

// For each query that the client's text holds outside others.
void note_found_rows(const sql::Query& query, Plan& plan);

// The rows that this execution's LIMIT passes over. They count as found.
std::uint64_t skipped_rows(const Plan& plan, const Values& values);

}  // namespace cistern::analysis
