// The rules of the grammar that its files share. Each takes its tokens from the cursor, or throws `Unparsed`.
#pragma once

#include <optional>

#include "sql/cursor.hpp"

namespace cistern::sql {

// expressions.cpp
Expression parse_expression(Cursor& cursor);
// One that binds more tightly than a comparison.
Expression parse_operand(Cursor& cursor);
void parse_expressions(Cursor& cursor, Expressions& out);

// primaries.cpp
Expression parse_primary(Cursor& cursor);

// functions.cpp
// The cursor is at the bracket after the name.
Expression parse_call(Cursor& cursor, Name name);
void parse_order(Cursor& cursor, Expressions& out);
void parse_window(Cursor& cursor, Expressions& out);

// types.cpp
Type parse_type(Cursor& cursor);
// PostgreSQL's literal after a type that has keywords in its name.
std::optional<Expression> parse_typed_literal(Cursor& cursor);

// queries.cpp
bool starts_query(const Cursor& cursor);
// Whether the cursor is at a bracket that holds a query and nothing else.
bool opens_query(const Cursor& cursor);
Query parse_query(Cursor& cursor);
// What follows the word SELECT.
Query parse_bare_select(Cursor& cursor);
std::unique_ptr<Query> parse_subquery(Cursor& cursor);
std::vector<Output> parse_outputs(Cursor& cursor);
std::string parse_alias(Cursor& cursor);
// ORDER BY, LIMIT, locking and INTO.
void parse_query_ending(Cursor& cursor, Query& query);

// sources.cpp
Source parse_table(Cursor& cursor);
Source parse_source(Cursor& cursor);
void parse_sources(Cursor& cursor, std::vector<Source>& out);

// writes.cpp
bool starts_write(const Cursor& cursor);
void parse_write(Cursor& cursor, Query& query);
void parse_assignments(Cursor& cursor, Write& write);

// Each of these gives nothing, and takes no token, if the statement is of another family.
std::optional<TransactionControl> parse_transaction_control(Cursor& cursor);
std::optional<Statement> parse_setting(Cursor& cursor);
std::optional<Definition> parse_definition(Cursor& cursor);
std::optional<Command> parse_command(Cursor& cursor);

// table_definitions.cpp. Each takes what follows the table's name.
void parse_table_layout(Cursor& cursor, Definition& definition);
void parse_table_changes(Cursor& cursor, Definition& definition);

// parser.cpp
Statement parse_statement(Cursor& cursor);
// Up to the end of the cursor, with semicolons between them.
std::vector<Statement> parse_statements(Cursor& cursor);
// PostgreSQL's RETURN or BEGIN ATOMIC.
std::vector<Statement> parse_standard_body(Cursor& cursor);
// Takes the rest of the statement.
void parse_remainder(Cursor& cursor, Remainder& out);

// plpgsql.cpp
Statement parse_plpgsql(Cursor& cursor);

// stored_programs.cpp
bool starts_compound_statement(const Cursor& cursor);
Statement parse_program_statement(Cursor& cursor);

template <typename Node>
std::unique_ptr<Statement> boxed(Node node) {
  return std::make_unique<Statement>(Statement{std::move(node)});
}

inline Expression make_node(Expression::Kind kind, std::string_view name, Expression operand) {
  Expression result{.kind = kind, .name = {.name = std::string(name)}};
  result.operands.push_back(std::move(operand));
  return result;
}

inline Expression make_cast(Expression operand, Type type) {
  Expression result{.kind = Expression::Kind::cast,
                    .type_form = type.form,
                    .is_array_type = type.is_array,
                    .name = std::move(type.name)};
  result.operands.push_back(std::move(operand));
  return result;
}

// A query that gives the one value.
inline Statement make_select(Expression value) {
  Select select;
  select.outputs.push_back({std::move(value)});
  return {Query{.body = std::move(select)}};
}

}  // namespace cistern::sql
