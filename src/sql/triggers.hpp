#pragma once

#include "sql/names.hpp"
#include "sql/usage.hpp"

namespace cistern::sql {

bool overlap(catalog::Events left, catalog::Events right);

// MySQL does not say under which SQL mode a trigger's body is read.
inline constexpr Syntax mysql_trigger_syntax{
    .engine = Engine::mysql, .backslash_escapes = true, .double_quotes = DoubleQuotes::unknown};

// The columns that may end up with other values than the statement gave: generated, or set by a BEFORE trigger.
Columns overridden_columns(const catalog::Relation& relation, catalog::Events events, const Names& names);

}  // namespace cistern::sql
