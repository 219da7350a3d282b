#include "analysis/calls.hpp"
#include "analysis/definitions.hpp"
#include "analysis/statements.hpp"
#include "catalog/names.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::Definition;

bool may_be_temporary(const sql::Name& name, const Scope& scope) {
  const Temporaries& temporaries = scope.reach.temporaries;
  return !temporaries.relations(name).empty() || (temporaries.has_unlisted() && temporaries.are_searched_for(name));
}

// Whether a later write to the new table may run something.
bool has_code(const Definition& definition, const Scope& scope) {
  const Names& names = scope.reach.names;
  const auto is_own_type = [&](const sql::Name& name) {
    const auto is_users = [](const catalog::Type* type) { return type->name.schema != "pg_catalog"; };
    return std::ranges::any_of(names.types(name.name), is_users) ||
           scope.findings().redefined.contains(sql::folded(name.name)) ||
           (scope.reach.context.schema != nullptr && scope.reach.context.schema->operators.contains(name.name));
  };
  const auto does_something = [&](const sql::Name& name) {
    const auto is_active = [](const catalog::Routine* routine) {
      return !is_native(*routine) || (routine->volatility == catalog::Volatility::changing &&
                                      classify_function(Engine::postgres, routine->name.name) != Builtin::changing);
    };
    return name.qualifier.starts_with("pg_temp") || is_own_type(name) ||
           (name.name != "nextval" && std::ranges::any_of(names.routines(name, std::nullopt), is_active));
  };
  if (scope.mysql()) return false;
  // Any of them may be a function or a domain that the catalog has yet to show.
  for (const auto* list : {&definition.remainder.names, &definition.remainder.calls}) {
    for (const sql::Name& name : *list) scope.findings().rest_on(name, scope.code.path);
  }
  // What is copied from another table or a query may have a domain's checks.
  const bool copies = !definition.models.empty() || !definition.statements.empty();
  return copies || scope.reach.context.outdated || !definition.relatives.empty() ||
         std::ranges::any_of(definition.remainder.names, is_own_type) ||
         std::ranges::any_of(definition.remainder.calls, does_something);
}

// A foreign key that cascades changes how far a write to its parent reaches.
void add_references(const Definition& definition, const Scope& scope) {
  for (const auto& [parent, has_action] : definition.references) {
    scope.findings().reload(parent.name);
    if (!scope.mysql()) scope.findings().plan.redefines.push_back(invalidation::foreign_keys);
    if (has_action) change_relation(parent, scope);
  }
}

bool exists_already(const sql::Name& name, const Scope& scope) {
  const SearchPath& path = scope.code.path;
  if (name.qualifier.empty() && (!path || path->empty())) return false;
  const std::string& schema = name.qualifier.empty() ? path->front() : name.qualifier;
  scope.findings().rest_on({schema, name.name}, std::nullopt);
  return !scope.reach.distrusts(name.name) && !scope.reach.names.relations(catalog::Name{schema, name.name}).empty();
}

HeldObject temporary_table_named(const sql::Name& name, const Scope& scope) {
  const SearchPath& path = scope.code.path;
  scope.findings().plan.wants_state |= scope.mysql() && name.qualifier.empty() && !path;
  const std::string& database = name.qualifier.empty() && path && !path->empty() ? path->front() : name.qualifier;
  if (database.empty()) return {PinReason::temporary_object};
  return {PinReason::temporary_object, catalog::enclosed(database, '`') + '.' + catalog::enclosed(name.name, '`')};
}

void create_temporary_relation(const Definition& definition, const Scope& scope) {
  scope.reach.temporaries.add_table(definition.names.front().name);
  if (!definition.drops_on_commit)
    scope.findings().pin_connection(temporary_table_named(definition.names.front(), scope));
  if (definition.object == "view" || has_code(definition, scope)) hide_temporary(scope);
  // The table outlives this catalog, so later statements go by what the server says of it.
  if (!scope.mysql() && scope.code.routine == nullptr) scope.findings().change_state(StateChange::unknowable);
}

void add_relation(const Definition& definition, const Scope& scope) {
  Findings& findings = scope.findings();
  const sql::Name& name = definition.names.front();
  const std::string key = sql::folded(name.name);
  const bool is_plain = definition.object == "table" && !definition.replaces && !findings.redefined.contains(key) &&
                        definition.references.empty() && !has_code(definition, scope);
  redefine_name(name, scope);
  if (definition.replaces) change_relation(name, scope);
  if (!is_plain || scope.code.origin == Origin::routine) return;
  findings.redefined.erase(key);
  findings.new_tables.insert(key);
}

