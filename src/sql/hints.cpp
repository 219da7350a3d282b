#include "sql/hints.hpp"

#include <algorithm>
#include <charconv>

#include "sql/lexer.hpp"

namespace cistern::sql {
namespace {

constexpr std::string_view key = "cache_ttl";
constexpr auto npos = std::string_view::npos;

std::optional<std::chrono::milliseconds> read_comment(std::string_view comment) {
  const std::size_t at = comment.find(key);
  if (at == npos || at == 0 || chars::is(comment[at - 1], chars::name_part)) return std::nullopt;
  const std::size_t digits = std::min(comment.size(), comment.find_first_not_of(" =", at + key.size()));
  std::uint32_t count = 0;
  if (std::from_chars(comment.begin() + digits, comment.end(), count).ec != std::errc()) return std::nullopt;
  return std::chrono::milliseconds(count);
}

}  // namespace

std::optional<std::chrono::milliseconds> hinted_ttl(std::string_view text, const Syntax& syntax) {
  if (text.find("/*") == npos || text.find(key) == npos) return std::nullopt;
  Lexer lexer(text, syntax);
  for (Lexeme previous;;) {
    const Lexeme next = lexer.next();
    if (next.kind == TokenKind::invalid) return std::nullopt;
    const std::size_t end = next.kind == TokenKind::hint ? next.end : next.begin;
    const auto ttl = read_comment(text.substr(previous.end, end - previous.end));
    if (ttl || next.kind == TokenKind::end) return ttl;
    previous = next;
  }
}

}  // namespace cistern::sql
