// The parser's place in the tokens. Where the grammar does not go on, it throws `Unparsed`.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>

#include "sql/tokens.hpp"
#include "sql/tree.hpp"

namespace cistern::sql {

struct Unparsed {};

class Cursor {
 public:
  using Words = std::initializer_list<std::string_view>;

  // Counts levels of the tree while it lives, so that neither the parser nor the analysis can overflow the stack.
  class Nesting {
   public:
    explicit Nesting(Cursor& cursor) : cursor_(cursor), outer_(cursor.depth_) { deepen(); }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { cursor_.depth_ = outer_; }

    void deepen() { require(++cursor_.depth_ <= deepest_nesting); }

   private:
    Cursor& cursor_;
    std::size_t outer_;
  };

  explicit Cursor(const Tokens& tokens) : tokens_(&tokens), end_(tokens.size()) {}

  static void require(bool holds) {
    if (!holds) throw Unparsed{};
  }

  [[nodiscard]] const Tokens& tokens() const { return *tokens_; }
  [[nodiscard]] bool mysql() const { return tokens_->mysql(); }
  [[nodiscard]] std::size_t position(std::size_t ahead = 0) const;
  [[nodiscard]] bool at_end() const { return at_ >= end_; }
  [[nodiscard]] bool ends_statement() const { return at_end() || is(";"); }

  [[nodiscard]] TokenKind kind(std::size_t ahead = 0) const { return tokens_->kind(position(ahead)); }
  [[nodiscard]] std::string_view word(std::size_t ahead = 0) const { return tokens_->word(position(ahead)); }
  [[nodiscard]] bool is(std::string_view wanted, std::size_t ahead = 0) const { return word(ahead) == wanted; }
  [[nodiscard]] bool is_any(Words choices, std::size_t ahead = 0) const {
    return tokens_->is_any(position(ahead), choices);
  }
  [[nodiscard]] bool is_name(std::size_t ahead = 0) const { return tokens_->is_name(position(ahead)); }
  // A name that is not a reserved word.
  [[nodiscard]] bool is_identifier(std::size_t ahead = 0) const;
  [[nodiscard]] bool is_string(std::size_t ahead = 0) const {
    return kind(ahead) == TokenKind::string || kind(ahead) == TokenKind::ambiguous;
  }

  // Returns the token's text.
  std::string_view advance();
  // Passes one token, or the whole bracket that it opens.
  void skip();
  bool accept(std::string_view wanted);
  bool accept_any(Words choices);
  // All of them in this order, or none.
  bool accept_all(Words sequence);
  void skip_any(Words choices);
  void expect(std::string_view wanted) { require(accept(wanted)); }
  void expect_any(Words choices) { require(accept_any(choices)); }
  void expect_end() const { require(at_end()); }
  void skip_brackets();

  std::string take_identifier();
  // Any word will do.
  std::string take_label();
  Name take_name();
  // In brackets.
  std::vector<std::string> take_identifiers();
  std::string_view take_string();

  // Takes the tokens before the first of these words outside brackets, or before the end of the statement.
  Cursor take_until(Words stops);
  // Takes a bracket, and gives its inside.
  Cursor take_brackets();
  // From here on, the tokens between these positions are passed over.
  void leave_out(std::size_t begin, std::size_t end);
  [[nodiscard]] std::string_view rest() const { return tokens_->text(at_, end_); }

 private:
  void move_to(std::size_t at) { at_ = at == gap_begin_ ? gap_end_ : at; }

  const Tokens* tokens_;
  std::size_t at_ = 0;
  std::size_t end_;
  std::size_t gap_begin_ = SIZE_MAX;
  std::size_t gap_end_ = SIZE_MAX;
  std::size_t depth_ = 0;
};

}  // namespace cistern::sql
