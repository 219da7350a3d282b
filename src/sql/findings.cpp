#include "sql/findings.hpp"
#include "invalidation/row_change.hpp"

#include <array>
#include <utility>

namespace cistern::sql {
namespace {

std::ptrdiff_t weight(Reason reason) {
  static constexpr std::array lightest_first{Reason::none,
                                             Reason::volatile_value,
                                             Reason::no_table,
                                             Reason::connection_value,
                                             Reason::uncacheable_relation,
                                             Reason::unknown_relation,
                                             Reason::temporary_table,
                                             Reason::opaque_routine,
                                             Reason::side_effect,
                                             Reason::locking_read,
                                             Reason::catalog_unavailable,
                                             Reason::not_a_read,
                                             Reason::several_statements};
  return std::ranges::find(lightest_first, reason) - lightest_first.begin();
}

invalidation::SchemaChange& change_of(Plan& plan) { return plan.change ? *plan.change : plan.change.emplace(); }

}  // namespace

bool is_cacheable(const catalog::Relation& relation) {
  return relation.kind == catalog::RelationKind::table || relation.kind == catalog::RelationKind::materialized_view;
}

void append_table_tags(const catalog::Relation& relation, bool only_inserts, std::vector<invalidation::Tag>& out) {
  using enum invalidation::RowOperation;
  std::vector<invalidation::IndexedColumn> columns;
  for (const catalog::Column& column : relation.columns) {
    if (column.indexed) columns.push_back({column.name});
  }
  invalidation::append_row_change_tags(relation.id, only_inserts ? insert : update_or_delete, columns, out);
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
  plan.effects.pin = longer_lasting(plan.effects.pin, kind);
  // What is not read here may ask for LAST_INSERT_ID().
  plan.effects.reads_last_id |=
      engine == Engine::mysql && (kind == PinReason::unknown_code || kind == PinReason::prepared_statement);
}

void Findings::rest_on(std::string_view name) {
  plan.definitions.push_back(invalidation::definition_tag(name));
  rested_on.emplace_back(name);
}

void Findings::run_code_of(std::string_view name) {
  if (plan.user_code.empty()) plan.user_code.push_back(invalidation::all_definitions);
  plan.user_code.push_back(invalidation::definition_tag(name));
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
}

void Findings::do_anything(Reason reason, StateChange change) {
  bypass(reason);
  write_anywhere();
  redefine_everything();
  change_state(change);
}

void Findings::reload(std::string_view name) { change_of(plan).names.emplace_back(name); }

void Findings::redefine(std::string_view name) {
  reload(name);
  plan.redefines.push_back(invalidation::definition_tag(name));
}

void Findings::redefine_everything() {
  change_of(plan).anything = true;
  plan.redefines.push_back(invalidation::all_definitions);
}

Plan Findings::finish() && {
  if (writes_anywhere) {
    plan.table_writes = {invalidation::all_rows};
  } else {
    for (const auto& [relation, how] : written) append_table_tags(*relation, false, plan.table_writes);
  }
  for (const auto& [relation, how] : written)
    plan.written_tables.push_back(relation->name.schema + '.' + relation->name.name);
  plan.definitions.push_back(invalidation::all_definitions);
  make_set(plan.table_writes);
  make_set(plan.definitions);
  make_set(plan.user_code);
  make_set(plan.redefines);
  make_set(plan.tables);
  make_set(plan.settings);
  make_set(plan.effects.temporary_tables);
  make_set(plan.effects.sets);
  if (plan.change) make_set(plan.change->names);
  if (std::ranges::binary_search(plan.redefines, invalidation::all_definitions))
    plan.redefines = {invalidation::all_definitions};
  return std::move(plan);
}

}  // namespace cistern::sql
