#include <utility>

#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

// One of MySQL and MariaDB starts a clause with each of these, and the other may take it for a name.
bool may_start_clause(const Cursor& cursor) {
  return cursor.mysql() && cursor.is_any({"except", "intersect", "minus", "offset", "returning", "window"});
}

void parse_search_and_cycle(Cursor& cursor) {
  const auto skip_names = [&] {
    do cursor.take_label();
    while (cursor.accept(","));
  };
  if (cursor.accept("search")) {
    cursor.expect_any({"depth", "breadth"});
    Cursor::require(cursor.accept_all({"first", "by"}));
    skip_names();
    cursor.expect("set");
    cursor.take_label();
  }
  if (!cursor.accept("cycle")) return;
  skip_names();
  if (cursor.accept("restrict")) return;
  // Only names and constants.
  cursor.take_until({"using"});
  cursor.expect("using");
  cursor.take_label();
}

void parse_with(Cursor& cursor, Query& query) {
  query.is_recursive = !cursor.is_any({"as", "("}, 1) && cursor.accept("recursive");
  do {
    CommonTable& table = query.with.emplace_back(CommonTable{.name = cursor.take_identifier()});
    if (cursor.is("(")) table.column_aliases = cursor.take_identifiers();
    cursor.expect("as");
    if (!cursor.accept_all({"not", "materialized"})) cursor.accept("materialized");
    table.query = parse_subquery(cursor);
    parse_search_and_cycle(cursor);
  } while (cursor.accept(","));
}

Into parse_into(Cursor& cursor) {
  Into into;
  if (!cursor.mysql()) {
    const auto accept_before_name = [&](Cursor::Words words) {
      return (cursor.is_identifier(1) || cursor.is("table", 1)) && cursor.accept_any(words);
    };
    accept_before_name({"local", "global", "unlogged"});
    into.kind = accept_before_name({"temp", "temporary"}) ? Into::Kind::temporary_table : Into::Kind::table;
    cursor.accept("table");
    into.table = cursor.take_name();
  } else if (cursor.is_any({"outfile", "dumpfile"}) && cursor.is_string(1)) {
    into.kind = Into::Kind::file;
    cursor.advance();
    while (cursor.is_string() || cursor.kind() == TokenKind::number || cursor.accept_all({"character", "set"}) ||
           cursor.accept("charset") ||
           cursor.is_any(
               {"fields", "columns", "lines", "terminated", "optionally", "enclosed", "escaped", "starting", "by"}))
      cursor.advance();
  } else {
    do into.variables.push_back(parse_primary(cursor));
    while (cursor.accept(","));
  }
  return into;
}

void parse_select_options(Cursor& cursor, Select& select) {
  if (!cursor.mysql()) {
    cursor.accept("all");
    select.merges_rows = cursor.accept("distinct");
    if (select.merges_rows && cursor.accept("on")) select.grouping.push_back(parse_primary(cursor));
    return;
  }
  while (!cursor.is_any({"from", ",", ".", "as"}, 1) &&
         cursor.is_any({"all", "distinct", "distinctrow", "unique", "high_priority", "straight_join", "sql_big_result",
                        "sql_buffer_result", "sql_cache", "sql_calc_found_rows", "sql_no_cache", "sql_small_result"})) {
    select.merges_rows |= cursor.is_any({"distinct", "distinctrow", "unique"});
    select.counts_found_rows |= cursor.is("sql_calc_found_rows");
    select.refuses_cache |= cursor.is("sql_no_cache");
    cursor.advance();
  }
}

void parse_groups(Cursor& cursor, Expressions& out) {
  const Cursor::Nesting nesting(cursor);
  do {
    if (cursor.accept_all({"grouping", "sets", "("}) || cursor.accept_all({"rollup", "("}) ||
        cursor.accept_all({"cube", "("})) {
      parse_groups(cursor, out);
      cursor.expect(")");
    } else {
      out.push_back(parse_expression(cursor));
      cursor.accept_any({"asc", "desc"});
    }
  } while (cursor.accept(","));
}

