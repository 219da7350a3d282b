// Follows each column of a read through its subqueries, common tables, views and policies.
#pragma once

#include <deque>
#include <optional>

#include "analysis/query_block.hpp"
#include "analysis/reach.hpp"

namespace cistern::analysis {

struct ReadGraph {
  std::deque<Field> fields;
  std::deque<Occurrence> occurrences;
  // Set if each row of the result comes from one row of each table, and the result's columns are all known.
  std::optional<TopJoin> top;
  Fields result;
};

// Null if the query is too large, or has a part that is not understood.
std::unique_ptr<ReadGraph> graph_of(const sql::Query& query, const Reach& reach);

}  // namespace cistern::analysis
