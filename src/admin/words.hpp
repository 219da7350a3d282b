// The console's SQL as tokens. It is SQLite's, with the few spellings that PostgreSQL's drivers add.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "admin/values.hpp"

namespace cistern::admin {

// Views into one text, without spacing and comments.
using Words = std::span<const std::string_view>;

std::vector<std::string_view> split_words(std::string_view text);
// Without empty statements.
std::vector<std::string_view> split_statements(std::string_view text);

// From the start of the first word to the end of the last.
std::string_view source_of(Words words);
bool is_word(std::string_view word, std::string_view keyword);
bool is_parameter(std::string_view word);
// The value of a string or a quoted name. Any other word is its own value.
std::string unquote(std::string_view word);
std::string string_literal(std::string_view value);

// In `syntax`, an upper-case word stands for itself, a lower-case one for an argument, and one that ends in "..." for
// all that is left. Brackets mark what may be left out. Gives one value for each argument, empty where it is absent.
std::optional<std::vector<std::string>> match_syntax(std::string_view syntax, Words words,
                                                     std::span<const Cell> parameters);

}  // namespace cistern::admin
