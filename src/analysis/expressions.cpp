#include "analysis/expressions.hpp"

#include "analysis/calls.hpp"
#include "analysis/queries.hpp"
#include "analysis/settings.hpp"
#include "sql/literals.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::Expression;
using Kind = Expression::Kind;

bool is_constant(const Expression& expression) {
  const bool is_list = expression.kind == Kind::any || expression.kind == Kind::array;
  return expression.kind == Kind::string || expression.kind == Kind::parameter ||
         (is_list && std::ranges::all_of(expression.operands, is_constant));
}

// Whether a constant that meets this class cannot be taken for today's date or time.
bool is_plain_use(ValueClass meets, const Scope& scope) {
  return meets == (scope.mysql() ? ValueClass::time : ValueClass::text);
}

ValueClass analyse_string(const Expression& literal, const Scope& scope, ValueClass meets) {
  if (scope.mysql()) return ValueClass::literal;
  if (scope.code.origin == Origin::client) {
    if (is_plain_use(meets, scope)) scope.findings().constants.plain_literals.push_back(literal.ordinal);
  } else if (!is_plain_use(meets, scope) && sql::literal_reads_clock(literal.text, scope.code.syntax)) {
    scope.findings().bypass(Reason::volatile_value);
  }
  return ValueClass::literal;
}

ValueClass analyse_parameter(const Expression& parameter, const Scope& scope, ValueClass meets) {
  if (scope.code.origin == Origin::client) {
    ConstantUses::Count& uses = scope.findings().constants.parameters[parameter.ordinal];
    ++uses.all;
    uses.plain += is_plain_use(meets, scope) ? 1 : 0;
    return ValueClass::literal;
  }
  if (scope.code.routine == nullptr || scope.code.routine->parameters.empty()) return ValueClass::unknown;
  // The languages number them differently, so it may be any.
  ValueClass result = ValueClass::other;
  for (const catalog::RoutineParameter& each : scope.code.routine->parameters)
    result = merge_classes(scope.reach, result, class_of_type(scope.reach, each.type_name));
  return result;
}

std::optional<ValueClass> class_of_variable(const sql::Name& name, const Scope& scope) {
  const ScopeVariable* const variable = scope.find_variable(name.qualifier.empty() ? name.name : name.qualifier);
  if (variable == nullptr) return std::nullopt;
  if (name.qualifier.empty()) return variable->value_class;
  return variable->fields ? scope.find_in(*variable->fields, name.name).value_or(ValueClass::unknown)
                          : ValueClass::unknown;
}

ValueClass analyse_column(const sql::Name& name, const Scope& scope) {
  const std::optional<ValueClass> column = scope.find_column(name);
  const std::optional<ValueClass> variable = class_of_variable(name, scope);
  if (column && variable && column != variable)
    return scope.mysql() ? std::max(*column, *variable) : ValueClass::unknown;
  if (column || variable) return column ? *column : *variable;
  if (scope.mysql()) {
    // Under MariaDB's Oracle mode.
    const std::string word = sql::folded(name.name);
    const bool is_function =
        name.qualifier.empty() ? word == "rownum" || word == "sysdate" : word == "nextval" || word == "currval";
    if (is_function) call_function({.name = word == "currval" ? "lastval" : word}, {}, scope);
    return ValueClass::unknown;
  }
  if (is_system_column(name.name)) scope.findings().bypass(Reason::connection_value);
  // PostgreSQL reads `t.f` as `f(t)` when `t` has no such column.
  if (!name.qualifier.empty()) {
    scope.findings().calls_by_column_name |= !scope.reach.names.routines({.name = name.name}, std::nullopt).empty();
    const ScopeTable* const table = scope.find_table(name.qualifier);
    const bool is_scalar = table != nullptr && table->row.columns.size() == 1;
    call_if_function({.name = name.name}, is_scalar ? table->row.columns[0].value_class : ValueClass::other, scope);
  }
  return ValueClass::unknown;
}

// Constants come last, since they take their type from the others.
ValueClass analyse_alike(std::span<const Expression> operands, const Scope& scope) {
  ValueClass result = ValueClass::literal;
  for (const Expression& operand : operands) {
    if (!is_constant(operand)) result = merge_classes(scope.reach, result, analyse_expression(operand, scope));
  }
  const ValueClass met = result;
  for (const Expression& operand : operands) {
    if (is_constant(operand)) result = merge_classes(scope.reach, result, analyse_expression(operand, scope, met));
  }
  return result;
}

