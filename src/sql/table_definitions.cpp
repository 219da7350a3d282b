// The other tables that CREATE TABLE and ALTER TABLE name, and the query that fills a new one.
#include "sql/grammar.hpp"

namespace cistern::sql {
namespace {

// Takes the names after REFERENCES and LIKE, at any depth.
void find_named_tables(Cursor cursor, Definition& definition) {
  for (std::string_view before; !cursor.at_end();) {
    const std::string_view word = cursor.word();
    cursor.advance();
    if (word == "references") {
      definition.references.push_back({cursor.take_name()});
    } else if (word == "like" && (before.empty() || before == "(" || before == ",") && cursor.is_identifier()) {
      definition.models.push_back(cursor.take_name());
    } else if ((word == "delete" || word == "update") && cursor.is_any({"cascade", "set"})) {
      if (!definition.references.empty()) definition.references.back().has_action = true;
    } else if (word == "commit" && before == "on") {
      definition.drops_on_commit = cursor.is("drop");
    }
    before = word.empty() ? "name" : word;
  }
}

bool starts_filling(const Cursor& cursor) {
  if (!cursor.mysql()) return cursor.is("as");
  return (cursor.is("as") || starts_query(cursor) || opens_query(cursor)) && !cursor.is("system", 1) &&
         !(cursor.is("values") && cursor.is("(", 1) && cursor.is(")", 2));
}

void parse_parents(Cursor& cursor, Definition& definition) {
  cursor.expect("(");
  do definition.relatives.push_back(cursor.take_name());
  while (cursor.accept(","));
  cursor.expect(")");
}

bool renames_table(Cursor& cursor) {
  if (!cursor.mysql()) return cursor.accept_all({"rename", "to"});
  if (cursor.is_any({"column", "index", "key"}, 1) || !cursor.accept("rename")) return false;
  cursor.accept_any({"to", "as", "="});
  return true;
}

}  // namespace

void parse_table_layout(Cursor& cursor, Definition& definition) {
  Cursor layout = cursor;
  if (!cursor.mysql() && cursor.accept("of")) definition.models.push_back(cursor.take_name());
  if (cursor.accept_all({"partition", "of"})) definition.relatives.push_back(cursor.take_name());
  while (!cursor.ends_statement() && !starts_filling(cursor)) {
    !cursor.mysql() && cursor.accept("inherits") ? parse_parents(cursor, definition) : cursor.skip();
  }
  layout = layout.take_until({});
  if (!cursor.ends_statement()) {
    layout.leave_out(cursor.position(), cursor.tokens().size());
    cursor.accept("as");
    definition.statements.push_back(parse_statement(cursor));
    if (cursor.accept("with")) cursor.skip_any({"no", "data"});
    Cursor::require(cursor.ends_statement());
  }
  find_named_tables(layout, definition);
  parse_remainder(layout, definition.remainder);
}

void parse_table_changes(Cursor& cursor, Definition& definition) {
  Cursor changes = cursor.take_until({});
  Cursor whole = changes;
  find_named_tables(whole, definition);
  parse_remainder(whole, definition.remainder);
  while (!changes.at_end()) {
    if (renames_table(changes)) {
      definition.new_names.push_back(changes.take_name());
    } else if (!changes.mysql() && changes.accept_all({"set", "schema"})) {
      definition.new_names.push_back({changes.take_label(), definition.names.front().name});
    } else if (changes.mysql() ? changes.accept("table")
                               : changes.accept("inherit") || changes.accept_all({"attach", "partition"}) ||
                                     changes.accept_all({"detach", "partition"})) {
      if (changes.is_identifier()) definition.relatives.push_back(changes.take_name());
    } else {
      changes.skip();
    }
  }
}

}  // namespace cistern::sql
