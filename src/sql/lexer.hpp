// Splits text exactly where the server does, or gives up. The common tokens are inline, since every hit pays for them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "sql/scan.hpp"

namespace cistern::sql {

enum class TokenKind : std::uint8_t {
  end,
  invalid,  // The text cannot be split safely.
  word,
  member,     // A word after a dot, which is never a keyword. Only `Tokens` tells it from a word.
  quoted,     // An identifier.
  ambiguous,  // Double-quoted, while MySQL's ANSI_QUOTES is not known.
  string,
  number,
  parameter,
  variable,  // MySQL's @name and @@name.
  symbol,
  hint,
  gate,  // The start of MySQL's executable comment, with its version.
  gate_end,
};

struct Lexeme {
  TokenKind kind = TokenKind::end;
  std::size_t begin = 0;
  std::size_t end = 0;
};

namespace chars {

enum Class : std::uint8_t { space = 1, letter = 2, digit = 4, dollar = 8, wide = 16, single = 32, operation = 64 };

inline constexpr std::array<std::uint8_t, 256> classes = [] {
  std::array<std::uint8_t, 256> table{};
  const auto mark = [&table](std::string_view members, Class value) {
    for (const char c : members) table.at(static_cast<unsigned char>(c)) = value;
  };
  mark(" \t\n\r\f", space);
  mark("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_", letter);
  mark("0123456789", digit);
  mark("$", dollar);
  mark("(),;", single);
  mark("+-*/<>=~!@#%^&|`?", operation);
  for (std::size_t byte = 0x80; byte < table.size(); ++byte) table.at(byte) = wide;
  return table;
}();

inline bool is(char c, unsigned mask) { return (classes[static_cast<unsigned char>(c)] & mask) != 0; }
inline char lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

inline constexpr unsigned name_part = letter | digit | dollar | wide;

}  // namespace chars

bool is_ascii(std::string_view text);
// Whether the server reads it alike under every setting.
bool is_plain_text(std::string_view text);

class Lexer {
 public:
  Lexer(std::string_view text, const Syntax& syntax)
      : text_(text),
        syntax_(syntax),
        name_part_(syntax.encoding == Encoding::utf8 ? chars::name_part : chars::name_part & ~unsigned{chars::wide}),
        refused_(text.size() >= UINT32_MAX || (syntax.encoding == Encoding::unsafe && !is_ascii(text))) {}

  // Do not call again after `end` or `invalid`.
  [[gnu::always_inline]] Lexeme next() {
    if (refused_ || gate_end_ != none) [[unlikely]] {
      return next_rare();
    }
    const std::size_t begin = skip(at_, chars::space);
    const char first = peek(begin);
    if (chars::is(first, chars::letter)) {
      const std::size_t end = skip(begin + 1, name_part_);
      if (end - begin > 1 || (peek(end) != '\'' && peek(end) != '&')) return take(TokenKind::word, begin, end);
    } else if (chars::is(first, chars::single) || (first == '=' && !chars::is(peek(begin + 1), chars::operation))) {
      return take(TokenKind::symbol, begin, begin + 1);
    } else if (chars::is(first, chars::digit) && begin != member_at_) {
      const std::size_t end = skip(begin + 1, chars::digit);
      if (peek(end) != '.' && !chars::is(peek(end), chars::name_part)) return take(TokenKind::number, begin, end);
    } else if (first == '.' && chars::is(peek(begin + 1), chars::letter)) {
      if (mysql()) member_at_ = begin + 1;
      return take(TokenKind::symbol, begin, begin + 1);
    }
    at_ = begin;
    return next_rare();
  }

 private:
  static constexpr std::size_t none = std::string_view::npos;

  [[nodiscard]] char peek(std::size_t at) const { return at < text_.size() ? text_[at] : '\0'; }
  [[nodiscard]] bool mysql() const { return syntax_.engine == Engine::mysql; }

  [[nodiscard]] std::size_t skip(std::size_t at, unsigned mask) const {
    while (at < text_.size() && chars::is(text_[at], mask)) ++at;
    return at;
  }

  Lexeme take(TokenKind kind, std::size_t begin, std::size_t end) {
    if (end == none) return {TokenKind::invalid, begin, text_.size()};
    at_ = end;
    return {kind, begin, end};
  }

  Lexeme next_rare();
  Lexeme token(std::size_t at);
  Lexeme word(std::size_t at);
  Lexeme number(std::size_t at);
  Lexeme quoted_name(std::size_t at);
  Lexeme marked_comment(std::size_t at);
  Lexeme postgres_token(std::size_t at);
  Lexeme postgres_dollar(std::size_t at);
  Lexeme postgres_operator(std::size_t at);
  Lexeme mysql_token(std::size_t at);
  Lexeme mysql_double_quoted(std::size_t at);
  Lexeme mysql_variable(std::size_t at);

  // Each of these returns the offset just past the thing, or `none` if it has no end.
  [[nodiscard]] std::size_t past_gap(std::size_t at) const;
  [[nodiscard]] std::size_t past_line(std::size_t at) const;
  [[nodiscard]] std::size_t past_comment(std::size_t at) const;
  [[nodiscard]] std::size_t past_quotes(std::size_t at, bool escapes) const;
  [[nodiscard]] std::size_t past_string(std::size_t at, bool escapes) const;

  [[nodiscard]] bool starts_line_comment(std::size_t at) const;
  [[nodiscard]] bool starts_marked_comment(std::size_t at) const;

  std::string_view text_;
  Syntax syntax_;
  unsigned name_part_;
  bool refused_;
  std::size_t at_ = 0;
  std::size_t gate_end_ = none;   // Where the open executable comment ends.
  std::size_t member_at_ = none;  // MySQL reads digits here as a name, since `name.` came just before.
};

}  // namespace cistern::sql