// The operators that PostgreSQL runs for a keyword.
std::vector<std::string_view> operators_behind(std::string_view word) {
  if (sql::one_of(word, {"in", "matches", "distinct"})) return {"=", "<>"};
  if (word == "between") return {"<=", ">=", "<", ">"};
  if (word == "like") return {"~~", "!~~"};
  if (word == "ilike") return {"~~*", "!~~*"};
  if (word == "similar") return {"~", "!~"};
  return {word};
}

bool is_comparison(std::string_view name) {
  static const sql::WordSet names(
      "= <> < > <= >= <=> between distinct ilike in like matches similar ~ ~* ~~ ~~* !~ !~* !~~ !~~*");
  return names.contains(name);
}

ValueClass analyse_arithmetic(const Expression& operation, const Scope& scope) {
  const ValueClass operands = analyse_alike(operation.operands, scope);
  if (scope.mysql()) {
    const auto is_interval = [](const Expression& each) { return each.kind == Kind::interval; };
    return std::ranges::any_of(operation.operands, is_interval) ? operands : ValueClass::other;
  }
  return operands == ValueClass::other ? ValueClass::other : ValueClass::date;
}

ValueClass analyse_operation(const Expression& operation, const Scope& scope) {
  const std::string& name = operation.name.name;
  const sql::Expressions& operands = operation.operands;
  bool runs_routine = false;
  for (const std::string_view symbol : operators_behind(name))
    runs_routine |= use_operator(scope.reach, symbol, operation.name, scope.code);
  ValueClass result = ValueClass::other;
  if (is_comparison(name)) {
    analyse_alike(operands, scope);
  } else if (sql::one_of(name, {"+", "-", "*", "/", "%", "^"})) {
    result = analyse_arithmetic(operation, scope);
  } else if (name == "case") {
    analyse_expression(operands.back(), scope);
    result = analyse_alike(std::span(operands).first(operands.size() - 1), scope);
  } else if (name == "||" && !scope.mysql()) {
    result = analyse_alike(operands, scope) <= ValueClass::text ? ValueClass::text : ValueClass::unknown;
  } else if (name == "collate" || name == "[]" || name == ":=") {
    if (name == ":=" && scope.mysql()) assign_user_variable(operands.front().name.name, scope.findings());
    result = analyse_expression(operands.front(), scope);
    for (const Expression& other : std::span(operands).subspan(1)) analyse_expression(other, scope);
  } else {
    analyse_expressions(operands, scope);
    // A full-text score, and the number of rows examined, depend on other rows.
    scope.findings().spans_rows |= name == "against" || name == "examined";
    const bool is_logical = sql::one_of(name, {"and", "or", "not", "is", "exists", "when"});
    if (!scope.mysql() && !is_logical) result = name.ends_with(">>") ? ValueClass::text : ValueClass::unknown;
    if (name == "over") result = ValueClass::literal;
  }
  return runs_routine ? ValueClass::unknown : result;
}

ValueClass analyse_cast(const Expression& cast, const Scope& scope) {
  const ValueClass target = class_of_type(scope.reach, cast.name.name);
  const Expression& operand = cast.operands.front();
  const ValueClass source = analyse_expression(operand, scope, target);
  // A column of JSON_TABLE or its kin has no operand, and is made from text.
  const bool is_made_from_text = operand.kind == Kind::other && operand.operands.empty();
  convert_class(scope.reach, is_made_from_text ? ValueClass::text : source, target);
  convert_to_type(cast.name, scope);
  return target;
}

// An interval of a day or more needs a date.
ValueClass analyse_interval(const Expression& interval, const Scope& scope) {
  analyse_expression(interval.operands.front(), scope);
  const std::string& unit = interval.name.name;
  const bool is_short = unit.starts_with("hour") || unit.starts_with("mi") || unit.starts_with("second");
  return is_short ? ValueClass::literal : ValueClass::date;
}

ValueClass analyse_parts(const Expression& whole, const Scope& scope, ValueClass meets) {
  ValueClass result = ValueClass::literal;
  for (const Expression& part : whole.operands)
    result = merge_classes(scope.reach, result, analyse_expression(part, scope, meets));
  return result;
}

