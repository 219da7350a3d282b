// What writing a relation reaches.
#include <algorithm>

#include "analysis/key_values.hpp"
#include "analysis/reach.hpp"
#include "analysis/settings.hpp"
#include "analysis/triggers.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using catalog::RelationKind;

constexpr std::size_t most_listed_writes = 64;

bool may_hold_any(const Columns& columns, const std::vector<std::string>& names) {
  return !columns || names.empty() ||
         std::ranges::any_of(names, [&](const std::string& name) { return columns->contains(sql::folded(name)); });
}

// The tables that RDS adds to MySQL's own, for its heartbeat and its history. No trigger can be made there, no read of
// them is cached, and the server takes nothing from them.
bool is_server_bookkeeping(const Reach& reach, std::string_view schema, std::string_view table) {
  return reach.mysql() && schema == "mysql" &&
         (table.starts_with("rds_") || table.find("heartbeat") != std::string::npos);
}

void write_through_query(Reach& reach, const sql::Query& query, catalog::Events events, const Code& code);

void write_through_source(Reach& reach, const sql::Source& source, catalog::Events events, const Code& code) {
  if (source.kind == sql::Source::Kind::table) write_relation(reach, source.name, events, std::nullopt, code);
  if (source.query) write_through_query(reach, *source.query, events, code);
  for (const sql::Source& side : source.sides) write_through_source(reach, side, events, code);
}

// Neither server writes through a query that has WITH or a set operation.
void write_through_query(Reach& reach, const sql::Query& query, catalog::Events events, const Code& code) {
  const auto* const brackets = std::get_if<sql::SetOperation>(&query.body);
  if (brackets != nullptr && brackets->operands.size() == 1)
    write_through_query(reach, brackets->operands[0], events, code);
  const auto* const select = std::get_if<sql::Select>(&query.body);
  if (select == nullptr || (!query.with.empty() && !reach.mysql())) return;
  for (const sql::Source& source : select->from) write_through_source(reach, source, events, code);
}

void write_through_view(Reach& reach, std::string_view text, catalog::Events events, const Code& code) {
  const sql::Tokens tokens(text, code.syntax);
  const std::optional<sql::Statement> body = sql::parse_body(tokens, sql::Body::sql);
  const sql::Query* const query = body ? only_query(*body) : nullptr;
  query != nullptr ? write_through_query(reach, *query, events, code) : reach.findings.write_anywhere();
}

void write_temporary(Reach& reach, const TemporaryObject& object, catalog::Events events, unsigned depth) {
  constexpr unsigned deepest_view = 8;
  const Code code{.origin = Origin::routine, .depth = depth + 1};
  if (object.kind == TemporaryObject::Kind::opaque || depth > deepest_view) return reach.findings.run_unknown_code();
  const bool is_view = object.kind == TemporaryObject::Kind::view;
  reach.queue({object.code, is_view ? sql::Body::sql : sql::Body::expressions, code});
  if (is_view && reach.spend(object.code.size() * 100)) write_through_view(reach, object.code, events, code);
}

bool may_override_rows(const catalog::Relation& relation) {
  return std::ranges::any_of(relation.triggers, &catalog::Trigger::before) ||
         std::ranges::any_of(relation.columns, &catalog::Column::generated);
}

void follow_cascades(Reach& reach, const RelationWrite& write) {
  const catalog::Relation& relation = *write.relation;
  if (relation.cascades.empty()) return;
  const Columns overridden = overridden_columns(relation, {.update = write.events.update}, reach.names);
  for (const catalog::Cascade& cascade : relation.cascades) {
    const bool key_changes = write.events.update && (may_hold_any(write.assigned, cascade.parent_columns) ||
                                                     may_hold_any(overridden, cascade.parent_columns));
    const catalog::Events events{
        .update = (write.events.remove && cascade.updates_on_delete) || (key_changes && cascade.updates_on_update),
        .remove = write.events.remove && cascade.deletes_on_delete};
    if (!events.update && !events.remove) continue;
    const Relations children = reach.names.relations(cascade.child);
    if (children.empty()) reach.findings.write_anywhere();
    // An update that a foreign key makes sets only the key's own columns.
    Columns assigned;
    if (!cascade.child_columns.empty()) assigned.emplace();
    for (const std::string& column : cascade.child_columns) assigned->insert(sql::folded(column));
    // A trigger may give REPLACE's row another key, and so have it delete another.
    const bool is_listed = write.rows && !events.update && (!write.events.insert || !may_override_rows(relation));
    for (const catalog::Relation* child : children) {
      reach.write({child, events, assigned,
                   is_listed ? rows_deleted_by(cascade, relation, *write.rows, *child, reach.names) : nullptr});
    }
  }
}

// An update may move a row from one partition to another.
void write_children(Reach& reach, const RelationWrite& write) {
  if (write.relation->children.empty()) return;
  catalog::Events events = write.events;
  events.insert |= events.update;
  events.remove |= events.update;
  WrittenRowsPtr rows;
  const Relations family = write.rows ? reach.names.family(*write.relation, &catalog::Relation::children) : Relations();
  reach.spend(family.size() * 100);
  const auto has_before_trigger = [](const catalog::Relation* each) {
    return std::ranges::any_of(each->triggers, &catalog::Trigger::before);
  };
  if (write.rows && std::ranges::none_of(family, has_before_trigger)) {
    rows = write.events.insert ? write.rows
                               : std::make_shared<const WrittenRows>(
                                     WrittenRows{write.rows->changed, write.rows->changed, write.rows->cascades});
  }
  for (const catalog::Name& name : write.relation->children) {
    for (const catalog::Relation* child : reach.names.relations(name)) reach.write({child, events, {}, rows});
  }
}

