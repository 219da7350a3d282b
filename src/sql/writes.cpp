#include <algorithm>

#include "sql/reach.hpp"
#include "sql/triggers.hpp"
#include "sql/words.hpp"

namespace cistern::sql {
namespace {

using catalog::RelationKind;

unsigned bits(catalog::Events events, bool extra) {
  unsigned result = 0;
  for (const bool bit : {events.insert, events.update, events.remove, events.truncate, extra}) {
    result = (result << 1U) | (bit ? 1U : 0U);
  }
  return result;
}

bool may_hold_any(const Columns& columns, const std::vector<std::string>& names) {
  return !columns || names.empty() ||
         std::ranges::any_of(names, [&](const std::string& name) { return columns->contains(folded(name)); });
}

}  // namespace

void Reach::write(const Target& target, const Scope& scope) {
  findings_.write_something();
  findings_.bypass(Reason::side_effect);
  const Relations found = resolve(target.name, scope);
  for (const catalog::Relation* relation : found) queue_write({relation, target.events, target.assigned});
  if (found.empty() && (may_be_temporary(target.name) || is_server_bookkeeping(target.name.schema, target.name.name)))
    return;
  if (found.empty() || distrusted_) findings_.write_anywhere();
  if (!found.empty()) return;
  findings_.plan.has_unresolved_name = true;
  if (names_.is_system_schema(target.name.schema)) findings_.redefine_everything();
}

// The tables that RDS adds to MySQL's own, for its heartbeat and its history. No trigger can be made there, no read of
// them is cached, and the server takes nothing from them.
bool Reach::is_server_bookkeeping(std::string_view schema, std::string_view table) const {
  return mysql() && schema == "mysql" && (table.starts_with("rds_") || table.find("heartbeat") != std::string::npos);
}

void Reach::refresh(const QualifiedName& name, const Scope& scope) {
  write({name, {.remove = true}, std::nullopt}, scope);
  for (const catalog::Relation* relation : names_.relations(name, scope.path)) {
    queue_expression(relation->view_body, relation->name);
  }
}

void Reach::queue_write(Write write) {
  if (is_cacheable(*write.relation) && !write.as_ancestor) {
    Written& written = findings_.written[write.relation];
    ++written.ways;
    written.only_inserts &= write.events == catalog::Events{.insert = true};
  }
  if (seen_writes_.emplace(write.relation, bits(write.events, write.as_ancestor), write.assigned).second) {
    writes_.push_back(std::move(write));
  }
}

void Reach::follow_write(const Write& write) {
  const catalog::Relation& relation = *write.relation;
  findings_.rest_on(relation.name.name);
  for (const catalog::Trigger& trigger : relation.triggers) {
    if (overlap(trigger.events, write.events)) fire(relation, trigger);
  }
  for (const std::string& expression : relation.write_expressions) queue_expression(expression, relation.name);
  follow_cascades(write);
  for (const catalog::Name& name : relation.parents) {
    for (const catalog::Relation* parent : names_.relations(name)) queue_write({parent, write.events, {}, true});
  }
  if (write.as_ancestor) return;

  read(relation);
  for (const std::string& rule : relation.rules) queue_expression(rule, relation.name);
  // An update may move a row from one partition to another.
  catalog::Events below = write.events;
  below.insert |= below.update;
  below.remove |= below.update;
  for (const catalog::Name& name : relation.children) {
    for (const catalog::Relation* child : names_.relations(name)) queue_write({child, below, {}});
  }
  if (relation.kind == RelationKind::view) {
    write_through_view(relation, write.events);
  } else if (relation.kind == RelationKind::foreign || (relation.kind == RelationKind::unreadable && mysql())) {
    findings_.write_anywhere();
  } else if (is_server_bookkeeping(relation.name.schema, relation.name.name)) {
    return;
  } else if (relation.kind == RelationKind::system || relation.kind == RelationKind::unreadable) {
    findings_.do_anything(Reason::side_effect, StateChange::settings);
    if (relation.name.name == "pg_settings") findings_.pin_connection(PinReason::other);
  }
}

void Reach::write_through_view(const catalog::Relation& view, catalog::Events events) {
  const Tokens body(view.view_body, {.engine = context_.syntax.engine, .backslash_escapes = mysql()});
  if (!body.readable() || body.all().empty()) return findings_.write_anywhere();
  const Usage usage = find_usage(body, body.all());
  const Scope scope{std::span(&view.name.schema, mysql() ? 1 : 0), Origin::expression};
  for (const Source& source : usage.sources) {
    if (source.name.schema.empty() && usage.common_tables.contains(folded(source.name.name))) continue;
    write({source.name, events, std::nullopt}, scope);
  }
}

void Reach::follow_cascades(const Write& write) {
  const catalog::Relation& relation = *write.relation;
  if (relation.cascades.empty()) return;
  const Columns overridden = overridden_columns(relation, {.update = write.events.update}, names_);
  for (const catalog::Cascade& cascade : relation.cascades) {
    const bool key_changes = write.events.update && (may_hold_any(write.assigned, cascade.parent_columns) ||
                                                     may_hold_any(overridden, cascade.parent_columns));
    const catalog::Events events{
        .update = (write.events.remove && cascade.updates_on_delete) || (key_changes && cascade.updates_on_update),
        .remove = write.events.remove && cascade.deletes_on_delete};
    if (!events.update && !events.remove) continue;
    const Relations children = names_.relations(cascade.child);
    if (children.empty()) findings_.write_anywhere();
    for (const catalog::Relation* child : children) queue_write({child, events, {}});
  }
}

void Reach::fire(const catalog::Relation& relation, const catalog::Trigger& trigger) {
  if (!trigger.function) {
    if (trigger.body.empty()) {
      findings_.write_anywhere();
      findings_.pin_connection(PinReason::unknown_code);
    }
    if (!seen_.insert(trigger.body.data()).second) return;
    bodies_.push_back({trigger.body, mysql_trigger_syntax, {std::span(&relation.name.schema, 1), Origin::routine}});
    return;
  }
  queue_expression(trigger.body, relation.name);
  const Routines routines = names_.routines({trigger.function->schema, trigger.function->name, {}}, std::nullopt);
  if (routines.empty()) run_unknown_code();
  for (const catalog::Routine* routine : routines) {
    if (!is_native(*routine)) {
      enter(*routine);
    } else if (!one_of(routine->name.name, {"moddatetime", "insert_username", "autoinc"})) {
      call_native(*routine);
    }
  }
}

}  // namespace cistern::sql
