#include "sql/literals.hpp"

#include <algorithm>
#include <charconv>

#include "sql/lexer.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

// Each of these takes an escape, without its backslash, off the front of `rest`.
void take_mysql_escape(std::string_view& rest, std::string& out) {
  static constexpr std::string_view letters = "0bnrtZ";
  static constexpr std::string_view meanings{"\0\b\n\r\t\x1a", 6};
  const char escape = rest.front();
  rest.remove_prefix(1);
  if (escape == '%' || escape == '_') out += '\\';
  const std::size_t known = letters.find(escape);
  out += known == std::string_view::npos ? escape : meanings[known];
}

bool take_postgres_escape(std::string_view& rest, std::string& out) {
  static constexpr std::string_view letters = "bfnrt";
  static constexpr std::string_view meanings = "\b\f\n\r\t";
  const char escape = rest.front();
  if (escape == 'v') return false;  // Its meaning depends on the release.
  const bool octal = escape >= '0' && escape <= '7';
  if (!octal && escape != 'x' && escape != 'u' && escape != 'U') {
    const std::size_t known = letters.find(escape);
    out += known == std::string_view::npos ? escape : meanings[known];
    rest.remove_prefix(1);
    return true;
  }
  std::size_t width = octal ? 3 : 2;
  if (chars::lower(escape) == 'u') width = escape == 'u' ? 4 : 8;
  if (!octal) rest.remove_prefix(1);
  unsigned code = 0;
  const char* const digits = rest.data();
  const auto parsed = std::from_chars(digits, digits + std::min(width, rest.size()), code, octal ? 8 : 16);
  rest.remove_prefix(static_cast<std::size_t>(parsed.ptr - digits));
  out += static_cast<char>(code);
  return parsed.ec == std::errc() && code < 0x80;
}

// Drops the gap before the next part of a continued string, and that part's opening quote.
void skip_continuation(std::string_view& rest) {
  while (!rest.empty() && rest.front() != '\'') {
    rest.remove_prefix(rest.front() == '-' ? std::min(rest.find_first_of("\r\n"), rest.size()) : 1);
  }
  if (!rest.empty()) rest.remove_prefix(1);
}

bool may_name_zone(std::string_view word) {
  static const WordSet others(
      "ad allballs am at bc dst j m msk on pm t utc z zulu mon tue tues wed weds thu thur thurs fri sat sun monday "
      "tuesday wednesday thursday friday saturday sunday cuba egypt eire gb hongkong iceland iran israel jamaica japan "
      "kwajalein libya navajo nz poland portugal prc roc rok singapore turkey universal greenwich");
  return others.contains(word) || (word.size() >= 3 && word.size() <= 5 && word.back() == 't');
}

// A date field holds a word for the clock, and besides it only a time of day and a zone.
bool field_reads_clock(std::string_view field) {
  bool clock = false;
  bool prose = false;
  const auto is_letter = [](char c) { return chars::is(c, chars::letter); };
  for (const auto* at = std::ranges::find_if(field, is_letter); at != field.end();) {
    const auto* const end = std::find_if_not(at, field.end(), is_letter);
    const std::string word = folded({at, end});
    if (one_of(word, {"now", "today", "tomorrow", "yesterday"})) {
      clock = true;
    } else if (!may_name_zone(word)) {
      prose = true;
    }
    at = std::find_if(end, field.end(), is_letter);
  }
  return clock && (!prose || field.find_first_of(":/") != std::string_view::npos);
}

}  // namespace

bool is_number(std::string_view literal) {
  return !literal.empty() && (literal.front() == '.' || chars::is(literal.front(), chars::digit));
}

std::optional<std::string> string_value(std::string_view literal, const Syntax& syntax) {
  if (literal.size() < 2 || is_number(literal)) return std::nullopt;
  if (literal.front() == '$') {
    const std::size_t tag = literal.find('$', 1) + 1;
    return std::string(literal.substr(tag, literal.size() - (2 * tag)));
  }
  const char prefix = chars::lower(literal.front());
  if (prefix == 'x' || prefix == 'b' || prefix == 'u') return std::nullopt;
  const bool escapes = syntax.backslash_escapes || prefix == 'e';
  const char quote = literal.back();
  std::string_view rest = literal.substr(literal.find(quote) + 1);
  std::string value;
  while (rest.size() > 1) {
    const char c = rest.front();
    rest.remove_prefix(1);
    if (c == quote && rest.front() == quote) {
      value += quote;
      rest.remove_prefix(1);
    } else if (c == quote) {
      skip_continuation(rest);
    } else if (c != '\\' || !escapes) {
      value += c;
    } else if (syntax.engine == Engine::mysql) {
      take_mysql_escape(rest, value);
    } else if (!take_postgres_escape(rest, value)) {
      return std::nullopt;
    }
  }
  return value;
}

bool value_reads_clock(std::string_view value) {
  if (value.find_first_of("wWyY") == std::string_view::npos) return false;
  while (!value.empty()) {
    const std::size_t size = std::min(value.find_first_of(",(){}[]\""), value.size());
    if (field_reads_clock(value.substr(0, size))) return true;
    value.remove_prefix(std::min(size + 1, value.size()));
  }
  return false;
}

bool literal_reads_clock(std::string_view literal, const Syntax& syntax) {
  if (literal.empty() || is_number(literal)) return false;
  const char prefix = chars::lower(literal.front());
  if (prefix == 'x' || prefix == 'b') return false;
  const std::optional<std::string> value = string_value(literal, syntax);
  return !value || value_reads_clock(*value);
}

}  // namespace cistern::sql
