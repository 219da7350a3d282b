#pragma once

#include "sql/plan.hpp"
#include "sql/tokens.hpp"

namespace cistern::sql {

// Fills in `digest` and `digest_text`. Statements that differ only in values, spacing or letter case share a digest.
void set_digest(const Tokens& tokens, Plan& plan);

}  // namespace cistern::sql
