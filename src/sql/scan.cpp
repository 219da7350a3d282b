// A key is itself a statement that the server would answer in the same way, which is why equal keys are safe.
#include "sql/scan.hpp"

#include <algorithm>
#include <cstring>

#include "sql/lexer.hpp"

namespace cistern::sql {
namespace {

// Bytes that no token starts with.
constexpr char unreadable_mark = '\0';
constexpr char string_mark = '\1';
constexpr char number_mark = '\2';

// Appends pieces of one text to a string that was sized once.
class Writer {
 public:
  Writer(std::string& out, std::string_view text) : out_(out), text_(text) {
    out.resize((2 * text.size()) + block);
    at_ = out.data();
  }

  void put(char c) { *at_++ = c; }

  void copy(std::size_t begin, std::size_t end) {
    // A copy of fixed size is two instructions, where one of any size is a call.
    if (end - begin <= block && begin + block <= text_.size()) {
      std::memcpy(at_, text_.data() + begin, block);
    } else {
      std::copy(text_.begin() + begin, text_.begin() + end, at_);
    }
    at_ += end - begin;
  }

  void finish() { out_.resize(static_cast<std::size_t>(at_ - out_.data())); }

 private:
  static constexpr std::size_t block = 16;

  std::string& out_;
  std::string_view text_;
  char* at_;
};

// PostgreSQL's replies never depend on the space between two tokens.
struct PostgresSpacing {
  explicit PostgresSpacing(std::string_view /*text*/) {}
  static bool keeps_gap(const Lexeme& /*previous*/, const Lexeme& /*next*/) { return false; }
};

// MySQL labels a column with its source text, and reads some tokens differently when they touch.
class MysqlSpacing {
 public:
  explicit MysqlSpacing(std::string_view text) : text_(text) {}

  bool keeps_gap(const Lexeme& previous, const Lexeme& next) {
    const char before = symbol(previous);
    const char after = symbol(next);
    const bool in_label = follow_labels(previous, next, before == '.');
    if (after == '(') ++depth_;
    if (after == ')' && --depth_ < list_depth_ && place_ != Place::gated) place_ = Place::outside;
    return in_label || before == '.' || after == '.' || before == '-' ||
           (after == '(' && previous.kind == TokenKind::word) || (is_operator(before) && is_operator(after)) ||
           (previous.kind == TokenKind::parameter && previous.end == next.begin) ||
           previous.kind == TokenKind::variable || next.kind == TokenKind::variable;
  }

 private:
  enum class Place : std::uint8_t { outside, list_start, list, after_from, gated };

  static bool is_operator(char c) { return c == ':' || chars::is(c, chars::operation); }

  [[nodiscard]] char symbol(const Lexeme& lexeme) const {
    return lexeme.kind == TokenKind::symbol ? text_[lexeme.begin] : '\0';
  }

  [[nodiscard]] bool is(const Lexeme& lexeme, std::string_view word) const {
    return lexeme.end - lexeme.begin == word.size() &&
           std::equal(word.begin(), word.end(), text_.begin() + lexeme.begin,
                      [](char wanted, char found) { return wanted == chars::lower(found); });
  }

  [[nodiscard]] bool has_comment(const Lexeme& previous, const Lexeme& next) const {
    return !std::all_of(text_.begin() + previous.end, text_.begin() + next.begin,
                        [](char c) { return chars::is(c, chars::space); });
  }

  // Whether the gap before `next` may be part of a label.
  bool follow_labels(const Lexeme& previous, const Lexeme& next, bool after_dot) {
    if (next.kind == TokenKind::gate) place_ = Place::gated;
    switch (place_) {
      case Place::gated: return true;
      case Place::list_start: place_ = Place::list; return has_comment(previous, next);
      case Place::list:
        if (next.kind == TokenKind::end) return has_comment(previous, next);
        if (after_dot || depth_ != list_depth_ || !is(next, "from")) return true;
        place_ = Place::after_from;
        from_follows_call_ = symbol(previous) == ')';
        // After a call this may be NTH_VALUE(...) FROM FIRST, which is still inside the label.
        return from_follows_call_ || has_comment(previous, next);
      case Place::after_from:
        place_ = from_follows_call_ && (is(next, "first") || is(next, "last")) ? Place::list : Place::outside;
        return place_ == Place::list;
      case Place::outside:
        if (is(next, "select") || is(next, "values")) {
          place_ = Place::list_start;
          list_depth_ = depth_;
        }
        return false;
    }
    return true;
  }

  std::string_view text_;
  Place place_ = Place::outside;
  bool from_follows_call_ = false;
  std::ptrdiff_t depth_ = 0;
  std::ptrdiff_t list_depth_ = 0;
};

template <typename Spacing>
bool scan_tokens(std::string_view text, const Syntax& syntax, Scan& out) {
  Lexer lexer(text, syntax);
  Spacing spacing(text);
  Writer key(out.key, text);
  Writer shape(out.shape, text);
  for (Lexeme previous;;) {
    const Lexeme next = lexer.next();
    if (next.kind == TokenKind::invalid) return false;
    const bool keeps_gap = spacing.keeps_gap(previous, next);
    if (previous.kind != TokenKind::end) {
      if (keeps_gap) {
        key.copy(previous.end, next.begin);
      } else if (next.kind != TokenKind::end) {
        key.put(' ');
      }
    }
    if (next.kind == TokenKind::end) break;
    key.copy(next.begin, next.end);
    if (next.kind == TokenKind::string || next.kind == TokenKind::number) {
      shape.put(next.kind == TokenKind::string ? string_mark : number_mark);
      out.literals.push_back(
          {static_cast<std::uint32_t>(next.begin), static_cast<std::uint32_t>(next.end - next.begin)});
    } else {
      shape.copy(next.begin, next.end);
    }
    shape.put(' ');
    previous = next;
  }
  key.finish();
  shape.finish();
  return true;
}

// They are the row keys of a write that has a few long values.
[[gnu::noinline]] void scan_first_literals(std::string_view text, const Syntax& syntax, Scan& out) {
  constexpr std::size_t most_tokens = 32'768;
  out.key.clear();
  out.shape.clear();
  Lexer lexer(text, syntax);
  for (std::size_t count = 0; count < most_tokens; ++count) {
    const Lexeme next = lexer.next();
    if (next.kind == TokenKind::end || next.kind == TokenKind::invalid) return;
    if (next.kind == TokenKind::string || next.kind == TokenKind::number)
      out.literals.push_back(
          {static_cast<std::uint32_t>(next.begin), static_cast<std::uint32_t>(next.end - next.begin)});
  }
}

}  // namespace

void scan(std::string_view text, const Syntax& syntax, Scan& out) {
  out.literals.clear();
  if (text.size() > longest_keyed_text) return scan_first_literals(text, syntax, out);
  const bool readable = syntax.engine == Engine::mysql ? scan_tokens<MysqlSpacing>(text, syntax, out)
                                                       : scan_tokens<PostgresSpacing>(text, syntax, out);
  if (readable) return;
  out.key.assign(1, unreadable_mark).append(text);
  out.shape = out.key;
  out.literals.clear();
}

}  // namespace cistern::sql
