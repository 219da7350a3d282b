// What a statement evicts and why it cannot evict less, in words for a DBA.
#pragma once

#include <string>

#include "analysis/plan.hpp"

namespace cistern::analysis {

// Both are empty for a statement that evicts nothing. Neither holds a literal.
struct Evictions {
  std::string what;
  std::string why_no_finer;  // Empty if it names its rows by every key.
};

// `schema` is the one that the plan was made from, or null. Without `values`, each is taken to be a valid key.
Evictions describe_evictions(const Plan& plan, const catalog::Schema* schema, const Values* values = nullptr);

// The tags of a write to all rows of the tables that a read uses.
std::vector<invalidation::Tag> whole_table_tags(const Plan& plan, const catalog::Schema& schema);

}  // namespace cistern::analysis
