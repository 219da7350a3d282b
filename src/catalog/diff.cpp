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

constexpr auto never = [](const auto&) { return false; };

bool gained_triggers(const Relation& before, const Relation& after) {
  return gained(before.triggers, after.triggers, never) || gained(before.rules, after.rules, never);
}

bool gained_code(const Relation& before, const Relation& after) {
  return before.kind != after.kind || before.view_body != after.view_body || gained_triggers(before, after) ||
         gained(before.policies, after.policies, never) ||
         gained(before.write_expressions, after.write_expressions, never);
}

// Whether a write to `after` reaches another table that one to `before` did not, but for those that are `excused`.
bool gained_links(const Relation& before, const Relation& after, const auto& excused) {
  return gained(before.parents, after.parents, excused) || gained(before.children, after.children, excused) ||
         gained(before.cascades, after.cascades, [&](const Cascade& cascade) { return excused(cascade.child); });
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

  // Unannounced, it may have run already. Then it may have written anywhere, and changed any connection's settings.
  void mark_new_code(const Name& name, bool may_change_settings) {
    tags_.push_back(invalidation::new_code);
    if (announced_(name)) return;
    tags_.push_back(invalidation::all_rows);
    mark_if(may_change_settings, invalidation::all_definitions);
  }

  // New partitions and tenants' tables are routine, and should not cost a pool its connections.
  [[nodiscard]] bool may_change_settings(const Relation& old, const Relation& fresh) const {
    const auto has_no_other_triggers = [&](const Name& name) {
      const auto found = after_.relations.find(catalog::folded(name.name));
      return found == after_.relations.end() || std::ranges::none_of(found->second, [&](const auto& linked) {
               return linked->name == name && gained_triggers(old, *linked);
             });
    };
    if (old.name != fresh.name) return gained_triggers(old, fresh);
    return gained_code(old, fresh) || gained_links(old, fresh, has_no_other_triggers);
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
      if (namesakes.empty() || old.kind == RelationKind::unreadable) return;
      if (gained_code(old, fresh) || gained_links(old, fresh, announced_))
        mark_new_code(fresh.name, may_change_settings(old, fresh));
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
      if (!namesakes.empty()) mark_new_code(fresh.name, true);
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
