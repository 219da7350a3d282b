// The operands of an expression: literals, names, brackets, and the forms that start with a keyword.
#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

using Kind = Expression::Kind;

Expression take_literal(Cursor& cursor, Kind kind) {
  Expression result{.kind = kind, .ordinal = cursor.tokens().ordinal(cursor.position())};
  result.text = cursor.advance();
  return result;
}

Expression parse_string(Cursor& cursor) {
  if (cursor.kind() == TokenKind::string && !cursor.is_string(1)) {
    Expression result = take_literal(cursor, Kind::string);
    if (!cursor.mysql() && cursor.accept("uescape")) cursor.take_string();
    return result;
  }
  // MySQL joins strings that follow each other, and a double-quoted one may be a column.
  Cursor::require(cursor.mysql());
  Expression result{.kind = Kind::other};
  if (cursor.kind() == TokenKind::ambiguous)
    result.operands.push_back({.kind = Kind::column, .name = cursor.take_name()});
  while (cursor.is_string()) cursor.advance();
  return result;
}

Expression parse_variable(Cursor& cursor) {
  std::string name(cursor.word());
  cursor.advance();
  if ((name.ends_with('.') || name == "@@") && cursor.is_name()) name += folded(cursor.take_label());
  if (cursor.accept(".")) name += '.' + folded(cursor.take_label());
  std::erase(name, '`');
  return {.kind = Kind::variable, .name = {.name = std::move(name)}};
}

Expression parse_brackets(Cursor& cursor) {
  if (opens_query(cursor)) return {.kind = Kind::subquery, .query = parse_subquery(cursor)};
  Expression row{.kind = Kind::row};
  cursor.expect("(");
  if (!cursor.is(")")) parse_expressions(cursor, row.operands);
  cursor.expect(")");
  return row.operands.size() == 1 ? std::move(row.operands.front()) : std::move(row);
}

Expression parse_array(Cursor& cursor) {
  const Cursor::Nesting nesting(cursor);
  Expression array{.kind = Kind::array};
  cursor.expect("[");
  if (cursor.accept("]")) return array;
  do array.operands.push_back(cursor.is("[") ? parse_array(cursor) : parse_expression(cursor));
  while (cursor.accept(","));
  cursor.expect("]");
  return array;
}

// Its operands are its results, and last a `when` with the conditions, or a `matches` with the values to compare.
Expression parse_case(Cursor& cursor) {
  Expression result{.kind = Kind::operation, .name = {.name = "case"}};
  Expression conditions{.kind = Kind::operation, .name = {.name = "when"}};
  if (!cursor.is("when")) {
    conditions.name.name = "matches";
    conditions.operands.push_back(parse_expression(cursor));
  }
  while (cursor.accept("when")) {
    conditions.operands.push_back(parse_expression(cursor));
    cursor.expect("then");
    result.operands.push_back(parse_expression(cursor));
  }
  if (cursor.accept("else")) result.operands.push_back(parse_expression(cursor));
  cursor.expect("end");
  result.operands.push_back(std::move(conditions));
  return result;
}

Expression parse_interval(Cursor& cursor) {
  static const WordSet units(
      "day day_hour day_microsecond day_minute day_second hour hour_microsecond hour_minute hour_second microsecond "
      "minute minute_microsecond minute_second month quarter second second_microsecond week year year_month "
      "sql_tsi_day sql_tsi_hour sql_tsi_minute sql_tsi_month sql_tsi_quarter sql_tsi_second sql_tsi_week sql_tsi_year");
  if (cursor.is("(")) {
    Cursor inside = Cursor(cursor).take_brackets();
    inside.take_until({","});
    if (!inside.at_end()) return parse_call(cursor, {.name = "interval"});
  }
  Expression result = make_node(Kind::interval, {}, parse_expression(cursor));
  result.name.name = cursor.word();
  Cursor::require(units.contains(result.name.name));
  cursor.advance();
  return result;
}