void parse_grouping(Cursor& cursor, Select& select) {
  if (cursor.accept_all({"group", "by"})) {
    select.merges_rows = true;
    cursor.accept_any({"all", "distinct"});
    parse_groups(cursor, select.grouping);
    cursor.accept_all({"with", "rollup"});
  }
  if (cursor.accept("having")) {
    select.merges_rows = true;
    select.grouping.push_back(parse_expression(cursor));
  }
  if (!cursor.accept("window")) return;
  do {
    cursor.take_identifier();
    cursor.expect("as");
    parse_window(cursor, select.grouping);
  } while (cursor.accept(","));
}

Query parse_select(Cursor& cursor) {
  Query query;
  auto& select = std::get<Select>(query.body);
  parse_select_options(cursor, select);
  const bool has_no_outputs =
      cursor.ends_statement() || cursor.is_any({")", "from", "into", "where", "group", "having", "union", "intersect",
                                                "except", "order", "limit", "offset", "fetch", "for"});
  if (cursor.mysql() || !has_no_outputs) select.outputs = parse_outputs(cursor);
  if (cursor.accept("into")) query.into = parse_into(cursor);
  if (cursor.accept("from") && !(cursor.mysql() && cursor.accept("dual"))) parse_sources(cursor, select.from);
  if (cursor.accept("where")) select.where = parse_expression(cursor);
  parse_grouping(cursor, select);
  return query;
}

ValueRows parse_value_rows(Cursor& cursor) {
  ValueRows values;
  do {
    cursor.accept("row");
    Expressions& row = values.rows.emplace_back();
    cursor.expect("(");
    while (!cursor.accept(")")) {
      if (!row.empty()) cursor.expect(",");
      row.push_back(cursor.mysql() && cursor.accept("ignore") ? Expression() : parse_expression(cursor));
    }
  } while (cursor.accept(","));
  return values;
}

Query parse_term(Cursor& cursor) {
  if (cursor.accept("select")) return parse_select(cursor);
  if (cursor.accept_any({"values", "value"})) return {.body = parse_value_rows(cursor)};
  if (cursor.accept("table")) {
    Select select;
    select.outputs.push_back({{.kind = Expression::Kind::all_columns}});
    select.from.push_back(parse_table(cursor));
    return {.body = std::move(select)};
  }
  SetOperation brackets;
  brackets.operands.push_back(std::move(*parse_subquery(cursor)));
  return {.body = std::move(brackets)};
}

Query parse_terms(Cursor& cursor) {
  Query first = parse_term(cursor);
  if (!cursor.is_any({"union", "intersect", "except"})) return first;
  SetOperation operation;
  operation.operands.push_back(std::move(first));
  while (cursor.accept_any({"union", "intersect", "except"})) {
    cursor.accept_any({"all", "distinct"});
    operation.operands.push_back(parse_term(cursor));
  }
  return {.body = std::move(operation)};
}

bool parse_limit(Cursor& cursor, Query& query) {
  const auto parse_count = [&] { return cursor.mysql() ? parse_primary(cursor) : parse_expression(cursor); };
  if (cursor.accept("limit")) {
    if (!cursor.accept("all") && !(cursor.mysql() && cursor.is("rows"))) query.limits.push_back(parse_count());
    if (cursor.mysql() && !query.limits.empty() && cursor.accept(","))
      query.offset = std::exchange(query.limits.back(), parse_count());
  } else if (cursor.accept_all({"rows", "examined"})) {
    query.limits.push_back(make_node(Expression::Kind::operation, "examined", parse_count()));
  } else if (cursor.accept("offset")) {
    query.offset = parse_count();
    if (!cursor.is("examined", 1)) cursor.accept_any({"row", "rows"});
  } else if (cursor.accept("fetch")) {
    cursor.expect_any({"first", "next"});
    if (!cursor.is_any({"row", "rows"})) query.limits.push_back(parse_count());
    cursor.expect_any({"row", "rows"});
    Cursor::require(cursor.accept("only") || cursor.accept_all({"with", "ties"}));
  } else {
    return false;
  }
  return true;
}

