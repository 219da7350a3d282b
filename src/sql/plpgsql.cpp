// PL/pgSQL. As on the server, an expression runs up to the word that ends it, and is a SELECT without that word.
#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

void parse_plpgsql_statement(Cursor& cursor, Block& block);

Statement parse_value(Cursor& cursor, Cursor::Words stops) {
  Cursor part = cursor.take_until(stops);
  Statement value{parse_bare_select(part)};
  part.expect_end();
  return value;
}

void add_value(Cursor& cursor, Cursor::Words stops, Block& block) {
  block.statements.push_back(parse_value(cursor, stops));
}

Expressions parse_targets(Cursor& cursor) {
  Expressions targets;
  do {
    const bool is_parameter = cursor.kind() == TokenKind::parameter;
    targets.push_back(is_parameter ? parse_primary(cursor)
                                   : Expression{.kind = Expression::Kind::column, .name = cursor.take_name()});
  } while (cursor.accept(","));
  return targets;
}

// The text of a dynamic statement cannot be known, so only its end matters.
Statement skip_dynamic(Cursor& cursor, Cursor::Words stops) {
  cursor.take_until(stops);
  return {Command{.verb = Command::Verb::execute_text}};
}

// Any SQL statement. Its INTO may stand anywhere.
Statement parse_embedded(Cursor& cursor, Cursor::Words stops) {
  if (cursor.is("execute")) return skip_dynamic(cursor, stops);
  Cursor part = cursor.take_until(stops);
  Assignment assignment;
  std::string_view before;
  for (Cursor ahead = part; !ahead.at_end() && !part.is("import"); ahead.advance()) {
    if (ahead.is("into") && before != "insert" && before != "merge") {
      const std::size_t begin = ahead.position();
      ahead.advance();
      ahead.accept("strict");
      assignment.targets = parse_targets(ahead);
      part.leave_out(begin, ahead.position());
      break;
    }
    before = ahead.word();
  }
  Statement statement = parse_statement(part);
  part.expect_end();
  if (assignment.targets.empty()) return statement;
  assignment.source = std::make_unique<Statement>(std::move(statement));
  return {std::move(assignment)};
}

Type parse_variable_type(Cursor& cursor) {
  Type type =
      cursor.kind() == TokenKind::parameter ? Type{{.name = std::string(cursor.advance())}} : parse_type(cursor);
  if (cursor.accept_all({"%", "type"})) type.form = Type::Form::of_column;
  if (cursor.accept_all({"%", "rowtype"})) type.form = Type::Form::of_row;
  while (cursor.is_any({"[", "array"})) cursor.skip();
  return type;
}

void parse_cursor_declaration(Cursor& cursor, Block& block) {
  if (cursor.accept("(")) {
    do block.variables.push_back({cursor.take_label(), parse_variable_type(cursor)});
    while (cursor.accept(","));
    cursor.expect(")");
  }
  cursor.expect_any({"for", "is"});
  block.statements.push_back(parse_embedded(cursor, {}));
}

void parse_declaration(Cursor& cursor, Block& block) {
  const std::string name = cursor.take_label();
  if (cursor.accept_all({"alias", "for"})) {
    Name other = cursor.is_name() ? cursor.take_name() : Name{.name = std::string(cursor.advance())};
    return block.variables.push_back({name, {std::move(other), Type::Form::of_column}, true});
  }
  cursor.skip_any({"constant", "no", "scroll"});
  if (cursor.accept("cursor")) {
    block.variables.push_back({name, {{.name = "refcursor"}}});
    return parse_cursor_declaration(cursor, block);
  }
  block.variables.push_back({name, parse_variable_type(cursor)});
  if (cursor.accept("collate")) cursor.take_name();
  cursor.accept_all({"not", "null"});
  if (!cursor.accept_any({":=", "=", "default"})) return;
  Assignment assignment{.source = std::make_unique<Statement>(parse_value(cursor, {}))};
  assignment.targets.push_back({.kind = Expression::Kind::column, .name = {.name = name}});
  block.statements.push_back({std::move(assignment)});
}