Expression parse_match(Cursor& cursor) {
  Expression result{.kind = Kind::operation, .name = {.name = "against"}};
  const bool has_brackets = cursor.accept("(");
  do result.operands.push_back({.kind = Kind::column, .name = cursor.take_name()});
  while (cursor.accept(","));
  if (has_brackets) cursor.expect(")");
  Cursor::require(cursor.accept_all({"against", "("}));
  result.operands.push_back(parse_operand(cursor));
  cursor.skip_any({"in", "natural", "language", "boolean", "mode", "with", "query", "expansion"});
  cursor.expect(")");
  return result;
}

// ODBC's `{d '2020-01-01'}` and `{fn f()}`.
Expression parse_escape(Cursor& cursor) {
  const std::string type = folded(cursor.take_label());
  Expression value = parse_expression(cursor);
  cursor.expect("}");
  if (!one_of(type, {"d", "t", "ts"})) return value;
  return make_cast(std::move(value), {{.name = type == "t" ? "time" : "datetime"}});
}

bool is_keyword_value(const Cursor& cursor) {
  static const WordSet common(
      "current_date current_role current_time current_timestamp current_user localtime localtimestamp");
  static const WordSet postgres("current_catalog current_schema session_user system_user user");
  static const WordSet mysql("utc_date utc_time utc_timestamp");
  const std::string_view word = cursor.word();
  return !cursor.is_any({"(", "."}, 1) && (common.contains(word) || (cursor.mysql() ? mysql : postgres).contains(word));
}

Expression take_word(Cursor& cursor, Kind kind) {
  Expression result{.kind = kind, .name = {.name = std::string(cursor.word())}};
  cursor.advance();
  return result;
}

// Any other word before a string is a column with an alias.
bool is_character_set(std::string_view word) {
  static const WordSet sets(
      "armscii8 ascii big5 binary cp1250 cp1251 cp1256 cp1257 cp850 cp852 cp866 cp932 dec8 eucjpms euckr filename "
      "gb18030 gb2312 gbk geostd8 greek hebrew hp8 keybcs2 koi8r koi8u latin1 latin2 latin5 latin7 macce macroman sjis "
      "swe7 tis620 ucs2 ujis utf16 utf16le utf32 utf8 utf8mb3 utf8mb4");
  return word.starts_with('_') && sets.contains(word.substr(1));
}

std::optional<Expression> parse_mysql_form(Cursor& cursor) {
  if (cursor.accept("interval")) return parse_interval(cursor);
  if (cursor.accept("match")) return parse_match(cursor);
  for (const auto& [word, function] : {std::pair("next", "nextval"), {"previous", "lastval"}}) {
    if (cursor.accept_all({word, "value", "for"}))
      return make_node(Kind::call, function, {.kind = Kind::column, .name = cursor.take_name()});
  }
  if (cursor.is_any({"date", "time", "timestamp"}) && cursor.is_string(1)) {
    Type type{take_word(cursor, Kind::keyword).name};
    return make_cast(parse_string(cursor), std::move(type));
  }
  // A character set before a literal.
  if (is_character_set(cursor.word()) && (cursor.is_string(1) || cursor.kind(1) == TokenKind::number)) {
    Expression introduced = take_word(cursor, Kind::other);
    introduced.operands.push_back(parse_primary(cursor));
    return introduced;
  }
  return std::nullopt;
}

std::optional<Expression> parse_postgres_form(Cursor& cursor) {
  if (cursor.accept("array")) {
    if (cursor.is("[")) return parse_array(cursor);
    return make_node(Kind::array, {}, {.kind = Kind::subquery, .query = parse_subquery(cursor)});
  }
  if (cursor.accept_all({"collation", "for"})) return parse_call(cursor, {.name = "pg_collation_for"});
  return parse_typed_literal(cursor);
}

