#include "sql/found_rows.hpp"

#include <charconv>

namespace cistern::sql {

void note_found_rows(const Tokens& tokens, Plan& plan) {
  if (!tokens.mysql()) return;
  Range range = tokens.all();
  if (tokens.is(range.end - 1, ";")) --range.end;
  while (tokens.is(range.begin, "(") && tokens.after(range.begin) == range.end) range = tokens.inside(range.begin);
  plan.effects.calculates_found_rows = tokens.has(range, {"sql_calc_found_rows"});
  plan.effects.finds_unsent_rows = !plan.is_read && tokens.has(range, {"select"});

  const auto note = [&](std::size_t at) {
    const TokenKind kind = tokens.kind(at);
    if (kind == TokenKind::number || kind == TokenKind::parameter)
      plan.offset = {tokens.ordinal(at), kind == TokenKind::parameter};
  };
  for (std::size_t at = range.begin; at < range.end; at = tokens.after(at)) {
    if (tokens.is(at, "offset") || (tokens.is(at, "limit") && tokens.is(at + 2, ","))) note(at + 1);
  }
}

std::uint64_t skipped_rows(const Plan& plan, const Values& values) {
  if (!plan.offset) return 0;
  const auto [ordinal, is_parameter] = *plan.offset;
  if (ordinal >= (is_parameter ? values.parameters.size() : values.literals.size())) return 0;
  if (is_parameter && values.parameters[ordinal].kind == Parameter::Kind::integer)
    return values.parameters[ordinal].integer;
  const std::string_view digits =
      is_parameter ? values.parameters[ordinal].bytes
                   : values.text.substr(values.literals[ordinal].offset, values.literals[ordinal].size);
  std::uint64_t rows = 0;
  std::from_chars(digits.begin(), digits.end(), rows);
  return rows;
}

}  // namespace cistern::sql
