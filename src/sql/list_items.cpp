#include "sql/list_items.hpp"

#include <algorithm>

namespace cistern::sql {
namespace {

constexpr std::size_t longest_item = 8192;

bool spells(std::string_view token, std::string_view word) { return std::ranges::equal(token, word, {}, chars::lower); }

bool is_constant_word(std::string_view token) {
  return spells(token, "null") || spells(token, "default") || spells(token, "true") || spells(token, "false");
}

// Whether an item may have this token outside brackets.
bool may_stand_outside(std::string_view token, std::string_view shape) {
  return token == "::" || shape.ends_with(":: ") || (shape.empty() && (token == "(" || spells(token, "row"))) ||
         (token == "(" && spells(shape, "row "));
}

}  // namespace

std::optional<ListItem> read_list_item(Lexer& lexer, std::string_view text, std::string& shape) {
  shape.clear();
  ListItem item;
  for (std::size_t depth = 0; ++item.tokens < longest_item;) {
    const Lexeme lexeme = lexer.next();
    const std::string_view token(text.data() + lexeme.begin, lexeme.end - lexeme.begin);
    switch (lexeme.kind) {
      case TokenKind::number:
      case TokenKind::string: ++item.literals; continue;
      case TokenKind::parameter: ++item.parameters; continue;
      case TokenKind::symbol:
        if (token.front() == ',' && depth == 0) return item;
        if (token.front() == ',' || (token == "-" && item.tokens == 1)) continue;
        break;
      case TokenKind::word:
        if (!shape.ends_with(". ") && is_constant_word(token)) continue;
        break;
      case TokenKind::quoted:
      case TokenKind::variable: break;
      default: return std::nullopt;
    }
    if (depth == 0 && !may_stand_outside(token, shape)) return std::nullopt;
    if (token.front() == '(') ++depth;
    if (token.front() == ')' && depth-- == 0) return std::nullopt;
    for (const char c : token) shape.push_back(c);
    shape.push_back(' ');
  }
  return std::nullopt;
}

}  // namespace cistern::sql
