#include "sql/lexer.hpp"

#include <algorithm>

namespace cistern::sql {
namespace {

constexpr std::size_t longest_operator = 63;

bool is_radix_number(std::string_view text) {
  if (text.size() < 3 || text[0] != '0') return false;
  const char radix = chars::lower(text[1]);
  const std::string_view digits = radix == 'x' ? "0123456789abcdefABCDEF" : "01";
  return (radix == 'x' || radix == 'b') && text.find_first_not_of(digits, 2) == std::string_view::npos;
}

}  // namespace

bool is_ascii(std::string_view text) {
  return std::ranges::none_of(text, [](char c) { return chars::is(c, chars::wide); });
}

bool is_plain_text(std::string_view text) {
  return is_ascii(text) && std::ranges::none_of(text, [](char c) { return c == '\\' || c == '"' || c == '|'; });
}

Lexeme Lexer::next_rare() {
  const std::size_t at = refused_ ? none : past_gap(at_);
  // A server that skips an executable comment ends it at the first `*/`, even inside a string or a line comment.
  if (at == none || at > gate_end_) return take(TokenKind::invalid, at_, none);
  if (at == gate_end_) {
    gate_end_ = none;
    return take(TokenKind::gate_end, at, at + 2);
  }
  if (at == text_.size()) return take(TokenKind::end, at, at);
  const Lexeme lexeme = token(at);
  return lexeme.end > gate_end_ ? take(TokenKind::invalid, at, none) : lexeme;
}

bool Lexer::starts_line_comment(std::size_t at) const {
  if (peek(at) == '#') return mysql();
  if (peek(at) != '-' || peek(at + 1) != '-') return false;
  const auto after = static_cast<unsigned char>(peek(at + 2));
  return !mysql() || after <= ' ' || after == '\x7f';
}

bool Lexer::starts_marked_comment(std::size_t at) const {
  const char mark = peek(at + 2);
  return mark == '+' || (mysql() && (mark == '!' || (mark == 'M' && peek(at + 3) == '!')));
}

std::size_t Lexer::past_gap(std::size_t at) const {
  while (at != none) {
    at = skip(at, chars::space);
    if (starts_line_comment(at)) {
      at = past_line(at);
    } else if (peek(at) == '/' && peek(at + 1) == '*' && !starts_marked_comment(at)) {
      at = past_comment(at);
    } else {
      break;
    }
  }
  return at;
}

std::size_t Lexer::past_line(std::size_t at) const {
  while (peek(at) != '\0' && peek(at) != '\n' && (mysql() || peek(at) != '\r')) ++at;
  return at;
}

std::size_t Lexer::past_comment(std::size_t at) const {
  std::size_t depth = 1;
  for (at += 2; at + 1 < text_.size(); ++at) {
    if (text_[at] == '*' && text_[at + 1] == '/') {
      if (--depth == 0) return at + 2;
      ++at;
    } else if (!mysql() && text_[at] == '/' && text_[at + 1] == '*') {
      ++depth;
      ++at;
    }
  }
  return none;
}

std::size_t Lexer::past_quotes(std::size_t at, bool escapes) const {
  const char quote = text_[at];
  for (++at; at < text_.size(); ++at) {
    if (text_[at] == quote) {
      if (peek(++at) != quote) return at;
    } else if (escapes && text_[at] == '\\') {
      ++at;
    }
  }
  return none;
}

// PostgreSQL continues a string, with the same escapes, after a gap that has a line break and no block comment.
std::size_t Lexer::past_string(std::size_t at, bool escapes) const {
  for (;;) {
    const std::size_t end = past_quotes(at, escapes);
    if (end == none || mysql()) return end;
    at = skip(end, chars::space);
    while (starts_line_comment(at)) at = skip(past_line(at), chars::space);
    if (peek(at) != '\'' || text_.substr(end, at - end).find_first_of("\r\n") == none) return end;
  }
}

Lexeme Lexer::token(std::size_t at) {
  const char first = text_[at];
  if (at == member_at_) return take(TokenKind::word, at, skip(at, name_part_));
  if (chars::is(first, chars::digit)) return number(at);
  if (chars::is(first, name_part_ & (chars::letter | chars::wide))) return word(at);
  if (chars::is(first, chars::single)) return take(TokenKind::symbol, at, at + 1);
  if (first == '\'') return take(TokenKind::string, at, past_string(at, syntax_.backslash_escapes));
  if (first == '/' && peek(at + 1) == '*') return marked_comment(at);
  return mysql() ? mysql_token(at) : postgres_token(at);
}

Lexeme Lexer::word(std::size_t at) {
  const char prefix = chars::lower(text_[at]);
  if (peek(at + 1) == '\'') {
    if (prefix == 'n') return take(TokenKind::string, at, past_string(at + 1, syntax_.backslash_escapes));
    if (prefix == 'x' || prefix == 'b') return take(TokenKind::string, at, past_string(at + 1, false));
    if (prefix == 'e' && !mysql()) return take(TokenKind::string, at, past_string(at + 1, true));
  } else if (prefix == 'u' && peek(at + 1) == '&' && !mysql()) {
    if (peek(at + 2) == '\'') return take(TokenKind::string, at, past_string(at + 2, false));
    if (peek(at + 2) == '"') return take(TokenKind::invalid, at, none);
  }
  return take(TokenKind::word, at, skip(at, name_part_));
}

Lexeme Lexer::number(std::size_t at) {
  const std::size_t whole = skip(at, chars::digit);
  std::size_t end = whole;
  if (peek(end) == '.' && peek(end + 1) != '.') end = skip(end + 1, chars::digit);
  if (chars::lower(peek(end)) == 'e') {
    const std::size_t exponent = end + (peek(end + 1) == '+' || peek(end + 1) == '-' ? 2 : 1);
    if (chars::is(peek(exponent), chars::digit)) end = skip(exponent, chars::digit);
  }
  if (!chars::is(peek(end), chars::name_part)) return take(TokenKind::number, at, end);
  // Releases disagree on what letters straight after a number mean.
  if (end != whole) return take(TokenKind::invalid, at, none);
  end = skip(end, name_part_);
  const std::string_view text = text_.substr(at, end - at);
  if (is_radix_number(text)) return take(TokenKind::number, at, end);
  if (mysql()) return take(TokenKind::word, at, end);
  return take(TokenKind::number, at, text.find_first_not_of("0123456789_") == none ? end : none);
}

Lexeme Lexer::quoted_name(std::size_t at) {
  const std::size_t end = past_quotes(at, false);
  const bool readable = end != none && (syntax_.encoding == Encoding::utf8 || is_ascii(text_.substr(at, end - at)));
  return take(TokenKind::quoted, at, readable ? end : none);
}

Lexeme Lexer::marked_comment(std::size_t at) {
  const std::size_t end = past_comment(at);
  if (end == none || gate_end_ != none) return take(TokenKind::invalid, at, none);
  const std::string_view inside = text_.substr(at + 2, end - at - 3);
  if (inside.front() == '+') {
    // MySQL's hint parser reads on past a `*/` in quotes.
    const auto unpaired = [inside](char quote) { return std::ranges::count(inside, quote) % 2 != 0; };
    return take(TokenKind::hint, at, mysql() && (unpaired('\'') || unpaired('"') || unpaired('`')) ? none : end);
  }
  const std::size_t version = text_.find('!', at) + 1;
  const std::size_t digits = skip(version, chars::digit) - version;
  const bool clear = digits <= 5 || (digits == 6 && chars::is(peek(version + digits), chars::space));
  if (!clear || inside.find("/*") != none) return take(TokenKind::invalid, at, none);
  gate_end_ = end - 2;
  return take(TokenKind::gate, at, digits < 5 ? version : version + digits);
}

Lexeme Lexer::postgres_token(std::size_t at) {
  const char second = peek(at + 1);
  switch (text_[at]) {
    case '"': return quoted_name(at);
    case '$': return postgres_dollar(at);
    case '[':
    case ']': return take(TokenKind::symbol, at, at + 1);
    case ':': return take(TokenKind::symbol, at, at + (second == ':' || second == '=' ? 2 : 1));
    case '.':
      if (chars::is(second, chars::digit)) return number(at);
      return take(TokenKind::symbol, at, at + (second == '.' ? 2 : 1));
    default: return postgres_operator(at);
  }
}

Lexeme Lexer::postgres_dollar(std::size_t at) {
  if (chars::is(peek(at + 1), chars::digit)) {
    const std::size_t end = skip(at + 1, chars::digit);
    return take(TokenKind::parameter, at, chars::is(peek(end), chars::name_part) ? none : end);
  }
  const std::size_t tag_end = skip(at + 1, name_part_ & ~unsigned{chars::dollar});
  if (peek(tag_end) != '$') return take(TokenKind::invalid, at, none);
  const std::string_view tag = text_.substr(at, tag_end + 1 - at);
  const std::size_t close = text_.find(tag, tag_end + 1);
  return take(TokenKind::string, at, close == none ? none : close + tag.size());
}

Lexeme Lexer::postgres_operator(std::size_t at) {
  std::size_t end = at;
  while (chars::is(peek(end), chars::operation) && !starts_line_comment(end) &&
         (peek(end) != '/' || peek(end + 1) != '*')) {
    if (++end - at > longest_operator) return take(TokenKind::invalid, at, none);
  }
  if (end == at) return take(TokenKind::invalid, at, none);
  // `=-1` is two operators, but one with a character from outside standard SQL keeps its sign.
  if (text_.substr(at, end - at).find_first_of("~!@#%^&|`?") == none) {
    while (end - at > 1 && (text_[end - 1] == '+' || text_[end - 1] == '-')) --end;
  }
  return take(TokenKind::symbol, at, end);
}

Lexeme Lexer::mysql_token(std::size_t at) {
  const char first = text_[at];
  switch (first) {
    case '`': return quoted_name(at);
    case '"': return mysql_double_quoted(at);
    case '@': return mysql_variable(at);
    case '?': return take(TokenKind::parameter, at, at + 1);
    // `$$` starts a name or a quote, depending on the server. MySQL's client ends a query with it to learn which.
    case '$':
      return take(TokenKind::word, at, peek(at + 1) == '$' && at + 2 < text_.size() ? none : skip(at, name_part_));
    case '.': {
      if (peek(at + 1) == '.') return take(TokenKind::symbol, at, at + 2);
      const bool after_name = at > 0 && chars::is(text_[at - 1], chars::name_part);
      if (!after_name && chars::is(peek(at + 1), chars::digit)) return number(at);
      if (chars::is(peek(at + 1), name_part_)) member_at_ = at + 1;
      return take(TokenKind::symbol, at, at + 1);
    }
    default: break;
  }
  if (!chars::is(first, chars::operation) && first != ':' && first != '{' && first != '}') {
    return take(TokenKind::invalid, at, none);
  }
  for (const std::string_view symbol : {"<=>", "->>", "<=", ">=", "<>", "!=", "<<", ">>", "&&", "||", ":=", "->"}) {
    if (symbol[0] == first && text_.substr(at).starts_with(symbol)) {
      return take(TokenKind::symbol, at, at + symbol.size());
    }
  }
  return take(TokenKind::symbol, at, at + 1);
}

Lexeme Lexer::mysql_double_quoted(std::size_t at) {
  if (syntax_.double_quotes == DoubleQuotes::identifier) return quoted_name(at);
  const std::size_t end = past_quotes(at, syntax_.backslash_escapes);
  if (syntax_.double_quotes == DoubleQuotes::string) return take(TokenKind::string, at, end);
  const Lexeme as_name = quoted_name(at);
  return take(TokenKind::ambiguous, at, as_name.kind == TokenKind::quoted && as_name.end == end ? end : none);
}

Lexeme Lexer::mysql_variable(std::size_t at) {
  std::size_t end = at + (peek(at + 1) == '@' ? 2 : 1);
  const char quote = peek(end);
  if (quote == '\'' || quote == '"' || quote == '`') {
    const std::size_t close = past_quotes(end, false);
    const bool plain = close != none && text_.substr(end, close - end).find('\\') == none;
    return take(TokenKind::variable, at, plain ? close : none);
  }
  while (chars::is(peek(end), name_part_) || peek(end) == '.') ++end;
  return take(TokenKind::variable, at, end);
}

}  // namespace cistern::sql
