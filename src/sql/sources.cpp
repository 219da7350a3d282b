// What stands in FROM.
#include "sql/grammar.hpp"

namespace cistern::sql {
namespace {

void parse_column_definitions(Cursor& cursor, Source& source) {
  cursor.expect("(");
  do {
    source.column_aliases.push_back(cursor.take_label());
    if (!cursor.is_any({",", ")"})) source.column_types.push_back(parse_type(cursor));
    if (cursor.accept("collate")) cursor.take_name();
  } while (cursor.accept(","));
  cursor.expect(")");
}

void parse_source_alias(Cursor& cursor, Source& source) {
  if (cursor.is("as") && cursor.is("(", 1)) {
    cursor.advance();
    return parse_column_definitions(cursor, source);
  }
  // No table is called `set` without AS, since that would hide an UPDATE's own clause.
  if (cursor.is("set")) return;
  if (cursor.mysql()) cursor.accept("=");
  source.alias = parse_alias(cursor);
  if (!source.alias.empty() && cursor.is("(")) parse_column_definitions(cursor, source);
}

void parse_period(Cursor& cursor, Source& source) {
  if (!cursor.accept_all({"for", "system_time"})) return;
  source.rows = Source::Rows::history;
  if (cursor.accept("all")) return;
  Cursor::require(cursor.accept_all({"as", "of"}) || cursor.accept_any({"from", "between"}));
  const auto parse_moment = [&] {
    if (!cursor.is_string(1)) cursor.accept_any({"timestamp", "transaction"});
    source.expressions.push_back(parse_operand(cursor));
  };
  parse_moment();
  if (cursor.accept_any({"to", "and"})) parse_moment();
}

void skip_index_hints(Cursor& cursor) {
  while (cursor.is_any({"use", "force", "ignore"}) && cursor.is_any({"index", "key"}, 1)) {
    cursor.skip_any({"use", "force", "ignore", "index", "key", "for", "join", "order", "group", "by"});
    cursor.skip_brackets();
  }
}

Source parse_table_source(Cursor& cursor) {
  Source source = parse_table(cursor);
  if (cursor.mysql()) parse_period(cursor, source);
  parse_source_alias(cursor, source);
  if (cursor.mysql()) skip_index_hints(cursor);
  if (!cursor.mysql() && cursor.accept("tablesample")) {
    source.rows = Source::Rows::sample;
    cursor.take_name();
    source.expressions.push_back(parse_primary(cursor));
    if (cursor.accept("repeatable")) source.expressions.push_back(parse_primary(cursor));
  }
  return source;
}

Source parse_function_source(Cursor& cursor) {
  Source source{.kind = Source::Kind::function};
  if (cursor.accept_all({"rows", "from", "("})) {
    do {
      source.expressions.push_back(parse_primary(cursor));
      if (cursor.accept("as")) parse_column_definitions(cursor, source);
    } while (cursor.accept(","));
    cursor.expect(")");
    source.column_aliases.clear();
  } else {
    source.expressions.push_back(parse_primary(cursor));
  }
  source.name = source.expressions.front().name;
  cursor.accept_all({"with", "ordinality"});
  parse_source_alias(cursor, source);
  return source;
}

Source make_join(Source left, Source right) {
  Source join{.kind = Source::Kind::join};
  join.sides.push_back(std::move(left));
  join.sides.push_back(std::move(right));
  return join;
}

Source parse_bracketed_sources(Cursor& cursor) {
  Source group{.kind = Source::Kind::join};
  cursor.expect("(");
  parse_sources(cursor, group.sides);
  cursor.expect(")");
  if (!cursor.mysql()) parse_source_alias(cursor, group);
  return group;
}

bool starts_function_source(const Cursor& cursor) {
  if (!cursor.mysql() && cursor.is_name() && !cursor.is_identifier()) return !cursor.is("only");
  if (!cursor.mysql() && cursor.is("rows") && cursor.is("from", 1)) return true;
  std::size_t last = 0;
  while (cursor.is(".", last + 1)) last += 2;
  return cursor.is("(", last + 1);
}

Source parse_factor(Cursor& cursor) {
  const Cursor::Nesting nesting(cursor);
  if (cursor.is("lateral") && (!cursor.mysql() || cursor.is("(", 1))) cursor.advance();
  if (opens_query(cursor)) {
    Source source{.kind = Source::Kind::query, .query = parse_subquery(cursor)};
    if (cursor.mysql()) parse_period(cursor, source);
    parse_source_alias(cursor, source);
    return source;
  }
  if (cursor.is("(")) return parse_bracketed_sources(cursor);
  if (cursor.accept("{")) {
    cursor.take_label();
    Source source = parse_source(cursor);
    cursor.expect("}");
    return source;
  }
  return starts_function_source(cursor) ? parse_function_source(cursor) : parse_table_source(cursor);
}

bool starts_join(const Cursor& cursor) {
  return cursor.is_any(
      {"join", "inner", "cross", "left", "right", "natural", cursor.mysql() ? "straight_join" : "full"});
}

// Whether an ON or a USING is left for the join whose right side ends here, after those of the joins that follow.
bool has_later_condition(Cursor cursor) {
  for (std::ptrdiff_t open = 0; !cursor.ends_statement() && !cursor.is_any({")", "}", ",", "where", "union"});) {
    if (cursor.is_any({"on", "using"}) && !cursor.is_any({"duplicate", "conflict"}, 1) && open-- == 0) return true;
    if (cursor.is_any({"natural", "cross"}) && (!cursor.mysql() || cursor.is("natural"))) --open;
    if (cursor.is_any({"join", "straight_join"})) ++open;
    cursor.skip();
  }
  return false;
}

Source parse_join(Cursor& cursor, Source left) {
  const bool is_natural = cursor.accept("natural");
  const bool takes_no_condition = is_natural || (!cursor.mysql() && cursor.is("cross"));
  Source::Join kind = Source::Join::inner;
  if (cursor.accept("left")) kind = Source::Join::left;
  if (cursor.accept("right")) kind = Source::Join::right;
  if (cursor.accept("full")) kind = Source::Join::full;
  cursor.accept_any({"inner", "cross", "outer"});
  cursor.expect_any({"join", "straight_join"});
  Source right = parse_factor(cursor);
  // In `a JOIN b JOIN c ON x ON y`, the second join is the right side of the first.
  const bool needs_condition = !cursor.mysql() || kind != Source::Join::inner;
  Cursor::Nesting nesting(cursor);
  while (!takes_no_condition && starts_join(cursor) && (needs_condition || has_later_condition(cursor))) {
    nesting.deepen();
    right = parse_join(cursor, std::move(right));
  }
  Source join = make_join(std::move(left), std::move(right));
  join.join = kind;
  join.merges_columns = is_natural;
  if (takes_no_condition) return join;
  if (cursor.accept("using")) {
    join.merges_columns = true;
    for (std::string& column : cursor.take_identifiers())
      join.expressions.push_back({.kind = Expression::Kind::column, .name = {.name = std::move(column)}});
    if (!cursor.mysql() && cursor.accept("as")) cursor.take_label();
  } else if (!cursor.is("duplicate", 1) || !cursor.is("key", 2)) {
    if (cursor.accept("on")) join.expressions.push_back(parse_expression(cursor));
  }
  return join;
}

}  // namespace

Source parse_table(Cursor& cursor) {
  const bool has_brackets = !cursor.mysql() && cursor.accept("only") && cursor.accept("(");
  if (cursor.mysql()) cursor.accept(".");
  Cursor::require(cursor.is_identifier() || cursor.kind() == TokenKind::member || cursor.is(".", 1));
  Source source{.name = cursor.take_name()};
  if (has_brackets) cursor.expect(")");
  if (!cursor.mysql()) cursor.accept("*");
  if (cursor.mysql() && cursor.accept("partition")) cursor.skip_brackets();
  return source;
}

Source parse_source(Cursor& cursor) {
  Cursor::Nesting nesting(cursor);
  Source source = parse_factor(cursor);
  while (starts_join(cursor)) {
    nesting.deepen();
    source = parse_join(cursor, std::move(source));
  }
  return source;
}

void parse_sources(Cursor& cursor, std::vector<Source>& out) {
  do out.push_back(parse_source(cursor));
  while (cursor.accept(","));
}

}  // namespace cistern::sql
