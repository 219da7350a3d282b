#include "analysis/definitions.hpp"

#include "analysis/calls.hpp"
#include "analysis/found_rows.hpp"
#include "catalog/names.hpp"
#include "sql/literals.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

using sql::Definition;

// Finding an index's table, or a schema's members, takes a pass over the catalog.
constexpr std::size_t catalog_pass = 300'000;

bool is_relation(std::string_view object) { return sql::one_of(object, {"table", "view", "sequence"}); }
bool is_routine(std::string_view object) {
  return sql::one_of(object, {"function", "procedure", "routine", "aggregate"});
}
bool is_attached(std::string_view object) { return sql::one_of(object, {"trigger", "policy", "rule"}); }
bool is_account(std::string_view object) { return sql::one_of(object, {"user", "role", "group"}); }
bool is_about_no_result(std::string_view object) {
  return sql::one_of(object, {"comment", "publication", "statistics", "tablespace"});
}

void change_anything(const Definition& definition, const Scope& scope) {
  Findings& findings = scope.findings();
  const std::string_view object = definition.object;
  findings.redefine_everything();
  if (definition.verb == Definition::Verb::grant || is_account(object) || sql::one_of(object, {"default", "owned"}))
    findings.change().privileges = true;
  // These may change which schemas the search path finds, or take away the current database.
  if (sql::one_of(object, {"schema", "database", "owned"}) || is_account(object) ||
      definition.verb == Definition::Verb::grant)
    findings.change_state(StateChange::settings);
  if (object == "extension" || object == "package") {
    findings.write_anywhere();
    findings.change_state(StateChange::settings);
  }
  // A domain's new check or default runs on what is stored.
  if (object == "domain") call_all_named(definition.remainder, scope);
  const auto is_temporary = [](const sql::Name& name) { return name.qualifier.starts_with("pg_temp"); };
  if (std::ranges::any_of(definition.names, is_temporary) ||
      std::ranges::any_of(definition.remainder.calls, is_temporary))
    create_hidden_temporary(scope);
}

void change_search_paths(const Scope& scope) {
  scope.findings().change_defaults();
  scope.findings().change_state(StateChange::settings);
}

// Dropping it with CASCADE may drop a generated column, which no read of that column rests on.
bool may_generate_column(const Routines& routines) {
  return std::ranges::any_of(routines,
                             [](const auto* each) { return each->volatility == catalog::Volatility::immutable; });
}

// A PostgreSQL schema or a MySQL database is dropped, or its grants change.
void change_members(const Definition& definition, const std::string& home, const Scope& scope) {
  Reach& reach = scope.reach;
  const catalog::Schema* const schema = reach.context.schema;
  if (schema == nullptr || !reach.spend(catalog_pass) || reach.names.is_system_schema(home) || !sql::is_ascii(home))
    return change_anything(definition, scope);
  const auto space = schema->namespaces.find(home);
  if (space != schema->namespaces.end() && space->second.has_other_objects) return change_anything(definition, scope);
  // A reload that is under way may add members.
  reach.findings.plan.has_unresolved_name = true;
  change_search_paths(scope);
  for (const catalog::Name& member : catalog::members_of(*schema, home)) {
    redefine_name({member.schema, member.name}, scope);
    if (definition.cascades && may_generate_column(reach.names.routines(member)))
      return change_anything(definition, scope);
  }
}

void change_index(const sql::Name& index, const Scope& scope) {
  Reach& reach = scope.reach;
  if (reach.context.schema == nullptr || !reach.spend(catalog_pass)) return reach.findings.redefine_everything();
  // Nothing rests on one that the catalog lacks.
  reach.findings.change();
  const Relations owners = reach.names.owners_of_index(index, scope.code.path);
  reach.findings.plan.has_unresolved_name |= owners.empty();
  for (const catalog::Relation* owner : owners) change_relation({owner->name.schema, owner->name.name}, scope);
}

void create_index(const Definition& definition, const Scope& scope) {
  const sql::Name& table = *definition.table;
  call_all_named(definition.remainder, scope);
  const bool has_calls = !definition.remainder.calls.empty();
  if (!scope.mysql() && has_calls && !scope.reach.temporaries.relations(table).empty()) hide_temporary(scope);
  const auto has_it = [&](const catalog::Relation* relation) {
    return std::ranges::count(relation->indexes, definition.names.front().name) > 0;
  };
  const Relations found = scope.reach.names.relations(table, scope.code.path);
  const bool exists =
      definition.is_conditional && !definition.names.empty() && !found.empty() && std::ranges::all_of(found, has_it);
  // On MySQL any unique key decides which row an upsert updates.
  if (definition.replaces || (scope.mysql() && definition.is_unique && !exists)) {
    change_relation(table, scope);
  } else if (!is_only_temporary(table, scope)) {
    scope.findings().reload(table.name);
  }
}