ValueClass analyse_subquery(const sql::Query& query, const Scope& scope) {
  scope.findings().has_subquery = true;
  const Row row = analyse_query(query, scope);
  ValueClass result = row.is_complete ? ValueClass::literal : ValueClass::unknown;
  for (const NamedValue& column : row.columns) result = merge_classes(scope.reach, result, column.value_class);
  return result;
}

}  // namespace

ValueClass analyse_expression(const Expression& expression, const Scope& scope, ValueClass meets) {
  switch (expression.kind) {
    case Kind::number: return ValueClass::other;
    case Kind::constant: return ValueClass::literal;
    case Kind::string: return analyse_string(expression, scope, meets);
    case Kind::parameter: return analyse_parameter(expression, scope, meets);
    case Kind::keyword: {
      const Builtin builtin = classify_keyword(scope.code.syntax.engine, expression.name.name);
      apply_builtin(builtin, scope.findings());
      return builtin == Builtin::changing ? ValueClass::date : ValueClass::text;
    }
    case Kind::variable: read_variable(expression.name.name, scope); return ValueClass::other;
    case Kind::column: return analyse_column(expression.name, scope);
    case Kind::all_columns: analyse_expressions(expression.operands, scope); return ValueClass::unknown;
    case Kind::field:
      if (is_system_column(expression.name.name)) scope.findings().bypass(Reason::connection_value);
      call_if_function(expression.name, analyse_parts(expression, scope, ValueClass::unknown), scope);
      return ValueClass::unknown;
    case Kind::call: return call_function(expression.name, expression.operands, scope);
    case Kind::operation: return analyse_operation(expression, scope);
    case Kind::cast: return analyse_cast(expression, scope);
    case Kind::interval: return analyse_interval(expression, scope);
    case Kind::any:
    case Kind::array: return analyse_parts(expression, scope, meets);
    case Kind::subquery: return analyse_subquery(*expression.query, scope);
    case Kind::row:
    case Kind::other: break;
  }
  return analyse_parts(expression, scope, ValueClass::unknown);
}

void analyse_expressions(const sql::Expressions& expressions, const Scope& scope) {
  for (const Expression& expression : expressions) analyse_expression(expression, scope);
}

std::optional<std::string> literal_value(const Expression& expression, const Scope& scope) {
  const Expression& literal = expression.is(Kind::cast, "text") ? expression.operands.front() : expression;
  if (literal.kind != Kind::string || scope.findings().hides_literals) return std::nullopt;
  scope.findings().plan.bound_to_literals |= scope.code.origin == Origin::client;
  return sql::string_value(literal.text, scope.code.syntax);
}

void assign_variable(const Expression& target, const Row& values, const Scope& scope) {
  const bool is_single = values.is_complete && values.columns.size() == 1;
  const ValueClass value = is_single ? values.columns.front().value_class : ValueClass::unknown;
  if (target.kind == Kind::variable) return assign_user_variable(target.name.name, scope.findings());
  const ScopeVariable* const variable =
      target.kind == Kind::column && target.name.qualifier.empty() ? scope.find_variable(target.name.name) : nullptr;
  if (variable == nullptr || !variable->fields) {
    const bool is_name = target.kind == Kind::column;
    const ValueClass own = is_name ? class_of_variable(target.name, scope).value_or(ValueClass::unknown)
                                   : analyse_expression(target, scope);
    return convert_class(scope.reach, value, own);
  }
  const std::vector<NamedValue>& fields = variable->fields->columns;
  for (std::size_t index = 0; index < fields.size(); ++index) {
    const bool is_known = index < values.columns.size() && (!is_single || fields.size() == 1);
    convert_class(scope.reach, is_known ? values.columns[index].value_class : ValueClass::unknown,
                  fields[index].value_class);
  }
}

void assign_variables(const sql::Expressions& targets, const Row& values, const Scope& scope) {
  if (targets.size() == 1) return assign_variable(targets.front(), values, scope);
  for (std::size_t index = 0; index < targets.size(); ++index) {
    assign_variable(targets[index], index < values.columns.size() ? Row{{values.columns[index]}} : Row{{}, false},
                    scope);
  }
}

}  // namespace cistern::analysis
