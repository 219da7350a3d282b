// Calls, with the many that have keywords among their arguments, and windows.
#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

using Kind = Expression::Kind;

bool has_keywords(const Name& name, bool mysql) {
  static const WordSet common("json_table json_value position substr substring trim");
  static const WordSet postgres(
      "json json_array json_arrayagg json_exists json_object json_objectagg json_query json_serialize normalize "
      "overlay xmlattributes xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize "
      "xmltable");
  static const WordSet both_mysqls("char column_add column_create column_get mid trim_oracle weight_string");
  const std::string word = folded(name.name);
  return name.qualifier.empty() && (common.contains(word) || (mysql ? both_mysqls : postgres).contains(word));
}

// The function converts something, which is not its own operand, to this type.
void add_result_type(Cursor& cursor, Expressions& out) { out.push_back(make_cast({}, parse_type(cursor))); }

void parse_keyword_arguments(Cursor& cursor, const Name& function, Expressions& out);

// The COLUMNS of JSON_TABLE and XMLTABLE.
void parse_table_columns(Cursor& cursor, const Name& function, Expressions& out) {
  const Cursor::Nesting nesting(cursor);
  do {
    Cursor column = cursor.take_until({","});
    if (!column.accept("nested")) {
      column.take_label();
      if (!column.accept_all({"for", "ordinality"})) add_result_type(column, out);
    }
    parse_keyword_arguments(column, function, out);
  } while (cursor.accept(","));
  cursor.expect_end();
}

bool is_argument_keyword(const Cursor& cursor) {
  if (cursor.is_identifier() && cursor.is(".", 1)) return false;
  return cursor.is_any({",", ":", "=>", ":=", "both", "leading", "trailing", "from", "for", "in", "placing", "similar",
                        "default", "on", "with", "unique", "passing", "by", "variadic"}) ||
         (cursor.is_any({"path", "escape", "value", "key", "content", "document", "version", "ref"}) &&
          (cursor.is_string(1) || cursor.is("(", 1))) ||
         (cursor.is_any({"array", "exists"}) && !cursor.is_any({"[", "("}, 1));
}

// Expressions, between which any keyword is passed over. One that is not reserved counts as a column, which is
// harmless.
void parse_keyword_arguments(Cursor& cursor, const Name& function, Expressions& out) {
  const bool as_names_type = cursor.mysql() || function.name == "xmlserialize";
  while (!cursor.at_end()) {
    if (cursor.is("columns") && (cursor.is("(", 1) || function.name == "xmltable")) {
      cursor.advance();
      Cursor columns = cursor.is("(") ? cursor.take_brackets() : cursor.take_until({});
      parse_table_columns(columns, function, out);
    } else if (cursor.accept("returning") || (as_names_type && cursor.accept("as"))) {
      add_result_type(cursor, out);
    } else if (cursor.accept("as") || (cursor.mysql() && cursor.accept("using"))) {
      cursor.is_string() ? void(cursor.advance()) : void(cursor.take_label());
    } else if (starts_query(cursor)) {
      out.push_back({.kind = Kind::subquery, .query = std::make_unique<Query>(parse_query(cursor))});
    } else if (cursor.accept_all({"order", "by"})) {
      parse_order(cursor, out);
    } else if (is_argument_keyword(cursor)) {
      // The word may yet be a column, or before a bracket a function.
      if (cursor.is_identifier())
        out.push_back(
            {.kind = cursor.is("(", 1) ? Kind::field : Kind::column, .name = {.name = std::string(cursor.word())}});
      cursor.advance();
    } else {
      out.push_back(parse_expression(cursor));
    }
  }
}

void parse_arguments(Cursor& cursor, Expressions& out) {
  if (cursor.at_end()) return;
  cursor.accept_any({"distinct", "distinctrow", "all"});
  do {
    if (!cursor.mysql()) cursor.accept("variadic");
    if (cursor.is_name() && cursor.is_any({"=>", ":="}, 1)) {
      cursor.advance();
      cursor.advance();
    }
    out.push_back(parse_expression(cursor));
    // A loadable function's argument may have an alias.
    if (cursor.mysql() && cursor.accept("as")) cursor.take_label();
  } while (cursor.accept(","));
  if (cursor.accept_all({"order", "by"})) parse_order(cursor, out);
  if (!cursor.mysql()) return;
  if (cursor.accept("separator")) out.push_back(parse_primary(cursor));
  if (!cursor.accept("limit")) return;
  do out.push_back(parse_primary(cursor));
  while (cursor.accept_any({",", "offset"}));
}