bool starts_assignment(Cursor cursor) {
  if (!cursor.is_name() && cursor.kind() != TokenKind::parameter) return false;
  for (cursor.advance(); cursor.is_any({".", "["}); cursor.skip()) cursor.accept(".");
  return cursor.is_any({":=", "="});
}

void parse_until_end(Cursor& cursor, Block& block) {
  while (!cursor.is_any({"end", "else", "elsif", "elseif", "when", "exception"}) || starts_assignment(cursor))
    parse_plpgsql_statement(cursor, block);
}

void skip_label(Cursor& cursor) {
  if (!cursor.accept("<<")) return;
  cursor.take_label();
  cursor.expect(">>");
}

Statement parse_plpgsql_block(Cursor& cursor) {
  Block block;
  for (cursor.skip_any({"declare"}); !cursor.accept("begin"); cursor.skip_any({"declare"})) {
    parse_declaration(cursor, block);
    cursor.expect(";");
  }
  parse_until_end(cursor, block);
  if (cursor.accept("exception")) {
    while (cursor.accept("when")) {
      cursor.take_until({"then"});
      cursor.expect("then");
      parse_until_end(cursor, block);
    }
  }
  cursor.expect("end");
  if (cursor.is_name()) cursor.advance();
  return {std::move(block)};
}

// IF and CASE.
void parse_branches(Cursor& cursor, Block& block) {
  const std::string_view word = cursor.word();
  cursor.advance();
  if (word == "case") {
    if (!cursor.is("when")) add_value(cursor, {"when"}, block);
    cursor.expect("when");
  }
  do {
    add_value(cursor, {"then"}, block);
    cursor.expect("then");
    parse_until_end(cursor, block);
  } while (cursor.accept_any({"elsif", "elseif", "when"}));
  if (cursor.accept("else")) parse_until_end(cursor, block);
  Cursor::require(cursor.accept_all({"end", word}));
}

void parse_for_head(Cursor& cursor, Block& loop) {
  Assignment rows{parse_targets(cursor)};
  cursor.expect("in");
  if (Cursor ahead = cursor; (ahead.take_until({"..", "loop"}), ahead.is("..")) && !cursor.is("execute")) {
    loop.variables.push_back({rows.targets.front().name.name, {{.name = "int4"}}});
    cursor.accept("reverse");
    do add_value(cursor, {"..", "by", "loop"}, loop);
    while (cursor.accept_any({"..", "by"}));
    return;
  }
  Cursor ahead = cursor;
  if (ahead.is_identifier() && !ahead.is_any({"values", "execute"})) {
    ahead.advance();
    if (ahead.is("(")) ahead.skip();
  }
  if (ahead.is("loop")) {
    // A declared cursor, which the loop opens and closes.
    loop.variables.push_back({rows.targets.front().name.name, {{.name = "record"}}});
    cursor.advance();
    if (cursor.is("(")) {
      Command arguments{.verb = Command::Verb::evaluate, .expressions = parse_call(cursor, {}).operands};
      loop.statements.push_back({std::move(arguments)});
    }
    return;
  }
  rows.source = std::make_unique<Statement>(parse_embedded(cursor, {"loop"}));
  loop.statements.push_back({std::move(rows)});
}

Statement parse_loop(Cursor& cursor) {
  Block loop;
  if (cursor.accept("while")) {
    add_value(cursor, {"loop"}, loop);
  } else if (cursor.accept("for")) {
    parse_for_head(cursor, loop);
  } else if (cursor.accept("foreach")) {
    Assignment elements{parse_targets(cursor)};
    if (cursor.accept("slice")) cursor.advance();
    Cursor::require(cursor.accept_all({"in", "array"}));
    elements.source = std::make_unique<Statement>(parse_value(cursor, {"loop"}));
    loop.statements.push_back({std::move(elements)});
  }
  cursor.expect("loop");
  parse_until_end(cursor, loop);
  Cursor::require(cursor.accept_all({"end", "loop"}));
  if (cursor.is_name()) cursor.advance();
  return {std::move(loop)};
}