void rename_relation(const sql::Name& from, sql::Name to, const Scope& scope) {
  if (may_be_temporary(from, scope)) {
    scope.reach.temporaries.add_table(to.name);
    scope.findings().pin_connection(temporary_table_named(to, scope));
  }
  if (is_only_temporary(from, scope)) return;
  // PostgreSQL keeps the schema, and MySQL moves the table to the current database.
  if (scope.mysql() || !to.qualifier.empty()) return redefine_name(to, scope);
  const Relations found = scope.reach.names.relations(from, scope.code.path);
  for (const catalog::Relation* relation : found) redefine_name({relation->name.schema, to.name}, scope);
  to.qualifier = from.qualifier;
  if (found.empty()) scope.findings().redefine({to.qualifier, to.name});
  scope.findings().redefined.insert(sql::folded(to.name));
}

}  // namespace

bool is_only_temporary(const sql::Name& name, const Scope& scope) {
  return !scope.reach.temporaries.relations(name).empty() && scope.reach.context.schema != nullptr &&
         scope.reach.names.relations(name, scope.code.path).empty() && !scope.reach.distrusts(name.name) &&
         !scope.findings().new_tables.contains(sql::folded(name.name));
}

void change_relation(const sql::Name& name, const Scope& scope) {
  Findings& findings = scope.findings();
  findings.rest_on(name, scope.code.path);
  if (is_only_temporary(name, scope)) return;
  if (scope.reach.context.schema == nullptr) return findings.redefine_everything();
  const Relations found = scope.reach.names.relations(name, scope.code.path);
  if (found.empty() || !scope.code.path) redefine_name(name, scope);
  for (const catalog::Relation* relation : found) {
    findings.list_table(relation->name);
    for (const catalog::Relation* member : scope.reach.names.family(*relation, &catalog::Relation::children))
      redefine_name({member->name.schema, member->name.name}, scope);
  }
}

void create_relation(const Definition& definition, const Scope& scope) {
  for (const sql::Statement& filling : definition.statements) analyse_statement(filling, scope, Standing::uncertain);
  if (creates_temporary(definition, scope)) return create_temporary_relation(definition, scope);
  const sql::Name& name = definition.names.front();
  if (definition.is_conditional && exists_already(name, scope)) return scope.findings().reload(name.name);
  // On PostgreSQL a view of a temporary table is itself temporary.
  const auto is_temporary = [&](const sql::Name& each) { return may_be_temporary(each, scope); };
  if (definition.object == "view" && !scope.mysql() && std::ranges::any_of(definition.remainder.names, is_temporary))
    create_hidden_temporary(scope);
  add_relation(definition, scope);
  for (const sql::Name& parent : definition.relatives) change_relation(parent, scope);
  add_references(definition, scope);
}

void alter_relation(const Definition& definition, const Scope& scope) {
  Findings& findings = scope.findings();
  const sql::Remainder& actions = definition.remainder;
  call_all_named(actions, scope);
  for (std::size_t index = 0; index < definition.names.size(); ++index) {
    const sql::Name& name = definition.names[index];
    if (!scope.mysql() && may_be_temporary(name, scope)) hide_temporary(scope);
    change_relation(name, scope);
    const bool pairs_up = definition.names.size() > 1;
    for (const sql::Name& to : pairs_up ? std::span(definition.new_names).subspan(index, 1) : definition.new_names)
      rename_relation(name, to, scope);
  }
  for (const sql::Name& relative : definition.relatives) change_relation(relative, scope);
  if (!is_only_temporary(definition.names.front(), scope)) add_references(definition, scope);
  if (actions.has("owner")) findings.change().privileges = true;
  if (scope.mysql()) return;
  if (actions.has("concurrently")) findings.weaken(Atomicity::scripted);
  if (actions.has("partitions") || (actions.has("split") && actions.has("partition"))) findings.redefine_everything();
}

void create_table_into(const sql::Into& into, const Scope& scope) {
  Definition definition{
      .object = "table", .names = {into.table}, .is_temporary = into.kind == sql::Into::Kind::temporary_table};
  // Its columns' types are copied, as from a model.
  definition.models.push_back(into.table);
  analyse_definition(definition, scope);
}

}  // namespace cistern::analysis
