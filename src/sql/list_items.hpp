#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "sql/lexer.hpp"

namespace cistern::sql {

struct ListItem {
  std::size_t tokens = 0;  // With the comma that ends it.
  std::uint32_t literals = 0;
  std::uint32_t parameters = 0;
};

// Reads a constant, or a row in brackets, and the comma after it. Such an item means the same anywhere in its list.
// `shape` gets its tokens other than constants, signs and commas. Absent if anything else comes next.
std::optional<ListItem> read_list_item(Lexer& lexer, std::string_view text, std::string& shape);

}  // namespace cistern::sql
