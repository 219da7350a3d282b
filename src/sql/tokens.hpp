#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "sql/lexer.hpp"

namespace cistern::sql {

// Of brackets, and of the parser's own recursion.
inline constexpr std::size_t deepest_nesting = 256;

// A text as tokens with paired brackets. Any position may be asked about: past either end there is nothing.
class Tokens {
 public:
  // Bit n of `skipped_gates` leaves out the executable comments of the nth version that a server may or may not run.
  Tokens(std::string_view text, const Syntax& syntax, unsigned skipped_gates = 0);

  [[nodiscard]] bool readable() const { return readable_; }
  // In a long text, an item of a list is left out if it repeats an earlier one but for its constants. The tokens then
  // still name all that the text uses, but do not show all its values or their positions.
  [[nodiscard]] bool abridged() const { return abridged_; }
  [[nodiscard]] bool has_gates() const { return has_gates_; }
  [[nodiscard]] std::size_t doubtful_gates() const { return doubtful_gates_.size(); }
  [[nodiscard]] const Syntax& syntax() const { return syntax_; }
  [[nodiscard]] bool mysql() const { return syntax_.engine == Engine::mysql; }
  [[nodiscard]] std::size_t size() const { return tokens_.size(); }
  [[nodiscard]] bool has(TokenKind wanted) const { return ((kinds_ >> static_cast<unsigned>(wanted)) & 1U) != 0; }

  [[nodiscard]] TokenKind kind(std::size_t at) const { return at < tokens_.size() ? tokens_[at].kind : TokenKind::end; }
  [[nodiscard]] std::string_view text(std::size_t at) const { return text(at, at + 1); }
  [[nodiscard]] std::string_view text(std::size_t begin, std::size_t end) const;
  // A word or variable in lower case, or a symbol. Empty for any other token.
  [[nodiscard]] std::string_view word(std::size_t at) const;
  [[nodiscard]] bool is(std::size_t at, std::string_view wanted) const { return word(at) == wanted; }
  [[nodiscard]] bool is_any(std::size_t at, std::initializer_list<std::string_view> choices) const;
  // Which literal or parameter this is, counting from zero.
  [[nodiscard]] std::uint32_t ordinal(std::size_t at) const { return tokens_[at].link; }

  [[nodiscard]] bool is_name(std::size_t at) const;
  // As the catalog would spell it.
  [[nodiscard]] std::string name(std::size_t at) const;
  // The position after this token, or after the whole bracket that it opens.
  [[nodiscard]] std::size_t after(std::size_t at) const;

 private:
  struct Token {
    TokenKind kind;
    std::uint32_t offset;
    std::uint32_t size;
    std::uint32_t link;  // An opening bracket's partner, an ordinal, or where `folded_` has a word.
  };

  bool skips_gate(std::string_view gate, unsigned skipped_gates);
  // Each returns false if the text is unreadable.
  bool add(const Lexeme& lexeme);
  bool pair_bracket(char symbol);
  bool abridge_list(Lexer& lexer);

  std::string_view text_;
  std::string folded_;
  Syntax syntax_;
  std::vector<Token> tokens_;
  std::vector<std::uint32_t> open_brackets_;
  std::vector<std::string_view> doubtful_gates_;
  std::uint32_t literals_ = 0;
  std::uint32_t parameters_ = 0;
  std::uint32_t kinds_ = 0;
  bool has_gates_ = false;
  bool abridged_ = false;
  bool readable_ = false;
};

}  // namespace cistern::sql
