#include "analysis/conditions.hpp"

#include <span>
#include <tuple>

#include "invalidation/row_change.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::Expression;
using Equalities = std::vector<Equality>;

// Bounds the work for a statement with a great many conditions.
constexpr std::size_t most_equalities = 64;

std::optional<catalog::ValueKind> kind_of_cast(const Expression& cast) {
  return kind_of_type({cast.name, cast.type_form, cast.is_array_type});
}

bool is_operation(const Expression& expression, std::string_view name) {
  return expression.is(Expression::Kind::operation, name) && expression.name.qualifier.empty();
}

bool is_equality(const Expression& expression) {
  return is_operation(expression, "=") && expression.operands.size() == 2;
}

std::optional<ColumnName> column_name_of(const Expression& expression) {
  const bool is_cast =
      expression.kind == Expression::Kind::cast && kind_of_cast(expression) == catalog::ValueKind::exact_text;
  const Expression& inner = is_cast ? expression.operands.front() : expression;
  return inner.kind == Expression::Kind::column ? std::optional(ColumnName{inner.name, is_cast}) : std::nullopt;
}

// One literal or parameter that holds an array.
Operands array_values(const Expression& array, Text text) {
  const bool is_cast = array.kind == Expression::Kind::cast;
  std::optional<Operand> value = operand_of(is_cast ? array.operands.front() : array, text);
  if (!value || value->shape != Operand::Shape::single || value->cast) return {};
  value->shape = Operand::Shape::array;
  if (is_cast) value->cast = kind_of_type({array.name, array.type_form});
  return is_cast && !value->cast ? Operands() : Operands{*value};
}

// What stands on the other side of an equals sign, or in a list. Empty if it is not known.
Operands equal_values(const Expression& side, Text text) {
  const bool is_any = side.kind == Expression::Kind::any;
  if (is_any && side.operands.front().kind != Expression::Kind::array) return array_values(side.operands.front(), text);
  Operands values;
  for (const Expression& item : is_any ? std::span(side.operands.front().operands) : std::span(&side, 1)) {
    std::optional<Operand> value = operand_of(item, text);
    if (!value) return {};
    values.push_back(std::move(*value));
  }
  return values;
}

// Also `(a, b) = (1, 2)`.
void add_equalities(const Expression& left, const Expression& right, Text text, Equalities& out) {
  if (left.kind == Expression::Kind::row && right.kind == Expression::Kind::row) {
    const auto spreads = [](const Expression& row) {
      return std::ranges::count(row.operands, Expression::Kind::all_columns, &Expression::kind) > 0;
    };
    if (left.operands.size() != right.operands.size() || spreads(left) || spreads(right)) return;
    for (std::size_t place = 0; place < left.operands.size() && out.size() < most_equalities; ++place)
      add_equalities(left.operands[place], right.operands[place], text, out);
  } else if (std::optional<ColumnName> column = column_name_of(left)) {
    if (Operands values = equal_values(right, text); !values.empty())
      out.push_back({std::move(*column), std::move(values)});
  }
}

// A column is pinned by several alternatives if each of them pins it.
Equalities pinned_by_each(std::span<const Expression> alternatives, const auto& equalities_in) {
  if (alternatives.empty() || alternatives.size() > invalidation::most_key_values) return {};
  const auto spelling = [](const Equality& each) {
    const sql::Name& name = each.column.name;
    return std::tie(name.name, name.qualifier, name.outer_qualifier, each.column.is_cast_to_text);
  };
  Equalities common = equalities_in(alternatives.front());
  for (const Expression& alternative : alternatives.subspan(1)) {
    if (common.empty()) break;
    const Equalities others = equalities_in(alternative);
    Equalities kept;
    for (Equality& each : common) {
      const auto found = std::ranges::find(others, spelling(each), spelling);
      if (found == others.end() || each.values.size() > invalidation::most_key_values) continue;
      each.values.insert(each.values.end(), found->values.begin(), found->values.end());
      kept.push_back(std::move(each));
    }
    common = std::move(kept);
  }
  return common;
}

}  // namespace

std::optional<catalog::ValueKind> kind_of_type(const sql::Type& given) {
  const sql::Name& type = given.name;
  if (given.form != sql::Type::Form::plain || given.is_array || !type.qualifier.empty()) return std::nullopt;
  if (sql::one_of(type.name, {"int2", "int4", "int8"})) return catalog::ValueKind::integer;
  if (sql::one_of(type.name, {"text", "varchar"})) return catalog::ValueKind::exact_text;
  return type.name == "uuid" ? std::optional(catalog::ValueKind::uuid) : std::nullopt;
}

std::optional<Operand> operand_of(const Expression& expression, Text text) {
  using Kind = Expression::Kind;
  if (expression.kind == Kind::number || expression.kind == Kind::string) {
    if (text == Text::client) return Operand{.ordinal = expression.ordinal};
    // The catalog's escapes may not be the client's.
    if (expression.text.find('\\') != std::string_view::npos) return std::nullopt;
    return Operand{.form = Operand::Form::constant, .constant = std::string(expression.text)};
  }
  if (expression.kind == Kind::parameter && text == Text::client)
    return Operand{.form = Operand::Form::parameter, .ordinal = expression.ordinal};
  if (expression.operands.size() != 1) return std::nullopt;
  const Expression& inner = expression.operands.front();
  const bool is_negated = is_operation(expression, "-") && inner.kind == Kind::number;
  const bool is_bytes = expression.is(Kind::other, "_binary") && inner.kind == Kind::string;
  if (!is_negated && !is_bytes && expression.kind != Kind::cast) return std::nullopt;
  std::optional<Operand> value = operand_of(inner, text);
  if (!value || value->cast) return std::nullopt;
  if (expression.kind != Kind::cast) {
    value->shape = is_negated ? Operand::Shape::negated : Operand::Shape::bytes;
    return value;
  }
  value->cast = kind_of_cast(expression);
  return value->cast ? value : std::nullopt;
}

Equalities equalities_of(const Expression& condition, Text text) {
  const std::span<const Expression> sides = condition.operands;
  Equalities found;
  if (is_operation(condition, "and")) {
    for (const Expression& side : sides) {
      if (found.size() < most_equalities) std::ranges::move(equalities_of(side, text), std::back_inserter(found));
    }
  } else if (is_operation(condition, "or")) {
    found = pinned_by_each(sides, [text](const Expression& side) { return equalities_of(side, text); });
  } else if (is_operation(condition, "in")) {
    found = pinned_by_each(sides.subspan(1), [&](const Expression& item) {
      Equalities each;
      add_equalities(sides.front(), item, text, each);
      return each;
    });
  } else if (is_equality(condition)) {
    add_equalities(sides[0], sides[1], text, found);
    add_equalities(sides[1], sides[0], text, found);
  }
  return found;
}

std::vector<std::pair<ColumnName, ColumnName>> equal_columns(const Expression& condition) {
  std::vector<std::pair<ColumnName, ColumnName>> pairs;
  if (is_operation(condition, "and")) {
    for (const Expression& side : condition.operands) {
      if (pairs.size() < most_equalities) std::ranges::move(equal_columns(side), std::back_inserter(pairs));
    }
  } else if (is_equality(condition)) {
    const std::optional<ColumnName> left = column_name_of(condition.operands[0]);
    const std::optional<ColumnName> right = column_name_of(condition.operands[1]);
    if (left && right) pairs.emplace_back(*left, *right);
  }
  return pairs;
}

}  // namespace cistern::analysis
