// DDL: what it is about, and where it ends.
#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

void skip_account(Cursor& cursor) {
  cursor.advance();
  if (cursor.is("(")) cursor.skip();
  if (cursor.kind() == TokenKind::variable) cursor.advance();
}

void parse_modifiers(Cursor& cursor, Definition& definition) {
  for (;;) {
    if (cursor.accept_all({"or", "replace"})) {
      definition.replaces = true;
    } else if (cursor.accept_any({"temp", "temporary"})) {
      definition.is_temporary = true;
    } else if (cursor.accept("unique")) {
      definition.is_unique = true;
    } else if (cursor.accept_all({"definer", "="})) {
      skip_account(cursor);
    } else if (cursor.accept_all({"algorithm", "="}) || cursor.accept_all({"sql", "security"})) {
      cursor.advance();
    } else if (!cursor.accept_any({"global", "local", "unlogged", "fulltext", "spatial", "vector", "online", "ignore",
                                   "recursive", "constraint"}) &&
               !(cursor.is(cursor.mysql() ? "aggregate" : "foreign") && cursor.is_any({"function", "table"}, 1) &&
                 !cursor.advance().empty())) {
      return;
    }
  }
}

void parse_object(Cursor& cursor, Definition& definition) {
  definition.object = cursor.word();
  Cursor::require(cursor.kind() == TokenKind::word);
  if (cursor.accept_all({"materialized", "view"}) || cursor.accept("tables")) {
    definition.object = "table";
  } else if (!cursor.mysql() && cursor.is_any({"trigger", "mapping"}, 1) && cursor.is_any({"event", "user"})) {
    definition.object = "other";
  } else {
    cursor.advance();
  }
  if (cursor.mysql() && definition.object == "schema") definition.object = "database";
  if (!cursor.mysql()) cursor.accept("concurrently");
  definition.is_conditional = cursor.accept_all({"if", "exists"}) || cursor.accept_all({"if", "not", "exists"});
}

// Then comes the table, after ON or a rule's TO.
void parse_attachment(Cursor& cursor, Definition& definition) {
  if (!cursor.is("on")) definition.names.push_back(cursor.take_name());
  cursor.take_until({"on"});
  if (!cursor.accept("on")) return;
  if (definition.object == "rule" && definition.verb == Definition::Verb::create) {
    cursor.advance();
    cursor.expect("to");
  }
  definition.table = parse_table(cursor).name;
}

void parse_rule_actions(Cursor& cursor, Definition& definition) {
  if (cursor.accept("where")) definition.statements.push_back(make_select(parse_expression(cursor)));
  cursor.expect("do");
  cursor.accept_any({"also", "instead"});
  if (cursor.accept("nothing")) return;
  Cursor actions = cursor.is("(") && !cursor.is("(", 1) ? cursor.take_brackets() : cursor.take_until({});
  for (Statement& action : parse_statements(actions)) definition.statements.push_back(std::move(action));
}

void skip_characteristics(Cursor& cursor) {
  while (!cursor.is(":", 1) &&
         (cursor.is_string() || cursor.is_any({"comment", "language", "sql", "not", "deterministic", "contains", "no",
                                               "reads", "modifies", "data", "security", "definer", "invoker"})))
    cursor.advance();
}

// Only its grammar shows where a body ends, and so where the next statement begins.
void parse_mysql_program(Cursor& cursor, Definition& definition) {
  if (definition.object == "trigger") {
    Cursor::require(cursor.accept_all({"for", "each", "row"}));
    if (cursor.accept_any({"follows", "precedes"})) cursor.advance();
  } else if (definition.object == "event") {
    cursor.take_until({"do"});
    if (!cursor.accept("do")) return;
  } else {
    if (!cursor.is("(")) return;  // A loadable function.
    cursor.skip();
    if (cursor.accept("returns")) parse_type(cursor);
    skip_characteristics(cursor);
  }
  definition.statements.push_back(parse_program_statement(cursor));
}

void parse_postgres_routine(Cursor& cursor, Definition& definition) {
  while (!cursor.ends_statement()) {
    Cursor part = cursor.take_until({"as", "language", "return", "begin"});
    parse_remainder(part, definition.remainder);
    if (cursor.accept("as")) {
      definition.body = cursor.take_string();
    } else if (cursor.accept("language")) {
      definition.language = cursor.is_string() ? std::string(cursor.advance()) : cursor.take_label();
      std::erase(definition.language, '\'');
    } else if (!cursor.ends_statement()) {
      definition.statements = parse_standard_body(cursor);
    }
  }
}

