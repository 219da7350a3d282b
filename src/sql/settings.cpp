#include "sql/grammar.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

Expression named_setting(std::string name) {
  return {.kind = Expression::Kind::column, .name = {.name = std::move(name)}};
}

std::string parse_parameter_name(Cursor& cursor) {
  if (cursor.accept_all({"time", "zone"})) return "timezone";
  if (cursor.accept_all({"session", "authorization"})) return "session_authorization";
  if (cursor.accept_all({"transaction", "isolation", "level"})) return "transaction_isolation";
  if (cursor.accept_all({"xml", "option"})) return "xmloption";
  std::string name = cursor.take_label();
  while (cursor.accept(".")) name += '.' + cursor.take_label();
  if (name == "schema") return "search_path";
  return name == "names" ? "client_encoding" : folded(name);
}

Setting parse_postgres_setting(Cursor& cursor) {
  const bool resets = cursor.is("reset");
  cursor.advance();
  Setting setting;
  Setting::Item& item = setting.items.emplace_back();
  if (cursor.is_name(1) && !cursor.is_any({"authorization", "to"}, 1)) {
    if (cursor.is("local")) item.scope = Setting::Scope::transaction;
    cursor.accept_any({"local", "session"});
  }
  item.target = named_setting(parse_parameter_name(cursor));
  cursor.accept_any({"=", "to"});
  // Its values are constants, which mostly only the server needs to read.
  Cursor values = cursor.take_until({});
  const bool is_single = values.kind(1) == TokenKind::end;
  if (resets || (is_single && values.is("default"))) {
    item.value = Expression{.kind = Expression::Kind::constant, .name = {.name = "default"}};
  } else if (is_single && (values.is_string() || values.kind() == TokenKind::number)) {
    item.value = parse_primary(values);
  }
  return setting;
}

// The forms that have no equals sign, or are about accounts.
bool parse_special_item(Cursor& cursor, Setting::Item& item) {
  const bool is_assignment = cursor.is_any({"=", ":=", "."}, 1);
  if (!is_assignment && (cursor.accept_all({"character", "set"}) || cursor.accept_all({"char", "set"}) ||
                         cursor.accept_any({"names", "charset"}))) {
    item.target = named_setting("names");
    cursor.advance();
    if (cursor.accept("collate")) cursor.advance();
    return true;
  }
  if (is_assignment || !cursor.is_any({"role", "default", "password", "resource"})) return false;
  item.target = named_setting(std::string(cursor.word()));
  cursor.take_until({});
  return true;
}

// A scope also holds for the bare names that follow it.
Setting::Item parse_mysql_item(Cursor& cursor, Setting::Scope& scope) {
  Setting::Item item;
  if (cursor.is_name(1) && cursor.is_any({"session", "local", "global", "persist", "persist_only"})) {
    scope = cursor.is_any({"session", "local"}) ? Setting::Scope::session : Setting::Scope::global;
    item.scope = scope;
    cursor.advance();
  }
  if (parse_special_item(cursor, item)) return item;
  if (cursor.kind() == TokenKind::variable) {
    Cursor variable = cursor.take_until({"=", ":="});
    item.target = parse_primary(variable);
    variable.expect_end();
  } else {
    item.target = {.kind = Expression::Kind::column, .name = cursor.take_name()};
    if (scope == Setting::Scope::global) item.scope = scope;
  }
  cursor.expect_any({"=", ":="});
  const bool is_reserved_value = cursor.is_any({"on", "all", "binary"}) && !cursor.is_name(1) && !cursor.is_string(1);
  if (is_reserved_value && !cursor.is("(", 1) && cursor.kind(1) != TokenKind::variable) {
    cursor.advance();
  } else {
    item.value = parse_expression(cursor);
  }
  return item;
}

Setting parse_mysql_setting(Cursor& cursor) {
  Setting setting;
  const bool is_for_statement = cursor.is_name(1) && cursor.accept("statement");
  Setting::Scope scope = Setting::Scope::unspecified;
  do setting.items.push_back(parse_mysql_item(cursor, scope));
  while (cursor.accept(","));
  if (is_for_statement) {
    cursor.expect("for");
    setting.statement = std::make_unique<Statement>(parse_statement(cursor));
  }
  return setting;
}

}  // namespace

std::optional<Statement> parse_setting(Cursor& cursor) {
  if (cursor.mysql())
    return cursor.accept("set") ? std::optional(Statement{parse_mysql_setting(cursor)}) : std::nullopt;
  if (!cursor.is_any({"set", "reset"})) return std::nullopt;
  return Statement{parse_postgres_setting(cursor)};
}

}  // namespace cistern::sql
