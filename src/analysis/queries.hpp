#pragma once

#include "analysis/scope.hpp"

namespace cistern::analysis {

// A read or a write. Gives the columns of its result.
Row analyse_query(const sql::Query& query, const Scope& outer);

// The tables that stand in FROM under their own labels, through joins.
std::vector<const sql::Source*> tables_in(std::span<const sql::Source> sources);

catalog::Events events_of(const sql::Write& write);

}  // namespace cistern::analysis
