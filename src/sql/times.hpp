#pragma once

#include "sql/names.hpp"

namespace cistern::sql {

// MySQL gives a TIME value today's date wherever it needs one. This finds a TIME column of the sources in one
// expression with a date column, or with a function or a type that takes a date.
bool may_date_a_time(const Tokens& tokens, Range range, const Relations& sources);

}  // namespace cistern::sql