void fire(Reach& reach, const catalog::Relation& relation, const catalog::Trigger& trigger) {
  reach.findings.run_code_of(relation.name);
  if (!trigger.function) {
    const std::optional<sql::Syntax> syntax = syntax_under(trigger.sql_mode);
    if (trigger.body.empty() || !syntax) return reach.findings.run_unknown_function();
    return reach.queue({trigger.body,
                        sql::Body::stored_program,
                        {.origin = Origin::routine, .syntax = *syntax, .path = std::span(&relation.name.schema, 1)}});
  }
  reach.queue_expression(trigger.body, relation);
  const Routines routines = reach.names.routines(*trigger.function);
  if (routines.empty()) reach.findings.run_unknown_code();
  for (const catalog::Routine* routine : routines) enter_routine(reach, *routine, Runner::session);
}

void note_sequences(Reach& reach, const RelationWrite& write) {
  for (const catalog::Column& column : write.relation->columns) {
    const bool may_take_default =
        write.events.insert ||
        (write.events.update && (!write.assigned || write.assigned->contains(sql::folded(column.name))));
    if (column.auto_increment && may_take_default) reach.findings.plan.effects.sequences.push_back(column.sequence);
  }
}

void write_system_relation(Reach& reach, const catalog::Name& name) {
  Findings& findings = reach.findings;
  if (is_server_bookkeeping(reach, name.schema, name.name)) return;
  if (!reach.mysql() && name.name == "pg_settings") {
    set_parameter({}, findings);
    return findings.pin_connection(PinReason::other);
  }
  findings.write_anywhere();
  findings.redefine_everything();
  findings.change_state(StateChange::settings);
}

}  // namespace

void write_relation(Reach& reach, const sql::Name& name, catalog::Events events, const Columns& assigned,
                    const Code& code, const sql::Write* statement) {
  Findings& findings = reach.findings;
  if (findings.only_plans) return void(read_relation(reach, name, code));
  findings.write_something();
  findings.bypass(Reason::side_effect);
  findings.code_writes |= code.origin != Origin::client;
  const Relations found = resolve_relation(reach, name, code);
  for (const catalog::Relation* relation : found) {
    // MySQL has other names for a column, such as `_rowid`.
    const auto is_column = [&](const std::string& column) {
      return std::ranges::any_of(relation->columns, [&](const auto& each) { return sql::folded(each.name) == column; });
    };
    WrittenRowsPtr rows;
    if (statement != nullptr && code.origin == Origin::client && findings.lists_rows &&
        findings.listed_writes < most_listed_writes) {
      ++findings.listed_writes;
      rows = list_written_rows(*statement, *relation, reach, code.path);
      // Text keys can be listed once the connection's character set is known.
      findings.plan.wants_state |= reach.mysql() && !reach.context.search_path &&
                                   std::ranges::any_of(relation->columns, [](const catalog::Column& each) {
                                     return each.indexed && is_string(each.kind);
                                   });
    }
    reach.write(
        {relation, events, assigned && std::ranges::all_of(*assigned, is_column) ? assigned : std::nullopt, rows});
  }
  const auto temporaries = reach.temporaries.relations(name);
  for (const TemporaryObject* object : temporaries) write_temporary(reach, *object, events, code.depth);
  if (!found.empty() || !temporaries.empty() || is_server_bookkeeping(reach, name.qualifier, name.name)) return;
  if (findings.new_tables.contains(sql::folded(name.name)) && !reach.distrusts(name.name)) return;
  findings.write_anywhere();
  findings.plan.has_unresolved_name = true;
  if (reach.names.is_system_schema(name.qualifier)) findings.redefine_everything();
}

void follow_write(Reach& reach, const RelationWrite& write) {
  const catalog::Relation& relation = *write.relation;
  reach.findings.rest_on(relation.name);
  for (const catalog::Trigger& trigger : relation.triggers) {
    if (overlap(trigger.events, write.events)) fire(reach, relation, trigger);
  }
  for (const std::string& expression : relation.write_expressions) reach.queue_expression(expression, relation);
  follow_cascades(reach, write);
  for (const catalog::Name& name : relation.parents) {
    for (const catalog::Relation* parent : reach.names.relations(name))
      reach.write({.relation = parent, .events = write.events, .as_ancestor = true});
  }
  if (write.as_ancestor) return;

  reach.read(relation);
  if (!reach.mysql()) note_sequences(reach, write);
  use_column_types(reach, relation, TypeUse::store);
  for (const std::string& rule : relation.rules) reach.queue_expression(rule, relation, sql::Body::sql);
  write_children(reach, write);
  if (relation.kind == RelationKind::view) {
    write_through_view(reach, relation.view_body, write.events, reach.code_of(relation));
  } else if (relation.kind == RelationKind::foreign || (relation.kind == RelationKind::unreadable && reach.mysql())) {
    reach.findings.write_anywhere();
  } else if (relation.kind == RelationKind::system || relation.kind == RelationKind::unreadable) {
    write_system_relation(reach, relation.name);
  }
}

}  // namespace cistern::analysis
