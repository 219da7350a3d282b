#include "sql/conditions.hpp"

#include <algorithm>

#include "sql/words.hpp"

namespace cistern::sql {
namespace {

constexpr unsigned deepest_brackets = 16;

std::optional<catalog::ValueKind> kind_of_type(std::string_view type) {
  if (one_of(type, {"int", "integer", "smallint", "bigint", "int2", "int4", "int8"}))
    return catalog::ValueKind::integer;
  if (one_of(type, {"text", "varchar"})) return catalog::ValueKind::exact_text;
  if (type == "uuid") return catalog::ValueKind::uuid;
  return std::nullopt;
}

// A word that is a value, even if a column has that name.
bool is_value_word(std::string_view word) {
  return word.starts_with("current_") || word.starts_with("utc_") ||
         one_of(word, {"user", "session_user", "system_user", "localtime", "localtimestamp", "true", "false", "null",
                       "not", "default", "binary"});
}

}  // namespace

Conditions::Conditions(const Tokens& tokens) : tokens_(tokens) {
  for (std::size_t at = 0; at < tokens.all().end; ++at) {
    if (tokens.kind(at) == TokenKind::parameter) parameters_.push_back(tokens.ordinal(at));
  }
  std::ranges::sort(parameters_);
}

std::optional<Operand> Conditions::operand(Range range) const {
  Operand result;
  if (range.end >= range.begin + 3 && tokens_.is(range.end - 2, "::")) {
    result.cast = kind_of_type(tokens_.word(range.end - 1));
    if (!result.cast) return std::nullopt;
    range.end -= 2;
  } else if (!tokens_.mysql() && tokens_.is(range.begin, "cast") && tokens_.after(range.begin + 1) == range.end &&
             tokens_.is(range.end - 3, "as")) {
    result.cast = kind_of_type(tokens_.word(range.end - 2));
    if (!result.cast) return std::nullopt;
    range = {range.begin + 2, range.end - 3};
  }
  result.negative = tokens_.is(range.begin, "-");
  const std::size_t at = range.begin + (result.negative ? 1 : 0);
  const TokenKind kind = tokens_.kind(at);
  if (at + 1 != range.end || (result.negative && kind != TokenKind::number)) return std::nullopt;
  if (kind != TokenKind::number && kind != TokenKind::string && kind != TokenKind::parameter) return std::nullopt;
  result.ordinal = tokens_.ordinal(at);
  if (kind == TokenKind::parameter) {
    result.form = Operand::Form::parameter;
    result.shared = std::ranges::equal_range(parameters_, result.ordinal).size() > 1;
  }
  return result;
}

std::vector<Equality> Conditions::equalities(Range condition) const {
  std::vector<Equality> found;
  conjunction(condition, 0, found);
  return found;
}

void Conditions::conjunction(Range range, unsigned depth, std::vector<Equality>& out) const {
  // Each of these binds more loosely than AND, or shows that the brackets hold a query or a row.
  const bool loose = tokens_.has(range, {"or", "xor", ":=", ",", "select", "values", "table", "with", "union",
                                         "intersect", "except", "order", "limit", "offset", "fetch"});
  if (depth > deepest_brackets || loose || (tokens_.mysql() && tokens_.has(range, {"||"}))) return;
  std::size_t start = range.begin;
  std::size_t open_betweens = 0;
  for (std::size_t at = range.begin; at < range.end; at = tokens_.after(at)) {
    // END may be a column's name, so where a CASE ends cannot be told.
    if (tokens_.is(at, "case")) return;
    if (tokens_.is(at, "between")) ++open_betweens;
    if (!tokens_.is(at, "and")) continue;
    if (open_betweens > 0) {
      --open_betweens;
    } else {
      conjunct({start, at}, depth, out);
      start = at + 1;
    }
  }
  conjunct(range.from(start), depth, out);
}

void Conditions::conjunct(Range range, unsigned depth, std::vector<Equality>& out) const {
  if (tokens_.is(range.begin, "(") && tokens_.after(range.begin) == range.end) {
    return conjunction(tokens_.inside(range.begin), depth + 1, out);
  }
  const std::size_t sign = tokens_.find(range, {"=", "in"});
  if (sign + 1 >= range.end) return;
  const Range left{range.begin, sign};
  const Range right = range.from(sign + 1);
  std::optional<Equality> found = column(left);
  if (found && tokens_.is(sign, "=")) {
    found->values = right_side(right);
  } else if (found && tokens_.is(right.begin, "(") && tokens_.after(right.begin) == right.end) {
    found->values = list(tokens_.inside(right.begin));
  } else if (const std::optional<Operand> value = operand(left); value && tokens_.is(sign, "=")) {
    found = column(right);
    if (found) found->values = {*value};
  }
  if (found && !found->values.empty()) out.push_back(std::move(*found));
}

std::optional<Equality> Conditions::column(Range range) const {
  if (tokens_.is(range.begin, "(") && tokens_.after(range.begin) == range.end) range = tokens_.inside(range.begin);
  const QualifiedName name = tokens_.qualified_name(range.begin);
  if (name.name.empty() || name.range.end != range.end || is_value_word(tokens_.word(range.begin))) return std::nullopt;
  Equality result{.column = name.name};
  if (range.end - range.begin == 1 && tokens_.kind(range.begin) == TokenKind::ambiguous) return std::nullopt;
  if (range.end - range.begin >= 3) result.table.name = name.schema;
  if (range.end - range.begin >= 5) result.table.schema = tokens_.name(range.end - 5);
  return result;
}

std::vector<Operand> Conditions::list(Range range) const {
  std::vector<Operand> values;
  for (const Range item : tokens_.split(range, ",")) {
    const std::optional<Operand> value = operand(item);
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

std::vector<Operand> Conditions::right_side(Range range) const {
  const bool any = !tokens_.mysql() && tokens_.is(range.begin, "any");
  const std::size_t open = range.begin + (any ? 1 : 0);
  const bool bracketed = tokens_.is(open, "(") && tokens_.after(open) == range.end;
  if (bracketed) range = tokens_.inside(open);
  if (any && bracketed && tokens_.is(range.begin, "array") && tokens_.after(range.begin + 1) == range.end) {
    return list(tokens_.inside(range.begin + 1));
  }
  if (any && tokens_.is(range.end - 2, "[") && tokens_.is(range.end - 4, "::")) range.end -= 2;
  std::optional<Operand> value = operand(range);
  if (!value || (any && value->form != Operand::Form::parameter)) return {};
  if (any) value->form = Operand::Form::array_parameter;
  return {*value};
}

}  // namespace cistern::sql
