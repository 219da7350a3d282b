#pragma once

#include "analysis/reach.hpp"

namespace cistern::analysis {

bool overlap(catalog::Events left, catalog::Events right);

// The columns that may end up with other values than the statement gave: generated, or set by a BEFORE trigger.
Columns overridden_columns(const catalog::Relation& relation, catalog::Events events, const Names& names);

}  // namespace cistern::analysis
