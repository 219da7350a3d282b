#include "analysis/findings.hpp"

#include <array>
#include <utility>

#include "analysis/table_keys.hpp"
#include "protocol/hash.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

std::ptrdiff_t weight(Reason reason) {
  static constexpr std::array lightest_first{Reason::none,
                                             Reason::volatile_value,
                                             Reason::no_table,
                                             Reason::connection_value,
                                             Reason::uncacheable_relation,
                                             Reason::unknown_relation,
                                             Reason::temporary_table,
                                             Reason::prepared_in_other_state,
                                             Reason::unknown_state,
                                             Reason::statement_too_large,
                                             Reason::opaque_routine,
                                             Reason::side_effect,
                                             Reason::locking_read,
                                             Reason::catalog_unavailable,
                                             Reason::not_a_read,
                                             Reason::several_statements};
  return std::ranges::find(lightest_first, reason) - lightest_first.begin();
}

void append_name_tags(const sql::Name& name, const SearchPath& path, std::vector<invalidation::Tag>& out) {
  out.push_back(invalidation::definition_tag(name.name));
  if (!name.qualifier.empty() || !path) return out.push_back(invalidation::definition_tag(name.qualifier, name.name));
  for (const std::string& schema : *path) out.push_back(invalidation::definition_tag(schema, name.name));
}

}  // namespace

bool is_cacheable(const catalog::Relation& relation) {
  return relation.kind == catalog::RelationKind::table || relation.kind == catalog::RelationKind::materialized_view;
}

void Findings::bypass(Reason reason) {
  if (weight(reason) > weight(plan.bypass)) plan.bypass = reason;
}

void Findings::change_state(StateChange change) {
  StateChange& state = plan.effects.state;
  const bool mixed = state != change && state != StateChange::none && change != StateChange::none;
  state = std::max({state, change, mixed ? StateChange::settings : StateChange::none});
}

void Findings::pin_connection(PinReason kind) {
  plan.effects.pins.add({kind});
  plan.effects.unpins.remove({kind});
  // What is not read here may ask for LAST_INSERT_ID().
  plan.effects.reads_last_id |=
      engine == Engine::mysql && (kind == PinReason::unknown_code || kind == PinReason::prepared_statement);
}

void Findings::pin_connection(HeldObject object) {
  pin_connection(object.kind);
  if (engine == Engine::postgres) return;
  if (object.kind == PinReason::prepared_statement) std::erase(plan.effects.deallocated, object.name);
  plan.effects.held.push_back(std::move(object));
}

void Findings::rest_on(const sql::Name& name, const SearchPath& path) {
  append_name_tags(name, path, plan.definitions);
  rested_on.push_back(name.name);
}

void Findings::run_code_of(const sql::Name& name, const SearchPath& path) {
  if (plan.user_code.empty()) plan.user_code.push_back(invalidation::all_definitions);
  append_name_tags(name, path, plan.user_code);
}

void Findings::note_columns(const catalog::Relation& relation) {
  std::uint64_t hashed = protocol::hash(relation.name.name, protocol::hash(relation.name.schema));
  for (const catalog::Column& column : relation.columns)
    hashed = protocol::hash(column.type, protocol::hash(column.name, hashed));
  plan.columns_hash += hashed;
}

void Findings::list_table(const catalog::Name& name) { plan.tables.push_back(name.schema + '.' + name.name); }

void Findings::write_something() {
  modifies = true;
  plan.effects.private_view = true;
  plan.effects.uses_tables = true;
}

void Findings::write_anywhere() {
  write_something();
  writes_anywhere = true;
  if (engine == Engine::postgres) plan.effects.sequences.emplace_back();
}

void Findings::run_unknown_function() {
  bypass(Reason::opaque_routine);
  write_anywhere();
  change_state(StateChange::unknowable);
  pin_connection(PinReason::unknown_code);
  if (engine == Engine::mysql) return;
  redefine_everything();
  changes_meaning = plan.effects.leaves_plans = plan.effects.uses_cursors = plan.effects.sets_any = true;
  // It may write through another connection.
  weaken(Atomicity::partial);
}

void Findings::run_unknown_code() {
  run_unknown_function();
  redefine_everything();
}

void Findings::not_understood(std::string_view text) {
  const StateChange before = plan.effects.state;
  run_unknown_code();
  bypass(Reason::not_understood);
  weaken(Atomicity::partial);
  Effects& effects = plan.effects;
  effects.pins_so_far.clear();
  effects.may_begin = effects.may_commit = effects.may_roll_back = true;
  effects.sets_transaction = effects.hides_isolation = effects.bars_reads = true;
  if (engine == Engine::postgres) return;
  plan.bound_to_literals = effects.reads_found_rows = effects.reads_diagnostics = true;
  effects.found_rows = FoundRows::unknown;
  const std::string lower = sql::folded(text);
  const auto has = [&](std::string_view word) { return lower.find(word) != std::string::npos; };
  if (text.empty() || has("execute") || has("call") || has("prepare") || has(";")) weaken(Atomicity::scripted);
  // Only a function, or a statement with one of these words, can make a temporary table.
  if (!text.empty() && !has("execute") && !has("call") && !has("temporary") && !has("(") && !has(";"))
    effects.state = std::max(before, StateChange::settings);
}

void Findings::redefine(const catalog::Name& name) {
  reload(name.name);
  if (name.schema.empty()) return plan.redefines.push_back(invalidation::definition_tag(name.name));
  std::ranges::copy(invalidation::redefinition_tags(name.schema, name.name), std::back_inserter(plan.redefines));
}

void Findings::redefine_everything() {
  change().anything = true;
  plan.redefines.push_back(invalidation::all_definitions);
}

void Findings::change_defaults() {
  change();
  plan.redefines.push_back(invalidation::session_states);
}

Plan Findings::finish() && {
  if (writes_anywhere) {
    plan.table_writes = {invalidation::all_rows};
  } else {
    for (const auto& [relation, how] : written) append_table_tags(*relation, plan.table_writes);
  }
  for (const auto& [relation, how] : written)
    plan.written_tables.push_back(relation->name.schema + '.' + relation->name.name);
  for (const catalog::Relation* relation : read) {
    if (is_cacheable(*relation)) plan.base_tables.push_back(relation->name.schema + '.' + relation->name.name);
  }
  plan.definitions.push_back(invalidation::all_definitions);
  make_set(plan.base_tables);
  make_set(plan.table_writes);
  make_set(plan.definitions);
  make_set(plan.user_code);
  make_set(plan.redefines);
  make_set(plan.tables);
  make_set(plan.written_tables);
  make_set(plan.settings);
  make_set(plan.effects.temporaries);
  make_set(plan.effects.sets);
  make_set(plan.effects.held);
  make_set(plan.effects.assigns);
  make_set(plan.effects.sequences);
  if (plan.change) make_set(plan.change->names);
  if (std::ranges::binary_search(plan.redefines, invalidation::all_definitions))
    plan.redefines = {invalidation::all_definitions};
  return std::move(plan);
}

}  // namespace cistern::analysis
