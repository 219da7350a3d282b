// Operators, by precedence climbing. The two dialects order them alike wherever the order matters to the analysis.
#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

using Kind = Expression::Kind;

// The loosest first.
enum class Level : std::uint8_t {
  none,
  disjunction,
  exclusion,
  conjunction,
  negation,
  test,
  comparison,
  predicate,
  other,
  sum,
  product,
  power,
  suffix,
  sign,
};

Expression parse_above(Cursor& cursor, Level level);

bool is_operator_symbol(const Cursor& cursor) {
  return cursor.kind() == TokenKind::symbol && chars::is(cursor.word().front(), chars::operation) && !cursor.is("=>");
}

bool starts_predicate(const Cursor& cursor, std::size_t at) {
  if (cursor.is("in", at)) return cursor.is("(", at + 1);
  if (cursor.is_any({"like", "between"}, at)) return true;
  if (!cursor.mysql()) return cursor.is("ilike", at) || (cursor.is("similar", at) && cursor.is("to", at + 1));
  return cursor.is_any({"regexp", "rlike"}, at) || (cursor.is("sounds", at) && cursor.is("like", at + 1)) ||
         (cursor.is("member", at) && cursor.is_any({"of", "("}, at + 1));
}

Level level_of_symbol(std::string_view symbol, bool mysql) {
  // Under PIPES_AS_CONCAT `||` binds more tightly. Taking it for OR only hides conditions.
  if (mysql && symbol == "||") return Level::disjunction;
  if (mysql && symbol == "&&") return Level::conjunction;
  if (one_of(symbol, {"=", "<", ">", "<=", ">=", "<>", "!="}) || (mysql && symbol == "<=>")) return Level::comparison;
  if (symbol == "+" || symbol == "-") return Level::sum;
  if (symbol == "*" || symbol == "/" || symbol == "%") return Level::product;
  if (mysql && (symbol == "->" || symbol == "->>")) return Level::suffix;
  return symbol == "^" ? Level::power : Level::other;
}

// Of the operator at the cursor.
Level level_at(const Cursor& cursor) {
  if (is_operator_symbol(cursor)) return level_of_symbol(cursor.word(), cursor.mysql());
  if (cursor.kind() != TokenKind::word) return Level::none;
  const std::string_view word = cursor.word();
  if (word == "or") return Level::disjunction;
  if (word == "and") return Level::conjunction;
  if (word == "is") return Level::test;
  if (starts_predicate(cursor, word == "not" ? 1 : 0)) return Level::predicate;
  if (word == "collate" || (word == "at" && cursor.is_any({"time", "local"}, 1))) return Level::suffix;
  if (cursor.mysql()) {
    if (word == "xor") return Level::exclusion;
    return word == "div" || word == "mod" ? Level::product : Level::none;
  }
  if (word == "isnull" || word == "notnull") return Level::test;
  return word == "overlaps" || (word == "operator" && cursor.is("(", 1)) ? Level::other : Level::none;
}

Name take_operator(Cursor& cursor) {
  Name name;
  const bool is_spelled_out = cursor.accept_all({"operator", "("});
  while (is_spelled_out && cursor.is_name()) {
    name.qualifier = cursor.take_label();
    cursor.expect(".");
  }
  name.name = cursor.word();
  cursor.advance();
  if (is_spelled_out) cursor.expect(")");
  if (name.name == "!=") name.name = "<>";
  if (cursor.mysql() && name.name == "&&") name.name = "and";
  return name;
}

Expression parse_right_side(Cursor& cursor, Level level) {
  if (!cursor.is_any({"any", "some", "all"}) || !cursor.is("(", 1)) return parse_above(cursor, level);
  const Kind kind = cursor.is("all") ? Kind::other : Kind::any;
  cursor.advance();
  return make_node(kind, {}, parse_primary(cursor));
}

Expression parse_test(Cursor& cursor, Expression left) {
  Expression result = make_node(Kind::operation, "is", std::move(left));
  if (cursor.accept_any({"isnull", "notnull"})) return result;
  cursor.expect("is");
  cursor.accept("not");
  if (cursor.accept_all({"distinct", "from"})) {
    result.name.name = "distinct";
    result.operands.push_back(parse_above(cursor, Level::test));
  } else if (cursor.accept("json")) {
    cursor.accept_any({"value", "array", "object", "scalar"});
    if (cursor.accept_all({"with", "unique"}) || cursor.accept_all({"without", "unique"})) cursor.accept("keys");
  } else {
    cursor.accept_any({"nfc", "nfd", "nfkc", "nfkd"});
    cursor.expect_any({"null", "true", "false", "unknown", "document", "normalized"});
  }
  return result;
}