bool parse_locking(Cursor& cursor, Query& query) {
  if (cursor.accept_all({"for", "read", "only"})) return true;
  if (!cursor.accept_all({"for", "update"}) && !cursor.accept_all({"for", "share"}) &&
      !cursor.accept_all({"for", "no", "key", "update"}) && !cursor.accept_all({"for", "key", "share"}) &&
      !cursor.accept_all({"lock", "in", "share", "mode"})) {
    return false;
  }
  query.locks_rows = true;
  if (cursor.accept("of")) {
    do cursor.take_name();
    while (cursor.accept(","));
  }
  if (cursor.accept("wait")) cursor.advance();
  if (!cursor.accept("nowait")) cursor.accept_all({"skip", "locked"});
  return true;
}

}  // namespace

bool starts_query(const Cursor& cursor) {
  if (cursor.is_any({"select", "with", "table"})) return !cursor.is("with") || cursor.is_identifier(1);
  return cursor.is("values") && cursor.is_any({"(", "row"}, 1);
}

bool opens_query(const Cursor& cursor) {
  if (!cursor.is("(")) return false;
  Cursor inside = Cursor(cursor).take_brackets();
  while (inside.is("(")) {
    const Cursor next = inside.take_brackets();
    if (!inside.at_end() &&
        !inside.is_any({"union", "intersect", "except", "order", "limit", "offset", "fetch", "for"}))
      return false;
    inside = next;
  }
  // MySQL's VALUES(column) is a function.
  const bool is_function = inside.mysql() && inside.is("values") && inside.is("(", 1) && inside.is_identifier(2) &&
                           inside.is_any({")", "."}, 3);
  return starts_query(inside) && !is_function;
}

Query parse_query(Cursor& cursor) {
  const Cursor::Nesting nesting(cursor);
  Query head;
  if (cursor.accept("with")) parse_with(cursor, head);
  if (starts_write(cursor)) {
    parse_write(cursor, head);
    return head;
  }
  Query query = parse_terms(cursor);
  query.with = std::move(head.with);
  query.is_recursive = head.is_recursive;
  parse_query_ending(cursor, query);
  return query;
}

Query parse_bare_select(Cursor& cursor) {
  Query query = parse_select(cursor);
  parse_query_ending(cursor, query);
  return query;
}

std::unique_ptr<Query> parse_subquery(Cursor& cursor) {
  cursor.expect("(");
  auto query = std::make_unique<Query>(parse_query(cursor));
  cursor.expect(")");
  return query;
}

std::vector<Output> parse_outputs(Cursor& cursor) {
  std::vector<Output> outputs;
  do {
    Output& output = outputs.emplace_back(Output{parse_expression(cursor)});
    if (cursor.mysql() &&
        (cursor.kind() == TokenKind::string || (cursor.is("as") && cursor.kind(1) == TokenKind::string))) {
      cursor.accept("as");
      const std::string_view quoted = cursor.advance();
      output.alias = quoted.substr(1, quoted.size() - 2);
      output.is_alias_string = true;
    } else {
      output.alias = parse_alias(cursor);
    }
  } while (cursor.accept(","));
  return outputs;
}

std::string parse_alias(Cursor& cursor) {
  if (cursor.accept("as")) return cursor.take_label();
  return cursor.is_identifier() && !may_start_clause(cursor) ? cursor.take_label() : std::string();
}

void parse_query_ending(Cursor& cursor, Query& query) {
  if (cursor.accept_all({"order", "by"})) {
    parse_order(cursor, query.order);
    cursor.accept_all({"with", "rollup"});
  }
  for (;;) {
    if (cursor.mysql() && cursor.accept("into")) {
      query.into = parse_into(cursor);
    } else if (cursor.mysql() && cursor.accept("procedure")) {
      query.order.push_back(parse_primary(cursor));
    } else if (!parse_limit(cursor, query) && !parse_locking(cursor, query)) {
      return;
    }
  }
}

}  // namespace cistern::sql