Statement parse_return(Cursor& cursor) {
  Assignment result{.returns = true};
  if (cursor.accept("query")) {
    result.source = std::make_unique<Statement>(parse_embedded(cursor, {}));
    return {std::move(result)};
  }
  cursor.accept("next");
  if (!cursor.ends_statement()) result.source = std::make_unique<Statement>(parse_value(cursor, {}));
  return {std::move(result)};
}

void parse_raise(Cursor& cursor, Block& block) {
  cursor.take_until({",", "using"});
  while (cursor.accept(",")) add_value(cursor, {",", "using"}, block);
  while (cursor.accept_any({"using", ","})) {
    cursor.advance();
    cursor.expect_any({"=", ":="});
    add_value(cursor, {","}, block);
  }
}

void parse_cursor_use(Cursor& cursor, Block& block) {
  Command command{.verb = Command::Verb::use_cursor};
  if (cursor.accept("open")) {
    command.verb = Command::Verb::declare_cursor;
    cursor.is_name() ? void(cursor.take_name()) : void(cursor.advance());
    if (cursor.is("(")) command.expressions = parse_call(cursor, {}).operands;
    cursor.skip_any({"no", "scroll"});
    if (cursor.accept("for")) command.statement = std::make_unique<Statement>(parse_embedded(cursor, {}));
  } else {
    Cursor direction = cursor.take_until({"into"});
    direction.advance();
    direction.accept_any({"absolute", "relative", "forward", "backward"});
    if (Cursor count = direction.take_until({"from", "in"}); !direction.at_end() && !count.at_end())
      add_value(count, {}, block);
    if (cursor.accept("into")) block.statements.push_back({Assignment{parse_targets(cursor)}});
  }
  block.statements.push_back({std::move(command)});
}

Statement parse_variable_assignment(Cursor& cursor) {
  Assignment assignment;
  Cursor target = cursor.take_until({":=", "="});
  assignment.targets.push_back(target.is_name() && !target.is_identifier() ? std::move(parse_targets(target).front())
                                                                           : parse_primary(target));
  target.expect_end();
  cursor.advance();
  assignment.source = std::make_unique<Statement>(parse_value(cursor, {}));
  return {std::move(assignment)};
}

void parse_plpgsql_statement(Cursor& cursor, Block& block) {
  const Cursor::Nesting nesting(cursor);
  skip_label(cursor);
  std::vector<Statement>& statements = block.statements;
  if (!cursor.is_any({"if", "case", "while"}) && starts_assignment(cursor)) {
    statements.push_back(parse_variable_assignment(cursor));
  } else if (cursor.is_any({"declare", "begin"})) {
    statements.push_back(parse_plpgsql_block(cursor));
  } else if (cursor.is_any({"if", "case"})) {
    parse_branches(cursor, block);
  } else if (cursor.is_any({"loop", "while", "for", "foreach"})) {
    statements.push_back(parse_loop(cursor));
  } else if (cursor.accept_any({"exit", "continue"})) {
    cursor.take_until({"when"});
    if (cursor.accept("when")) add_value(cursor, {}, block);
  } else if (cursor.accept("return")) {
    statements.push_back(parse_return(cursor));
  } else if (cursor.accept("raise")) {
    parse_raise(cursor, block);
  } else if (cursor.accept_any({"assert", "perform"})) {
    add_value(cursor, {}, block);
  } else if (cursor.is_any({"open", "fetch", "move", "close"})) {
    parse_cursor_use(cursor, block);
  } else if (!cursor.accept("null")) {
    statements.push_back(parse_embedded(cursor, {}));
  }
  cursor.expect(";");
}

}  // namespace

Statement parse_plpgsql(Cursor& cursor) {
  // Options, such as `#variable_conflict use_column`.
  while (cursor.accept("#")) {
    cursor.advance();
    cursor.advance();
  }
  skip_label(cursor);
  return parse_plpgsql_block(cursor);
}

}  // namespace cistern::sql