Expression parse_predicate(Cursor& cursor, Expression left) {
  const bool is_negated = cursor.accept("not");
  const std::string_view word = cursor.word();
  cursor.advance();
  Expression result = make_node(Kind::operation, word, std::move(left));
  if (word == "in" && opens_query(cursor)) {
    result.operands.push_back({.kind = Kind::subquery, .query = parse_subquery(cursor)});
  } else if (word == "in") {
    cursor.expect("(");
    parse_expressions(cursor, result.operands);
    cursor.expect(")");
  } else if (word == "between") {
    if (!cursor.mysql()) cursor.accept_any({"symmetric", "asymmetric"});
    result.operands.push_back(parse_above(cursor, Level::negation));
    cursor.expect("and");
    result.operands.push_back(parse_above(cursor, cursor.mysql() ? Level::comparison : Level::predicate));
  } else {
    if (one_of(word, {"similar", "sounds", "member"})) cursor.accept_any({"to", "like", "of"});
    result.operands.push_back(parse_right_side(cursor, Level::predicate));
    if (cursor.accept("escape")) result.operands.push_back(parse_above(cursor, Level::predicate));
  }
  return is_negated ? make_node(Kind::operation, "not", std::move(result)) : std::move(result);
}

Expression parse_suffix(Cursor& cursor, Expression left) {
  if (cursor.accept("collate")) {
    cursor.is_string() ? void(cursor.advance()) : void(cursor.take_name());
    return make_node(Kind::operation, "collate", std::move(left));
  }
  Expression result = make_node(Kind::call, "timezone", std::move(left));
  if (cursor.accept_all({"at", "local"})) return result;
  Cursor::require(cursor.accept_all({"at", "time", "zone"}));
  result.operands.push_back(parse_above(cursor, Level::suffix));
  if (cursor.mysql()) result.name.name = "convert_tz";
  return result;
}

Expression parse_prefixed(Cursor& cursor) {
  if (cursor.accept("not")) return make_node(Kind::operation, "not", parse_above(cursor, Level::negation));
  if (cursor.mysql() && cursor.accept("binary"))
    return make_cast(parse_above(cursor, Level::suffix), {{.name = "binary"}});
  const bool is_spelled_out = !cursor.mysql() && cursor.is("operator") && cursor.is("(", 1);
  if (!is_spelled_out && (!is_operator_symbol(cursor) || cursor.is("*"))) return parse_primary(cursor);
  const bool is_sign = cursor.is_any({"+", "-"}) || (cursor.mysql() && cursor.is_any({"!", "~"}));
  Cursor::require(is_sign || (!cursor.mysql() && level_at(cursor) == Level::other));
  Expression result{.kind = Kind::operation, .name = take_operator(cursor)};
  result.operands.push_back(parse_above(cursor, is_sign ? Level::sign : Level::other));
  return result;
}

Expression parse_above(Cursor& cursor, Level level) {
  Cursor::Nesting nesting(cursor);
  Expression left = parse_prefixed(cursor);
  std::string run;  // The operator that made `left` here, if another operand can simply be added.
  for (Level next = level_at(cursor); next > level; next = level_at(cursor)) {
    if (next == Level::test || next == Level::predicate || (next == Level::suffix && !is_operator_symbol(cursor))) {
      nesting.deepen();
      run.clear();
      const auto parse = next == Level::test ? parse_test : (next == Level::predicate ? parse_predicate : parse_suffix);
      left = parse(cursor, std::move(left));
      continue;
    }
    Name name = take_operator(cursor);
    if (name.name != run || !name.qualifier.empty()) {
      nesting.deepen();
      run = next != Level::comparison && name.qualifier.empty() ? name.name : std::string();
      left = make_node(Kind::operation, {}, std::move(left));
      left.name = std::move(name);
    }
    left.operands.push_back(parse_right_side(cursor, next));
  }
  return left;
}

}  // namespace

Expression parse_expression(Cursor& cursor) { return parse_above(cursor, Level::none); }

Expression parse_operand(Cursor& cursor) { return parse_above(cursor, Level::predicate); }

void parse_expressions(Cursor& cursor, Expressions& out) {
  do out.push_back(parse_expression(cursor));
  while (cursor.accept(","));
}

}  // namespace cistern::sql