void parse_create(Cursor& cursor, Definition& definition) {
  const std::string_view object = definition.object;
  if (one_of(object, {"index", "trigger", "policy", "rule"})) {
    parse_attachment(cursor, definition);
  } else if (cursor.is_name() && !cursor.is("authorization")) {
    definition.names.push_back(cursor.take_name());
  }
  if (object == "table") {
    parse_table_layout(cursor, definition);
  } else if (object == "rule") {
    parse_rule_actions(cursor, definition);
  } else if (cursor.mysql() && one_of(object, {"function", "procedure", "trigger", "event"})) {
    parse_mysql_program(cursor, definition);
    Cursor::require(cursor.ends_statement() || definition.statements.empty());
  } else if (object == "function" || object == "procedure") {
    parse_postgres_routine(cursor, definition);
  }
  // A package's body has semicolons, and a grammar of its own.
  Cursor::require(object != "package");
}

void parse_alter(Cursor& cursor, Definition& definition) {
  const std::string_view object = definition.object;
  if (one_of(object, {"trigger", "policy", "rule"})) return parse_attachment(cursor, definition);
  if (cursor.is("all") || (!cursor.is_name() && !cursor.is("."))) return;
  const bool is_relation = one_of(object, {"table", "view", "sequence", "index"});
  definition.names.push_back(is_relation && !cursor.mysql() ? parse_table(cursor).name : cursor.take_name());
  if (is_relation) return parse_table_changes(cursor, definition);
  if (cursor.mysql() && object == "event") parse_mysql_program(cursor, definition);
}

void parse_drop(Cursor& cursor, Definition& definition) {
  if (one_of(definition.object, {"trigger", "policy", "rule"}) || (cursor.mysql() && definition.object == "index"))
    return parse_attachment(cursor, definition);
  while (cursor.is_name()) {
    definition.names.push_back(cursor.take_name());
    if (cursor.is("(")) cursor.skip();
    if (!cursor.accept(",")) break;
  }
}

void parse_renames(Cursor& cursor, Definition& definition) {
  do {
    definition.names.push_back(cursor.take_name());
    cursor.take_until({"to"});
    cursor.expect("to");
    definition.new_names.push_back(cursor.take_name());
  } while (cursor.accept(","));
}

// `object` is `table`, `function` or `schema`, or stays empty for any other grant.
void parse_grant(Cursor& cursor, Definition& definition) {
  cursor.take_until({"on"});
  if (!cursor.accept("on")) return;
  Cursor objects = cursor.take_until({"to", "from"});
  std::string_view object = "table";
  if (objects.accept("all")) {
    objects.advance();
    objects.expect("in");
  }
  if (objects.is_name(1) && objects.is_any({"schema", "function", "procedure", "routine", "table", "sequence"})) {
    if (!objects.is_any({"table", "sequence"})) object = objects.is("schema") ? "schema" : "function";
    objects.advance();
  }
  while (objects.is_name()) {
    definition.names.push_back(objects.take_name());
    if (objects.is("(")) objects.skip();
    if (!objects.accept(",")) break;
  }
  if (objects.at_end()) definition.object = object;
}

}  // namespace

std::optional<Definition> parse_definition(Cursor& cursor) {
  using enum Definition::Verb;
  Definition definition;
  const std::string_view verb = cursor.word();
  if (cursor.accept_any({"grant", "revoke"})) {
    definition.verb = grant;
    parse_grant(cursor, definition);
  } else if (!cursor.mysql() && cursor.accept_any({"comment", "reassign", "import", "security"})) {
    definition.verb = alter;
    definition.object = verb;
  } else if (cursor.accept_any({"create", "alter", "drop"}) || (cursor.mysql() && cursor.accept("rename"))) {
    definition.verb = verb == "create" ? create : (verb == "drop" ? drop : alter);
    parse_modifiers(cursor, definition);
    parse_object(cursor, definition);
    if (verb == "create") parse_create(cursor, definition);
    if (verb == "alter") parse_alter(cursor, definition);
    if (verb == "drop") parse_drop(cursor, definition);
    if (verb == "rename" && definition.object == "table") parse_renames(cursor, definition);
  } else {
    return std::nullopt;
  }
  parse_remainder(cursor, definition.remainder);
  definition.cascades |= definition.verb == drop && !cursor.mysql() && definition.remainder.has("cascade");
  return definition;
}

}  // namespace cistern::sql
