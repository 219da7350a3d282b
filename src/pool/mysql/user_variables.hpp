// A user variable is carried as an expression that gives its value again, with its type and collation.
#pragma once

#include <optional>
#include <span>
#include <string>

namespace cistern::pool::mysql {

inline constexpr std::size_t columns_of_variable = 4;

// The items of a select list that show it. `name` starts with its sign.
std::string variable_columns(const std::string& name);
// Takes their values and definitions. Absent if the value is too large to carry.
std::optional<std::string> read_variable(std::span<const std::string> values, std::span<const std::string> columns);

}  // namespace cistern::pool::mysql
