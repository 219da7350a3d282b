#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "sql/lexer.hpp"

namespace cistern::sql {

// Token positions, from `begin` up to but not including `end`.
struct Range {
  std::size_t begin = 0;
  std::size_t end = 0;

  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] Range from(std::size_t at) const { return {at, end}; }
};

struct QualifiedName {
  std::string schema;  // Empty if none was given.
  std::string name;    // Empty if there is no name here.
  Range range;
};

// A text as tokens with paired brackets. Any position may be asked about: past either end there is nothing.
class Tokens {
 public:
  // Bit n of `skipped_gates` leaves out the executable comments of the nth version that a server may or may not run.
  Tokens(std::string_view text, const Syntax& syntax, unsigned skipped_gates = 0);

  [[nodiscard]] bool readable() const { return readable_; }
  [[nodiscard]] bool has_gates() const { return has_gates_; }
  [[nodiscard]] std::size_t doubtful_gates() const { return doubtful_gates_.size(); }
  [[nodiscard]] const Syntax& syntax() const { return syntax_; }
  [[nodiscard]] bool mysql() const { return syntax_.engine == Engine::mysql; }
  [[nodiscard]] Range all() const { return {0, tokens_.size()}; }

  [[nodiscard]] TokenKind kind(std::size_t at) const { return at < tokens_.size() ? tokens_[at].kind : TokenKind::end; }
  [[nodiscard]] std::string_view text(std::size_t at) const { return text(Range{at, at + 1}); }
  [[nodiscard]] std::string_view text(Range range) const;
  // A word or variable in lower case, or a symbol. Empty for any other token.
  [[nodiscard]] std::string_view word(std::size_t at) const;
  [[nodiscard]] bool is(std::size_t at, std::string_view wanted) const { return word(at) == wanted; }
  [[nodiscard]] bool is_any(std::size_t at, std::initializer_list<std::string_view> choices) const;
  // Which literal or parameter this is, counting from zero.
  [[nodiscard]] std::uint32_t ordinal(std::size_t at) const { return tokens_[at].link; }

  [[nodiscard]] bool is_name(std::size_t at) const;
  // A name that is not a bare keyword.
  [[nodiscard]] bool is_plain_name(std::size_t at) const;
  // As the catalog would spell it.
  [[nodiscard]] std::string name(std::size_t at) const;
  [[nodiscard]] std::string folded_name(std::size_t at) const;
  [[nodiscard]] QualifiedName qualified_name(std::size_t at) const;

  // The position after this token, or after the whole bracket that it opens.
  [[nodiscard]] std::size_t after(std::size_t at) const;
  [[nodiscard]] Range inside(std::size_t open) const { return {open + 1, after(open) - 1}; }
  // The first position from `at` that holds none of these words.
  [[nodiscard]] std::size_t skip(std::size_t at, std::initializer_list<std::string_view> words) const;
  // The first of these words outside brackets, or the end of the range.
  [[nodiscard]] std::size_t find(Range range, std::initializer_list<std::string_view> words) const;
  [[nodiscard]] bool has(Range range, std::initializer_list<std::string_view> words) const {
    return find(range, words) < range.end;
  }
  [[nodiscard]] std::vector<Range> split(Range range, std::string_view separator) const;

 private:
  struct Token {
    TokenKind kind;
    std::uint32_t offset;
    std::uint32_t size;
    std::uint32_t link;  // An opening bracket's partner, or an ordinal.
  };

  bool skips_gate(std::string_view gate, unsigned skipped_gates);
  void add(const Lexeme& lexeme);
  bool pair_brackets();

  std::string_view text_;
  std::string folded_;
  Syntax syntax_;
  std::vector<Token> tokens_;
  std::vector<std::string_view> doubtful_gates_;
  std::uint32_t literals_ = 0;
  std::uint32_t parameters_ = 0;
  bool has_gates_ = false;
  bool readable_ = false;
};

}  // namespace cistern::sql