Expression parse_cast(Cursor& cursor) {
  Expression value = parse_expression(cursor);
  if (cursor.accept("using")) {
    cursor.advance();
    return make_cast(std::move(value), {{.name = "char"}});
  }
  cursor.expect_any({"as", ","});
  return make_cast(std::move(value), parse_type(cursor));
}

void parse_call_suffixes(Cursor& cursor, Expressions& out) {
  if (cursor.accept_all({"within", "group", "(", "order", "by"})) {
    parse_order(cursor, out);
    cursor.expect(")");
  }
  if (cursor.accept_all({"filter", "(", "where"})) {
    out.push_back(parse_expression(cursor));
    cursor.expect(")");
  }
  if (cursor.mysql() && cursor.is("from") && cursor.is("first", 1) && cursor.is_any({"over", "respect"}, 2))
    cursor.accept_all({"from", "first"});
  if (!cursor.accept_all({"respect", "nulls"})) cursor.accept_all({"ignore", "nulls"});
  if (!cursor.is("over") || !(cursor.is("(", 1) || cursor.is_identifier(1))) return;
  cursor.advance();
  Expression window{.kind = Kind::operation, .name = {.name = "over"}};
  cursor.is("(") ? parse_window(cursor, window.operands) : void(cursor.take_identifier());
  out.push_back(std::move(window));
}

void parse_frame_bound(Cursor& cursor, Expressions& out) {
  if (cursor.accept_all({"current", "row"})) return;
  out.push_back(parse_operand(cursor));
  cursor.expect_any({"preceding", "following"});
}

}  // namespace

Expression parse_call(Cursor& cursor, Name name) {
  const std::string word = name.qualifier.empty() ? folded(name.name) : std::string();
  Cursor inside = cursor.take_brackets();
  Expression call{.kind = Kind::call, .name = std::move(name)};
  if (word == "cast" || word == (cursor.mysql() ? "convert" : "treat")) {
    call = parse_cast(inside);
  } else if (word == "extract" && inside.is("from", 1)) {
    call.operands.push_back({.kind = Kind::constant, .name = {.name = folded(inside.advance())}});
    inside.advance();
    call.operands.push_back(parse_expression(inside));
  } else if (has_keywords(call.name, cursor.mysql())) {
    parse_keyword_arguments(inside, call.name, call.operands);
  } else {
    parse_arguments(inside, call.operands);
  }
  inside.expect_end();
  if (call.kind != Kind::call) return call;
  // A type with modifiers, before a literal.
  if (!cursor.mysql() && cursor.is_string())
    return make_cast(parse_primary(cursor), {std::move(call.name), Type::Form::modified});
  parse_call_suffixes(cursor, call.operands);
  return call;
}

void parse_order(Cursor& cursor, Expressions& out) {
  do {
    out.push_back(parse_expression(cursor));
    if (!cursor.mysql() && cursor.accept("using")) {
      Cursor symbol = cursor.accept("operator") ? cursor.take_brackets() : cursor;
      const bool is_bare = symbol.position() == cursor.position();
      while (symbol.is_name() || symbol.is(".")) symbol.advance();
      out.push_back({.kind = Kind::operation, .name = {.name = std::string(symbol.word())}});
      if (is_bare) cursor.advance();
    }
    cursor.accept_any({"asc", "desc"});
    if (!cursor.accept_all({"nulls", "first"})) cursor.accept_all({"nulls", "last"});
  } while (cursor.accept(","));
}

void parse_window(Cursor& cursor, Expressions& out) {
  cursor.expect("(");
  if (cursor.is_identifier() && !cursor.is_any({"partition", "rows", "range", "groups"})) cursor.advance();
  if (cursor.accept_all({"partition", "by"})) parse_order(cursor, out);
  if (cursor.accept_all({"order", "by"})) parse_order(cursor, out);
  if (cursor.accept_any({"rows", "range", "groups"})) {
    if (cursor.accept("between")) {
      parse_frame_bound(cursor, out);
      cursor.expect("and");
    }
    parse_frame_bound(cursor, out);
    if (cursor.accept("exclude")) cursor.skip_any({"current", "row", "group", "ties", "no", "others"});
  }
  cursor.expect(")");
}

}  // namespace cistern::sql