std::optional<Expression> parse_keyword_form(Cursor& cursor) {
  if (cursor.is_any({"null", "true", "false"}) || (cursor.is("default") && !cursor.is("(", 1)))
    return take_word(cursor, Kind::constant);
  if (is_keyword_value(cursor)) return take_word(cursor, Kind::keyword);
  if (cursor.accept("case")) return parse_case(cursor);
  if (cursor.is("exists") && cursor.is("(", 1)) {
    cursor.advance();
    return make_node(Kind::operation, "exists", {.kind = Kind::subquery, .query = parse_subquery(cursor)});
  }
  if (cursor.accept_all({"row", "("})) {
    Expression row{.kind = Kind::row};
    if (!cursor.is(")")) parse_expressions(cursor, row.operands);
    cursor.expect(")");
    return row;
  }
  return cursor.mysql() ? parse_mysql_form(cursor) : parse_postgres_form(cursor);
}

bool may_name_function(const Cursor& cursor) {
  static const WordSet reserved(
      "cast current_date current_role current_schema current_time current_timestamp current_user default if insert "
      "left like localtime localtimestamp mod overlaps repeat replace right values");
  return cursor.is_identifier() || reserved.contains(cursor.word());
}

Expression parse_named(Cursor& cursor) {
  // To MySQL a reserved word is a name if a dot follows at once.
  Cursor::require(cursor.is("(", 1) ? may_name_function(cursor) : cursor.is_identifier() || cursor.is(".", 1));
  Name name = cursor.take_name();
  if (cursor.is("(")) return parse_call(cursor, std::move(name));
  if (cursor.accept_all({".", "*"})) return {.kind = Kind::all_columns, .name = {name.name, {}, name.qualifier}};
  if (!cursor.mysql() && cursor.is_string()) return make_cast(parse_string(cursor), {std::move(name)});
  return {.kind = Kind::column, .name = std::move(name)};
}

Expression parse_atom(Cursor& cursor) {
  switch (cursor.kind()) {
    case TokenKind::number: return take_literal(cursor, Kind::number);
    case TokenKind::parameter: return take_literal(cursor, Kind::parameter);
    case TokenKind::string: return parse_string(cursor);
    case TokenKind::ambiguous: return cursor.is_any({".", "("}, 1) ? parse_named(cursor) : parse_string(cursor);
    case TokenKind::variable: {
      Expression variable = parse_variable(cursor);
      if (!cursor.accept(":=")) return variable;
      Expression assignment = make_node(Kind::operation, ":=", std::move(variable));
      assignment.operands.push_back(parse_expression(cursor));
      return assignment;
    }
    case TokenKind::symbol:
      if (cursor.accept("*")) return {.kind = Kind::all_columns};
      if (cursor.accept("{")) return parse_escape(cursor);
      return cursor.mysql() && cursor.accept(".") ? parse_named(cursor) : parse_brackets(cursor);
    case TokenKind::word:
      if (std::optional<Expression> form = parse_keyword_form(cursor)) return std::move(*form);
      break;
    default: break;
  }
  return parse_named(cursor);
}

Expression parse_subscript(Cursor& cursor, Expression array) {
  Expression result = make_node(Kind::operation, "[]", std::move(array));
  if (!cursor.is(":")) result.operands.push_back(parse_expression(cursor));
  if (cursor.accept(":") && !cursor.is("]")) result.operands.push_back(parse_expression(cursor));
  cursor.expect("]");
  return result;
}

}  // namespace

Expression parse_primary(Cursor& cursor) {
  Cursor::Nesting nesting(cursor);
  Expression result = parse_atom(cursor);
  while (!cursor.mysql() && cursor.is_any({"::", "[", "."})) {
    nesting.deepen();
    if (cursor.accept("::")) {
      result = make_cast(std::move(result), parse_type(cursor));
    } else if (cursor.accept("[")) {
      result = parse_subscript(cursor, std::move(result));
    } else if (cursor.accept_all({".", "*"})) {
      result = make_node(Kind::all_columns, {}, std::move(result));
    } else {
      cursor.advance();
      result = make_node(Kind::field, cursor.take_label(), std::move(result));
    }
  }
  return result;
}

}  // namespace cistern::sql
