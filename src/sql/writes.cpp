// INSERT, REPLACE, UPDATE, DELETE and MERGE.
#include <utility>

#include "sql/grammar.hpp"

namespace cistern::sql {
namespace {

// PostgreSQL can assign to a field or an element of a column. Returns false if it does.
bool parse_target_column(Cursor& cursor, Name& column, Write& write) {
  if (cursor.mysql()) {
    cursor.accept(".");
    column = cursor.take_name();
    return true;
  }
  Expression target = parse_primary(cursor);
  const Expression* base = &target;
  while (base->kind != Expression::Kind::column) {
    Cursor::require(!base->operands.empty());
    base = &base->operands.front();
  }
  const Name& name = base->name;
  const std::string& first = !name.outer_qualifier.empty() ? name.outer_qualifier : name.qualifier;
  column.name = first.empty() ? name.name : first;
  const bool is_whole = base == &target && first.empty();
  if (base != &target) write.others.push_back(std::move(target));
  return is_whole;
}

void parse_insert_columns(Cursor& cursor, Write& write) {
  cursor.expect("(");
  while (!cursor.accept(")")) {
    if (!write.columns.empty()) cursor.expect(",");
    Name column;
    write.columns.push_back(parse_target_column(cursor, column, write) ? column.name : std::string());
  }
}

void parse_where(Cursor& cursor, Write& write) {
  if (!cursor.accept("where")) return;
  cursor.accept_all({"current", "of"}) ? void(cursor.take_label()) : void(write.where = parse_expression(cursor));
}

// MySQL's INSERT ... SET is one row with a list of columns.
void parse_assigned_row(Cursor& cursor, Write& write) {
  parse_assignments(cursor, write);
  ValueRows values;
  Expressions& row = values.rows.emplace_back();
  for (ColumnAssignment& assignment : std::exchange(write.assignments, {})) {
    write.columns.push_back(assignment.column.name);
    row.push_back(assignment.value ? std::move(*assignment.value) : Expression());
  }
  write.rows = std::make_unique<Query>(Query{.body = std::move(values)});
}

void parse_conflict(Cursor& cursor, Write& write) {
  if (cursor.accept_all({"on", "constraint"})) {
    cursor.take_label();
  } else if (cursor.accept("(")) {
    do {
      write.conflict_key.push_back(parse_expression(cursor));
      if (cursor.is_identifier()) cursor.take_name();
    } while (cursor.accept(","));
    cursor.expect(")");
    if (cursor.accept("where")) write.others.push_back(parse_expression(cursor));
  }
  if (cursor.accept_all({"do", "nothing"})) return;
  Cursor::require(cursor.accept_all({"do", "update", "set"}));
  parse_assignments(cursor, write);
  if (cursor.accept("where")) write.others.push_back(parse_expression(cursor));
}

void parse_insert(Cursor& cursor, Write& write) {
  if (cursor.mysql()) cursor.skip_any({"low_priority", "delayed", "high_priority"});
  write.ignores_errors = cursor.accept("ignore");
  Cursor::require(cursor.accept("into") || cursor.mysql());
  Source& target = write.sources.emplace_back(parse_table(cursor));
  if (cursor.accept("as")) target.alias = cursor.take_label();
  if (cursor.is("(") && !opens_query(cursor)) parse_insert_columns(cursor, write);
  write.discards_identity = cursor.accept_all({"overriding", "user", "value"});
  cursor.accept_all({"overriding", "system", "value"});
  if (cursor.mysql() && cursor.accept("set")) {
    parse_assigned_row(cursor, write);
  } else if (!cursor.accept_all({"default", "values"})) {
    write.rows = std::make_unique<Query>(parse_query(cursor));
  }
  if (cursor.mysql() && cursor.accept("as")) {
    const std::string alias = cursor.take_label();
    cursor.is("(") ? void(cursor.take_identifiers()) : void(write.new_row_alias = alias);
  }
  if (cursor.accept_all({"on", "conflict"})) parse_conflict(cursor, write);
  if (cursor.accept_all({"on", "duplicate", "key", "update"})) parse_assignments(cursor, write);
}

void parse_portion(Cursor& cursor, Write& write) {
  if (!cursor.accept_all({"for", "portion", "of"})) return;
  write.splits_rows = true;
  cursor.take_label();
  for (const std::string_view word : {"from", "to"}) {
    cursor.expect(word);
    write.others.push_back(parse_operand(cursor));
  }
  write.sources.front().alias = parse_alias(cursor);
}

void parse_postgres_target(Cursor& cursor, Write& write) {
  Source& target = write.sources.emplace_back(parse_table(cursor));
  if (!cursor.is("set")) target.alias = parse_alias(cursor);
}

void parse_update(Cursor& cursor, Write& write) {
  if (cursor.mysql()) {
    cursor.accept("low_priority");
    write.ignores_errors = cursor.accept("ignore");
    parse_sources(cursor, write.sources);
    parse_portion(cursor, write);
  } else {
    parse_postgres_target(cursor, write);
  }
  cursor.expect("set");
  parse_assignments(cursor, write);
  if (!cursor.mysql() && cursor.accept("from")) parse_sources(cursor, write.sources);
  parse_where(cursor, write);
}

void parse_deleted(Cursor& cursor, Write& write) {
  do {
    write.deleted.push_back(cursor.take_name());
    cursor.accept_all({".", "*"});
  } while (cursor.accept(","));
}

void parse_mysql_delete(Cursor& cursor, Write& write) {
  cursor.skip_any({"low_priority", "quick", "ignore"});
  if (cursor.accept_all({"history", "from"})) {
    write.sources.push_back(parse_table(cursor));
    if (!cursor.accept_all({"before", "system_time"})) return;
    if (!cursor.is_string(1)) cursor.accept_any({"timestamp", "transaction"});
    return write.others.push_back(parse_expression(cursor));
  }
  if (!cursor.accept("from")) {
    parse_deleted(cursor, write);
    cursor.expect("from");
  } else if (Cursor ahead = cursor; (ahead.take_until({"using", "where"}), ahead.is("using"))) {
    parse_deleted(cursor, write);
    cursor.expect("using");
  }
  parse_sources(cursor, write.sources);
  parse_portion(cursor, write);
}

void parse_delete(Cursor& cursor, Write& write) {
  if (cursor.mysql()) {
    parse_mysql_delete(cursor, write);
  } else {
    cursor.expect("from");
    parse_postgres_target(cursor, write);
    if (cursor.accept("using")) parse_sources(cursor, write.sources);
  }
  parse_where(cursor, write);
}

void parse_merge_action(Cursor& cursor, Write& write) {
  if (cursor.accept_all({"update", "set"})) return parse_assignments(cursor, write);
  if (cursor.accept("delete") || cursor.accept_all({"do", "nothing"})) return;
  cursor.expect("insert");
  if (cursor.is("(")) parse_insert_columns(cursor, write);
  write.columns.clear();
  if (cursor.accept("overriding")) cursor.skip_any({"system", "user", "value"});
  if (cursor.accept_all({"default", "values"})) return;
  cursor.expect("values");
  write.others.push_back(parse_primary(cursor));
}

void parse_merge(Cursor& cursor, Write& write) {
  cursor.expect("into");
  parse_postgres_target(cursor, write);
  cursor.expect("using");
  write.sources.push_back(parse_source(cursor));
  cursor.expect("on");
  write.others.push_back(parse_expression(cursor));
  while (cursor.accept("when")) {
    cursor.skip_any({"not", "matched", "by", "source", "target"});
    if (cursor.accept("and")) write.others.push_back(parse_expression(cursor));
    cursor.expect("then");
    parse_merge_action(cursor, write);
  }
}

}  // namespace

bool starts_write(const Cursor& cursor) {
  return cursor.is_any({"insert", "update", "delete", cursor.mysql() ? "replace" : "merge"});
}

void parse_write(Cursor& cursor, Query& query) {
  Write& write = query.body.emplace<Write>();
  const std::string_view verb = cursor.word();
  cursor.advance();
  if (verb == "update") {
    write.verb = Write::Verb::update;
    parse_update(cursor, write);
  } else if (verb == "delete") {
    write.verb = Write::Verb::remove;
    parse_delete(cursor, write);
  } else if (verb == "merge") {
    write.verb = Write::Verb::merge;
    parse_merge(cursor, write);
  } else {
    write.verb = verb == "insert" ? Write::Verb::insert : Write::Verb::replace;
    parse_insert(cursor, write);
  }
  if (cursor.mysql()) parse_query_ending(cursor, query);
  if (!cursor.accept("returning")) return;
  if (cursor.accept("with")) cursor.skip_brackets();
  write.returning = parse_outputs(cursor);
}

void parse_assignments(Cursor& cursor, Write& write) {
  do {
    const bool is_row = !cursor.mysql() && cursor.accept("(");
    bool is_whole = !is_row;
    do is_whole &= parse_target_column(cursor, write.assignments.emplace_back().column, write);
    while (is_row && cursor.accept(","));
    if (is_row) cursor.expect(")");
    cursor.expect_any({"=", ":="});
    Expression value = cursor.mysql() && cursor.accept("ignore") ? Expression() : parse_expression(cursor);
    is_whole ? void(write.assignments.back().value = std::move(value)) : write.others.push_back(std::move(value));
  } while (cursor.accept(","));
}

}  // namespace cistern::sql
