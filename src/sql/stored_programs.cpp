// The bodies of MySQL's routines, triggers and events, and MariaDB's compound statements outside them.
#include "sql/grammar.hpp"

namespace cistern::sql {
namespace {

void parse_program_list(Cursor& cursor, Block& block) {
  while (!cursor.is_any({"end", "else", "elseif", "when", "until"}) || cursor.is(":", 1)) {
    block.statements.push_back(parse_program_statement(cursor));
    cursor.expect(";");
  }
}

void add_condition(Cursor& cursor, Block& block) { block.statements.push_back(make_select(parse_expression(cursor))); }

void parse_program_cursor(Cursor& cursor, Block& block) {
  if (cursor.is("(")) {
    Cursor parameters = cursor.take_brackets();
    while (!parameters.at_end()) {
      parameters.accept("in");
      block.variables.push_back({parameters.take_label(), parse_type(parameters)});
      parameters.accept(",");
    }
  }
  cursor.expect("for");
  block.statements.push_back({parse_query(cursor)});
}

void parse_handler(Cursor& cursor, Block& block) {
  do {
    if (cursor.accept("sqlstate")) cursor.accept("value");
    cursor.accept("not");
    cursor.advance();
  } while (cursor.accept(","));
  block.statements.push_back(parse_program_statement(cursor));
}

void parse_program_declaration(Cursor& cursor, Block& block) {
  std::vector<std::string> names;
  do names.push_back(cursor.take_label());
  while (cursor.accept(","));
  if (cursor.accept_all({"handler", "for"})) return parse_handler(cursor, block);
  if (cursor.accept("cursor")) return parse_program_cursor(cursor, block);
  if (cursor.accept("condition")) return void(cursor.take_until({}));
  const Type type = parse_type(cursor);
  for (const std::string& name : names) block.variables.push_back({name, type});
  if (!cursor.accept("default")) return;
  Assignment assignment{.source = std::make_unique<Statement>(make_select(parse_expression(cursor)))};
  assignment.targets.push_back({.kind = Expression::Kind::column, .name = {.name = names.front()}});
  block.statements.push_back({std::move(assignment)});
}

void parse_program_block(Cursor& cursor, Block& block) {
  cursor.accept_all({"not", "atomic"});
  while (cursor.accept("declare")) {
    parse_program_declaration(cursor, block);
    cursor.expect(";");
  }
  parse_program_list(cursor, block);
  cursor.expect("end");
}

// IF and CASE.
void parse_program_branches(Cursor& cursor, std::string_view word, Block& block) {
  if (word == "case") {
    if (!cursor.is("when")) add_condition(cursor, block);
    cursor.expect("when");
  }
  do {
    add_condition(cursor, block);
    cursor.expect("then");
    parse_program_list(cursor, block);
  } while (cursor.accept_any({"elseif", "when"}));
  if (cursor.accept("else")) parse_program_list(cursor, block);
}

// MariaDB's, over numbers, a query or a declared cursor.
void parse_program_for(Cursor& cursor, Block& block) {
  block.variables.push_back({cursor.take_label(), {{.name = "row"}}});
  cursor.expect("in");
  cursor.accept("reverse");
  Cursor range = cursor.take_until({"do"});
  if (range.is_name() && range.is("(", 1) && Cursor(range).take_until({".."}).rest() == range.rest()) range.advance();
  do add_condition(range, block);
  while (range.accept(".."));
  range.expect_end();
}

void parse_program_loop(Cursor& cursor, std::string_view word, Block& block) {
  if (word == "while") add_condition(cursor, block);
  if (word == "for") parse_program_for(cursor, block);
  if (word == "while" || word == "for") cursor.expect("do");
  parse_program_list(cursor, block);
  if (word != "repeat") return;
  cursor.expect("until");
  add_condition(cursor, block);
}

Statement parse_compound(Cursor& cursor) {
  Block block;
  const std::string_view word = cursor.word();
  cursor.advance();
  if (word == "begin") {
    parse_program_block(cursor, block);
  } else {
    word == "if" || word == "case" ? parse_program_branches(cursor, word, block)
                                   : parse_program_loop(cursor, word, block);
    Cursor::require(cursor.accept_all({"end", word}));
  }
  if (cursor.is_identifier()) cursor.advance();
  return {std::move(block)};
}

// A cursor's query is analysed where it is declared, and the cursor ends with its block.
Statement parse_program_cursor_use(Cursor& cursor) {
  Command arguments{.verb = Command::Verb::evaluate};
  cursor.take_until({"(", "into"});
  if (cursor.is("(")) arguments.expressions = parse_call(cursor, {}).operands;
  if (!cursor.accept("into")) return {std::move(arguments)};
  Assignment assignment;
  parse_expressions(cursor, assignment.targets);
  return {std::move(assignment)};
}

}  // namespace

bool starts_compound_statement(const Cursor& cursor) {
  return cursor.mysql() && (cursor.is_any({"if", "case", "loop", "while", "repeat", "for"}) ||
                            (cursor.is("begin") && cursor.is("not", 1)));
}

Statement parse_program_statement(Cursor& cursor) {
  const Cursor::Nesting nesting(cursor);
  if (cursor.is_name() && cursor.is(":", 1)) {
    cursor.advance();
    cursor.advance();
  }
  if (cursor.is("begin") || starts_compound_statement(cursor)) return parse_compound(cursor);
  if (cursor.accept("return"))
    return {Assignment{.returns = true, .source = std::make_unique<Statement>(make_select(parse_expression(cursor)))}};
  if (cursor.accept_any({"open", "fetch", "close", "leave", "iterate"})) return parse_program_cursor_use(cursor);
  return parse_statement(cursor);
}

}  // namespace cistern::sql
