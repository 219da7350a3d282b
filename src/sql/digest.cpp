#include "sql/digest.hpp"

#include "protocol/hash.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

constexpr std::size_t longest_text = 4096;

bool is_value(const Tokens& tokens, std::size_t at) {
  const TokenKind kind = tokens.kind(at);
  const bool quoted_variable = kind == TokenKind::variable && !chars::is(tokens.text(at).back(), chars::name_part);
  return kind == TokenKind::string || kind == TokenKind::number || kind == TokenKind::parameter ||
         kind == TokenKind::ambiguous || quoted_variable;
}

bool is_flat_list(const Tokens& tokens, Range list) {
  for (std::size_t at = list.begin; at < list.end; ++at) {
    const bool plain = is_value(tokens, at) || tokens.is(at - 1, "::") ||
                       tokens.is_any(at, {",", "-", "+", "::", "null", "default", "true", "false"});
    if (!plain) return false;
  }
  return !list.empty();
}

// The end of the run of values that opens at `at`, or `at` if none does.
std::size_t past_list(const Tokens& tokens, std::size_t at) {
  if (!tokens.readable() || !tokens.is_any(at, {"(", "["})) return at;
  if (tokens.is_any(at - 1, {"values", "value"})) {
    std::size_t end = tokens.after(at);
    while (tokens.is(end, ",") && tokens.is(end + 1, "(")) end = tokens.after(end + 1);
    return end;
  }
  if (!tokens.is_any(at - 1, {"in", "array"})) return at;
  const Range list = tokens.inside(at);
  for (std::size_t item = list.begin; item < list.end; item = tokens.after(item)) {
    if (!is_flat_list(tokens, tokens.is(item, "(") ? tokens.inside(item) : Range{item, item + 1})) return at;
  }
  return list.end + 1;
}

bool wants_space(const Tokens& tokens, std::size_t at) {
  if (at == 0 || tokens.is_any(at, {",", ")", "]", "[", ".", ";", "::"})) return false;
  if (tokens.is_any(at - 1, {"(", "[", ".", "::"})) return false;
  return !tokens.is(at, "(") || !tokens.is_plain_name(at - 1) || tokens.is(at - 2, "into");
}

}  // namespace

void set_digest(const Tokens& tokens, Plan& plan) {
  Range range = tokens.all();
  while (!range.empty() && tokens.is(range.end - 1, ";")) --range.end;
  std::string text;
  for (std::size_t at = 0; at < range.end;) {
    if (wants_space(tokens, at)) text += ' ';
    if (const std::size_t end = past_list(tokens, at); end != at) {
      text += tokens.is(at, "(") ? "(...)" : "[...]";
      at = end;
    } else {
      text += is_value(tokens, at) ? "?" : tokens.text(at);
      ++at;
    }
  }
  if (!tokens.readable()) text += text.empty() ? "..." : " ...";
  plan.digest = protocol::hash(folded(text));
  std::size_t size = std::min(text.size(), longest_text);
  while (size > 0 && size < text.size() && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80U) --size;
  plan.digest_text = text.substr(0, size);
}

}  // namespace cistern::sql