void change_attached(const Definition& definition, const Scope& scope) {
  // MySQL finds a trigger by its name alone. Once it is gone, writes reach less far than the catalog says.
  if (scope.mysql()) scope.findings().reload(definition.names.front().name);
  if (!definition.table) return;
  if (!scope.mysql() && !scope.reach.temporaries.relations(*definition.table).empty()) hide_temporary(scope);
  change_relation(*definition.table, scope);
}

void create_temporary_routine(const Definition& definition, const Scope& scope) {
  Findings& findings = scope.findings();
  findings.plan.bound_to_literals = true;
  findings.pin_connection(PinReason::temporary_object);
  const std::optional<std::string> body = sql::string_value(definition.body, scope.code.syntax);
  const bool has_more = definition.remainder.has("set") ||
                        std::ranges::count(definition.remainder.names, "default", &sql::Name::name) > 0 ||
                        std::ranges::count(definition.remainder.names, "=", &sql::Name::name) > 0;
  catalog::Routine routine{.name = {"pg_temp", definition.names.front().name}, .body = body.value_or("")};
  routine.language = definition.language == "sql" ? catalog::Language::sql : catalog::Language::plpgsql;
  if (!body || has_more || !sql::one_of(definition.language, {"sql", "plpgsql"}))
    routine.language = catalog::Language::unreadable;
  for (const sql::Name& name : definition.remainder.names) {
    if (!scope.reach.names.types(name.name).empty()) routine.parameters.push_back({{}, name.name});
  }
  scope.reach.temporaries.add_function(std::move(routine));
}

void create_type(const Definition& definition, const Scope& scope) {
  const sql::Name& name = definition.names.front();
  if (creates_temporary(definition, scope)) return create_hidden_temporary(scope);
  if (is_common_type(name.name)) return scope.findings().redefine_everything();
  scope.findings().redefine({{}, name.name});
  scope.findings().redefined.insert(sql::folded(name.name));
}

// No session can have used one that is new.
bool creates_only_a_name(const Definition& definition, const Scope& scope) {
  const std::string_view object = definition.object;
  if (definition.replaces) return false;
  if (object == "schema") return !definition.remainder.has("create") && !definition.remainder.has("grant");
  const catalog::Schema* const schema = scope.reach.context.schema;
  if (object == "extension")
    return definition.is_conditional && schema != nullptr &&
           schema->extensions.contains(definition.names.front().name) && !scope.reach.distrusts({});
  return object == "database" || is_account(object);
}

// Each of these returns false for what it does not know.
bool analyse_create(const Definition& definition, const Scope& scope) {
  const std::string_view object = definition.object;
  if (object == "index" && definition.table) {
    create_index(definition, scope);
  } else if (definition.names.empty() && !is_account(object) && object != "schema") {
    return false;
  } else if (is_relation(object)) {
    create_relation(definition, scope);
  } else if (is_attached(object)) {
    change_attached(definition, scope);
  } else if (is_routine(object)) {
    creates_temporary(definition, scope) ? create_temporary_routine(definition, scope)
                                         : redefine_name(definition.names.front(), scope);
  } else if (object == "type" || object == "domain") {
    create_type(definition, scope);
  } else if (creates_only_a_name(definition, scope)) {
    scope.findings().change().privileges |= is_account(object);
    if (object == "schema") change_search_paths(scope);
  } else {
    return false;
  }
  return true;
}

void change_routine(const Definition& definition, const sql::Name& name, const Scope& scope) {
  if (name.qualifier.starts_with("pg_temp") && !scope.mysql()) {
    return definition.verb == Definition::Verb::drop ? scope.reach.temporaries.drop_function(name.name)
                                                     : hide_temporary(scope);
  }
  const Routines found = scope.reach.names.routines(name, scope.code.path);
  if (definition.cascades && may_generate_column(found)) return change_anything(definition, scope);
  redefine_name(name, scope);
  for (const catalog::Routine* routine : found) redefine_name({routine->name.schema, routine->name.name}, scope);
}

// DROP, GRANT, REVOKE, and an ALTER that moves nothing.
bool change_named(const Definition& definition, const Scope& scope) {
  const std::string_view object = definition.object;
  if (is_attached(object) || (object == "index" && definition.table)) return change_attached(definition, scope), true;
  const bool is_container =
      object == (scope.mysql() ? "database" : "schema") && definition.verb != Definition::Verb::alter;
  if (!is_relation(object) && !is_routine(object) && object != "index" && !is_container) return false;
  for (const sql::Name& name : definition.names) {
    if (is_container) change_members(definition, name.name, scope);
    if (is_relation(object) && !definition.is_temporary) change_relation(name, scope);
    if (is_routine(object)) change_routine(definition, name, scope);
    if (object == "index") change_index(name, scope);
  }
  if (definition.verb == Definition::Verb::grant) scope.findings().change().privileges = true;
  return true;
}

