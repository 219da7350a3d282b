#include "admin/words.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <ranges>

#include "sql/literals.hpp"

namespace cistern::admin {
namespace {

bool is_quoted(std::string_view word) {
  return word.size() >= 2 && std::string_view("'\"`").find(word.back()) != std::string_view::npos;
}

// Takes one argument off the front. A bare one, such as shop.orders, runs up to the next space.
std::string take_argument(Words& words, std::span<const Cell> parameters, std::size_t& next_parameter) {
  const std::string_view first = words.front();
  std::size_t count = 1;
  while (!is_quoted(first) && count < words.size() && words[count].begin() == words[count - 1].end()) ++count;
  const std::string_view whole = source_of(words.first(count));
  words = words.subspan(count);
  if (!is_parameter(first)) return count == 1 ? unquote(first) : std::string(whole);
  std::size_t position = ++next_parameter;
  std::from_chars(first.begin() + 1, first.end(), position);
  return position >= 1 && position <= parameters.size() ? to_text(parameters[position - 1]) : std::string(first);
}

}  // namespace

std::vector<std::string_view> split_words(std::string_view text) {
  static const RE2 token(R"((?s)\s+|--[^\n]*|/\*.*?(?:\*/|$)|([eE]'(?:[^'\\]|''|\\.)*(?:'|\\?$)|'(?:[^']|'')*(?:'|$))"
                         R"(|"(?:[^"]|"")*(?:"|$)|`(?:[^`]|``)*(?:`|$)|[$?]\d+|@@?[\w.]+|:[:=]|[\w\x80-\xff]+|.))",
                         RE2::Latin1);
  std::vector<std::string_view> words;
  re2::StringPiece rest(text.data(), text.size());
  for (re2::StringPiece word; RE2::Consume(&rest, token, &word);) {
    if (!word.empty()) words.emplace_back(word.data(), word.size());
  }
  return words;
}

std::vector<std::string_view> split_statements(std::string_view text) {
  std::vector<std::string_view> statements;
  const std::vector<std::string_view> words = split_words(text);
  for (const auto statement : std::views::split(words, std::string_view(";"))) {
    if (!statement.empty()) statements.push_back(source_of({statement.begin(), statement.end()}));
  }
  return statements;
}

std::string_view source_of(Words words) { return {words.front().begin(), words.back().end()}; }

bool is_word(std::string_view word, std::string_view keyword) { return rules::equal_ignoring_case(word, keyword); }

bool is_parameter(std::string_view word) { return word.starts_with('?') || (word.size() > 1 && word.starts_with('$')); }

std::string unquote(std::string_view word) {
  if (!is_quoted(word)) return std::string(word);
  if (word.front() != word.back()) {
    std::optional<std::string> value = sql::string_value(word, {});
    if (!value) throw Refusal(Refusal::Kind::syntax, "write this string without escapes: " + rules::quote(word));
    return std::move(*value);
  }
  const std::string mark(1, word.back());
  return boost::replace_all_copy(std::string(word.substr(1, word.size() - 2)), mark + mark, mark);
}

std::string string_literal(std::string_view value) {
  return '\'' + boost::replace_all_copy(std::string(value), "'", "''") + '\'';
}

std::optional<std::vector<std::string>> match_syntax(std::string_view syntax, Words words,
                                                     std::span<const Cell> parameters) {
  std::vector<std::string> arguments;
  std::size_t next_parameter = 0;
  bool absent = false;
  for (const auto range : std::views::split(syntax, ' ')) {
    std::string_view part(range.begin(), range.end());
    const bool opens = part.starts_with('[');
    const bool closes = part.ends_with(']');
    part = part.substr(opens ? 1 : 0, part.size() - (opens ? 1 : 0) - (closes ? 1 : 0));
    const bool is_argument = part.front() >= 'a';
    const bool present = !words.empty() && (is_argument || is_word(words.front(), part));
    if (opens) absent = !present;
    if (absent) {
      if (is_argument) arguments.emplace_back();
    } else if (!present) {
      return std::nullopt;
    } else if (part.ends_with("...")) {
      arguments.emplace_back(source_of(std::exchange(words, {})));
    } else if (is_argument) {
      arguments.push_back(take_argument(words, parameters, next_parameter));
    } else {
      words = words.subspan(1);
    }
    absent = absent && !closes;
  }
  return words.empty() ? std::optional(std::move(arguments)) : std::nullopt;
}

}  // namespace cistern::admin
