#include "catalog/diff.hpp"

#include <algorithm>
#include <memory>

#include "catalog/names.hpp"

namespace cistern::catalog {
namespace {

template <typename Object>
using Namesakes = std::vector<std::shared_ptr<const Object>>;

template <typename Object>
bool holds_equal(const Namesakes<Object>& objects, const std::shared_ptr<const Object>& wanted) {
  return std::ranges::any_of(objects, [&](const auto& object) { return object == wanted || *object == *wanted; });
}

// Calls `visit(object, namesakes)` for each object of `these` that `those` lack, with the others of that bare name.
template <typename Object>
void for_each_lacking(const ByName<Object>& these, const ByName<Object>& those, const auto& visit) {
  const Namesakes<Object> none;
  for (const auto& [name, objects] : these) {
    const auto found = those.find(name);
    const Namesakes<Object>& others = found == those.end() ? none : found->second;
    if (objects == others) continue;
    for (const auto& object : objects) {
      if (!holds_equal(others, object)) visit(*object, others);
    }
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
  const auto is_announced = [&](const Name& other) { return announced(other); };
  return before.kind != after.kind || before.view_body != after.view_body ||
         gained(before.triggers, after.triggers, never) || gained(before.rules, after.rules, never) ||
         gained(before.policies, after.policies, never) ||
         gained(before.write_expressions, after.write_expressions, never) ||
         gained(before.parents, after.parents, is_announced) || gained(before.children, after.children, is_announced) ||
         gained(before.cascades, after.cascades, [&](const Cascade& cascade) { return is_announced(cascade.child); });
}

bool any_changed(const Named<std::uint64_t>& before, const Named<std::uint64_t>& after) {
  return !std::ranges::includes(after, before);
}

class Comparison {
 public:
  Comparison(const Schema& before, const Schema& after, const Announced& announced)
      : before_(before), after_(after), announced_(announced) {}

  std::vector<invalidation::Tag> run() && {
    compare_whole();
    compare_relations();
    compare_routines();
    compare_namespaces();
    for_each_lacking(after_.types, before_.types, [&](const Type& type, const auto&) {
      tags_.push_back(invalidation::definition_tag(type.name.name));
    });
    std::ranges::sort(tags_);
    tags_.erase(std::unique(tags_.begin(), tags_.end()), tags_.end());
    return std::move(tags_);
  }

 private:
  void mark_if(bool condition, invalidation::Tag tag) {
    if (condition) tags_.push_back(tag);
  }

  void mark(const Name& name) {
    std::ranges::copy(invalidation::redefinition_tags(name.schema, name.name), std::back_inserter(tags_));
  }

  // Unannounced, it may have run already: it may have written anywhere, and changed the session of any connection.
  void mark_new_code(const Name& name) {
    tags_.push_back(invalidation::new_code);
    if (!announced_(name)) tags_.insert(tags_.end(), {invalidation::all_rows, invalidation::all_definitions});
  }

  void compare_whole() {
    // Entries from before an event was known must not come back into use when it is gone.
    mark_if(before_.server_code != after_.server_code, invalidation::all_rows);
    mark_if(before_.server_wide != after_.server_wide || before_.settings != after_.settings ||
                any_changed(before_.roles_and_types, after_.roles_and_types) || before_.operators != after_.operators ||
                before_.implicit_casts != after_.implicit_casts || before_.server_code != after_.server_code ||
                before_.event_triggers != after_.event_triggers ||
                before_.names_ignore_case != after_.names_ignore_case,
            invalidation::all_definitions);
    mark_if(before_.namespaces != after_.namespaces || before_.roles_and_types != after_.roles_and_types,
            invalidation::session_states);
  }

  void compare_relations() {
    for_each_lacking(before_.relations, after_.relations, [&](const Relation& old, const auto&) { mark(old.name); });
    for_each_lacking(after_.relations, before_.relations, [&](const Relation& fresh, const auto& namesakes) {
      mark(fresh.name);
      const auto found = std::ranges::find(namesakes, fresh.name, &Relation::name);
      const Relation none;
      const Relation& old = found == namesakes.end() ? none : **found;
      mark_if(old.references != fresh.references, invalidation::foreign_keys);
      // A write to a name that the catalog lacked has marked everything already.
      if (!namesakes.empty() && reaches_further(old, fresh, announced_)) mark_new_code(fresh.name);
    });
  }

  void compare_routines() {
    for_each_lacking(before_.routines, after_.routines, [&](const Routine& old, const auto&) {
      mark(old.name);
      // A plan carries no tag for what is in this schema.
      mark_if(old.name.schema == "pg_catalog", invalidation::all_definitions);
    });
    for_each_lacking(after_.routines, before_.routines, [&](const Routine& fresh, const auto& namesakes) {
      mark(fresh.name);
      mark_if(fresh.name.schema == "pg_catalog", invalidation::all_definitions);
      if (!namesakes.empty()) mark_new_code(fresh.name);
    });
  }

  // A grant on a schema decides who can name what is in it.
  void compare_namespaces() {
    for (const auto& [name, old] : before_.namespaces) {
      const auto fresh = after_.namespaces.find(name);
      if (fresh != after_.namespaces.end() && fresh->second.access == old.access) continue;
      mark_if(old.has_other_objects, invalidation::all_definitions);
      for (const Name& member : members_of(before_, name)) mark(member);
    }
  }

  const Schema& before_;
  const Schema& after_;
  const Announced& announced_;
  std::vector<invalidation::Tag> tags_;
};

}  // namespace

std::vector<invalidation::Tag> changed_tags(const Schema& before, const Schema& after, const Announced& announced) {
  return Comparison(before, after, announced).run();
}

}  // namespace cistern::catalog
