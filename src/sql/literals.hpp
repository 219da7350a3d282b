#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sql/scan.hpp"

namespace cistern::sql {

bool is_number(std::string_view literal);

// The value of a string literal as it stands in the text. Absent for bit strings, and for escapes of wide characters.
std::optional<std::string> string_value(std::string_view literal, const Syntax& syntax);

// Whether PostgreSQL could read this value, or a field of it, as a time that depends on the clock, such as 'today'.
bool value_reads_clock(std::string_view value);
bool literal_reads_clock(std::string_view literal, const Syntax& syntax);

}  // namespace cistern::sql
