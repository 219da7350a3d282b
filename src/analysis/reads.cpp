// What reading a relation reaches.
#include "analysis/reach.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

// A relation that is not known may be a view, and call any function.
void read_unknown_view(Reach& reach) {
  reach.findings.write_anywhere();
  reach.findings.change_state(StateChange::settings);
}

void read_temporary(Reach& reach, const TemporaryObject& object) {
  reach.findings.bypass(Reason::temporary_table);
  if (object.kind == TemporaryObject::Kind::opaque) reach.findings.run_unknown_code();
  if (object.kind == TemporaryObject::Kind::view)
    reach.queue({object.code, sql::Body::sql, {.origin = Origin::routine}});
}

// Whether earlier DDL may have put code behind this name, or behind one that a view of it reads.
bool may_have_new_code(const Reach& reach, const sql::Name& name, const Relations& found) {
  const auto has_code = [](const catalog::Relation* relation) {
    return !relation->view_body.empty() || !relation->policies.empty() || !relation->children.empty();
  };
  return reach.distrusts(name.name) || (!reach.findings.redefined.empty() && std::ranges::any_of(found, has_code));
}

}  // namespace

void check_usage(Reach& reach, const sql::Name& name, const Code& code) {
  const Context& context = reach.context;
  if (name.qualifier.empty() || code.origin == Origin::expression || code.runner == Runner::definer) return;
  if (context.schema == nullptr || context.role.empty() || reach.names.may_use_schema(context.role, name.qualifier))
    return;
  reach.findings.plan.lacks_usage = true;
  reach.findings.bypass(Reason::prepared_in_other_state);
}

Relations resolve_relation(Reach& reach, const sql::Name& name, const Code& code) {
  Findings& findings = reach.findings;
  findings.rest_on(name, code.path);
  findings.plan.effects.uses_tables = true;
  findings.plan.wants_state |= code.origin == Origin::client && !reach.context.search_path && name.qualifier.empty();
  check_usage(reach, name, code);
  if (!reach.mysql() && reach.temporaries.has_unlisted() && code.origin != Origin::expression) {
    read_unknown_view(reach);
    findings.bypass(Reason::unknown_state);
    findings.plan.wants_state = true;
  }
  Relations found = reach.names.relations(name, code.path);
  if (code.origin == Origin::client) {
    for (const catalog::Relation* relation : found) {
      if (reach.first_visit(relation)) findings.note_columns(*relation);
    }
  }
  return found;
}

Relations read_relation(Reach& reach, const sql::Name& name, const Code& code) {
  Relations found = resolve_relation(reach, name, code);
  for (const catalog::Relation* relation : found) reach.read(*relation);
  if (code.origin != Origin::client && code.table == nullptr)
    reach.findings.read_by_code.insert(found.begin(), found.end());
  const auto temporaries = reach.temporaries.relations(name);
  for (const TemporaryObject* object : temporaries) read_temporary(reach, *object);
  if (may_have_new_code(reach, name, found)) read_unknown_view(reach);
  if (!temporaries.empty()) return found;

  const bool is_in_default = reach.mysql() && code.path && !code.path->empty() && name.qualifier.empty();
  if (reach.names.is_system_schema(is_in_default ? code.path->front() : name.qualifier)) {
    reach.findings.bypass(Reason::uncacheable_relation);
    reach.findings.plan.obstacle = {name.name, catalog::RelationKind::system};
  } else if (found.empty()) {
    reach.findings.bypass(Reason::unknown_relation);
    if (reach.findings.new_tables.contains(sql::folded(name.name))) return found;
    reach.findings.plan.has_unresolved_name = true;
    if (reach.spend(1000) && reach.names.has_user_functions()) read_unknown_view(reach);
  }
  return found;
}

const sql::Query* only_query(const sql::Statement& body) {
  const auto* const block = std::get_if<sql::Block>(&body.node);
  if (block == nullptr) return std::get_if<sql::Query>(&body.node);
  return block->statements.size() == 1 ? only_query(block->statements.front()) : nullptr;
}

void follow_read(Reach& reach, const catalog::Relation& relation) {
  Findings& findings = reach.findings;
  findings.rest_on(relation.name);
  findings.list_table(relation.name);
  if (relation.kind == catalog::RelationKind::view && !relation.view_body.empty()) {
    reach.queue_expression(relation.view_body, relation, sql::Body::sql);
  } else if (!is_cacheable(relation)) {
    findings.bypass(Reason::uncacheable_relation);
    findings.plan.obstacle = {relation.name.schema + '.' + relation.name.name, relation.kind, findings.engine};
  }
  if (relation.kind == catalog::RelationKind::unreadable && reach.names.has_user_functions()) {
    findings.write_anywhere();
    findings.pin_connection(PinReason::unknown_code);
  }
  for (const std::string& policy : relation.policies) reach.queue_expression(policy, relation);
  for (const catalog::Name& name : relation.children) {
    const Relations children = reach.names.relations(name);
    if (children.empty()) findings.bypass(Reason::uncacheable_relation);
    for (const catalog::Relation* child : children) reach.read(*child);
  }
  use_column_types(reach, relation, TypeUse::read);
}

}  // namespace cistern::analysis
