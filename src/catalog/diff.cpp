#include "catalog/diff.hpp"

#include <algorithm>
#include <memory>

namespace cistern::catalog {
namespace {

template <typename Object>
using Namesakes = std::vector<std::shared_ptr<const Object>>;

template <typename Object>
bool holds_equal(const Namesakes<Object>& objects, const std::shared_ptr<const Object>& wanted) {
  return std::ranges::any_of(objects, [&](const auto& object) { return object == wanted || *object == *wanted; });
}

// Calls `visit(name, before, after)` for each bare name whose objects differ.
template <typename Object>
void for_each_changed(const ByName<Object>& before, const ByName<Object>& after, const auto& visit) {
  const Namesakes<Object> none;
  for (const auto& [name, old] : before) {
    if (!after.contains(name)) visit(name, old, none);
  }
  for (const auto& [name, fresh] : after) {
    const auto found = before.find(name);
    const Namesakes<Object>& old = found == before.end() ? none : found->second;
    const auto was_there = [&](const auto& object) { return holds_equal(old, object); };
    if (old != fresh && (old.size() != fresh.size() || !std::ranges::all_of(fresh, was_there))) visit(name, old, fresh);
  }
}

template <typename Item>
bool gained(const std::vector<Item>& before, const std::vector<Item>& after, const auto& excused) {
  return before != after && std::ranges::any_of(after, [&](const Item& item) {
           return std::ranges::find(before, item) == before.end() && !excused(item);
         });
}

// Whether a write to `after` can land where one analysed against `before` did not mark.
bool reaches_further(const Relation& before, const Relation& after, const Announced& announced) {
  if (before.kind == RelationKind::unreadable) return false;
  const auto never = [](const auto&) { return false; };
  const auto is_announced = [&](const Name& other) { return announced(other.name); };
  return before.kind != after.kind || before.view_body != after.view_body ||
         gained(before.triggers, after.triggers, never) || gained(before.rules, after.rules, never) ||
         gained(before.policies, after.policies, never) ||
         gained(before.write_expressions, after.write_expressions, never) ||
         gained(before.parents, after.parents, is_announced) || gained(before.children, after.children, is_announced) ||
         gained(before.cascades, after.cascades, [&](const Cascade& cascade) { return is_announced(cascade.child); });
}

bool reaches_further(const Namesakes<Relation>& before, const Namesakes<Relation>& after, const Announced& announced) {
  // A write to a name that the catalog lacked has marked everything already.
  if (before.empty()) return false;
  return std::ranges::any_of(after, [&](const auto& fresh) {
    const auto old = std::ranges::find(before, fresh->name, &Relation::name);
    return reaches_further(old == before.end() ? Relation{} : **old, *fresh, announced);
  });
}

bool is_built_in(const std::shared_ptr<const Routine>& routine) { return routine->name.schema == "pg_catalog"; }

}  // namespace

std::vector<invalidation::Tag> changed_tags(const Schema& before, const Schema& after, const Announced& announced) {
  std::vector<invalidation::Tag> tags;
  // Entries from before an event was known must not come back into use when it is gone.
  bool missed_writes = before.server_code != after.server_code;
  bool redefines_all = before.server_wide != after.server_wide || before.settings != after.settings ||
                       before.indirect_calls != after.indirect_calls || before.server_code != after.server_code ||
                       before.has_event_triggers != after.has_event_triggers ||
                       before.names_ignore_case != after.names_ignore_case;

  for_each_changed(before.relations, after.relations, [&](const auto& name, const auto& old, const auto& fresh) {
    tags.push_back(invalidation::definition_tag(name));
    missed_writes = missed_writes || (!announced(name) && reaches_further(old, fresh, announced));
  });
  for_each_changed(before.routines, after.routines, [&](const auto& name, const auto& old, const auto& fresh) {
    tags.push_back(invalidation::definition_tag(name));
    missed_writes = missed_writes || (!announced(name) && !old.empty() && !fresh.empty());
    // A plan carries no tag for a built-in.
    redefines_all = redefines_all || std::ranges::any_of(old, is_built_in);
  });

  if (redefines_all) tags.push_back(invalidation::all_definitions);
  if (missed_writes) tags.push_back(invalidation::all_rows);
  return tags;
}

}  // namespace cistern::catalog