bool analyse_change(const Definition& definition, const Scope& scope) {
  if (definition.names.empty()) return false;
  if (definition.verb != Definition::Verb::alter) return change_named(definition, scope);
  // PostgreSQL's ALTER INDEX can rename a table too.
  const bool is_table = !scope.reach.names.relations(definition.names.front(), scope.code.path).empty();
  if (is_relation(definition.object) || (definition.object == "index" && is_table))
    return alter_relation(definition, scope), true;
  const bool moves = definition.remainder.has("rename") || definition.remainder.has("schema");
  return (!moves || !is_routine(definition.object)) && change_named(definition, scope);
}

void note_temporary_pins(const Definition& definition, const Scope& scope) {
  if (definition.verb == Definition::Verb::drop) scope.effects().may_unpin.add({PinReason::temporary_object});
  // The search path may begin with the temporary schema. The server is asked whether anything is there.
  const SearchPath& path = scope.code.path;
  const bool may_lead_there = !path || (!path->empty() && path->front().starts_with("pg_temp"));
  if (definition.verb == Definition::Verb::create && !scope.mysql() && may_lead_there)
    scope.findings().pin_connection(PinReason::temporary_object);
}

// MySQL's online ALTER TABLE may run for hours beside writes, and its defaults and checks cannot call a routine.
bool may_add_code(const Definition& definition, const Scope& scope) {
  if (definition.object == "index") return false;
  const bool alters_in_place = scope.mysql() && definition.object == "table" &&
                               definition.verb == Definition::Verb::alter && definition.new_names.empty();
  // MariaDB's can take a sequence's value.
  const auto takes_value = [](const sql::Name& name) {
    return sql::one_of(sql::folded(name.name), {"next", "nextval"});
  };
  return !alters_in_place || std::ranges::any_of(definition.remainder.names, takes_value) ||
         std::ranges::any_of(definition.remainder.calls, takes_value);
}

}  // namespace

void fire_event_triggers(Reach& reach) {
  if (reach.context.schema == nullptr) return;
  reach.queue({reach.context.schema->event_triggers, sql::Body::expressions, {.origin = Origin::expression}});
}

void redefine_name(const sql::Name& name, const Scope& scope) {
  Findings& findings = scope.findings();
  const SearchPath& path = scope.code.path;
  // The server may fold its letters in another way.
  if (!sql::is_ascii(name.name) || !sql::is_ascii(name.qualifier) || name.qualifier == "pg_catalog")
    return findings.redefine_everything();
  findings.redefined.insert(sql::folded(name.name));
  // What runs after it in a routine may have been analysed already.
  if (scope.code.routine != nullptr) findings.write_anywhere();
  if (!name.qualifier.empty() || !path || path->empty()) {
    findings.plan.wants_state |= name.qualifier.empty() && scope.code.origin == Origin::client;
    return findings.redefine({name.qualifier, name.name});
  }
  findings.redefine({path->front(), name.name});
}

bool creates_temporary(const Definition& definition, const Scope& scope) {
  if (definition.is_temporary || scope.mysql()) return definition.is_temporary;
  const sql::Name& name = definition.names.front();
  const SearchPath& path = scope.code.path;
  return (name.qualifier.empty() && path && !path->empty() ? path->front() : name.qualifier).starts_with("pg_temp");
}

void hide_temporary(const Scope& scope) {
  Findings& findings = scope.findings();
  scope.reach.temporaries.lose_track();
  findings.change_state(StateChange::unknowable);
  // Its caller has been analysed already.
  if (scope.code.routine != nullptr) findings.write_anywhere();
}

void create_hidden_temporary(const Scope& scope) {
  hide_temporary(scope);
  scope.findings().pin_connection(PinReason::temporary_object);
}

void analyse_definition(const Definition& definition, const Scope& scope) {
  Findings& findings = scope.findings();
  findings.bypass(Reason::side_effect);
  findings.write_something();
  if (scope.mysql()) {
    const bool keeps_transaction =
        definition.is_temporary && definition.object == "table" && definition.verb != Definition::Verb::alter;
    findings.plan.effects.may_commit |= !keeps_transaction;
    if (!definition.statements.empty()) doubt_found_rows(findings.plan.effects);
    if (definition.names.size() != 1 || definition.replaces || is_account(definition.object) ||
        definition.verb == Definition::Verb::grant)
      findings.weaken(Atomicity::partial);
  }
  note_temporary_pins(definition, scope);
  fire_event_triggers(scope.reach);
  if (is_about_no_result(definition.object)) return;
  const bool is_known = definition.verb == Definition::Verb::create ? analyse_create(definition, scope)
                                                                    : analyse_change(definition, scope);
  if (!is_known) change_anything(definition, scope);
  if (!findings.plan.redefines.empty() && may_add_code(definition, scope))
    findings.plan.redefines.push_back(invalidation::new_code);
  if (definition.verb == Definition::Verb::drop && definition.object == "database" && !scope.mysql() &&
      !definition.names.empty())
    findings.plan.effects.drops_database = definition.names.front().name;
}

}  // namespace cistern::analysis
