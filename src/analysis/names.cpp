#include "analysis/names.hpp"

#include <algorithm>
#include <set>

#include "sql/lexer.hpp"
#include "sql/words.hpp"

namespace cistern::analysis {
namespace {

bool same_but_for_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, sql::chars::lower, sql::chars::lower);
}

}  // namespace

bool Names::same(std::string_view left, std::string_view right) const {
  return schema_ != nullptr && schema_->names_ignore_case ? same_but_for_case(left, right) : left == right;
}

bool Names::visible(const std::string& home, std::string_view given, const SearchPath& path) const {
  if (!given.empty()) return same(home, given);
  if (!path || (engine_ == Engine::postgres && home == "pg_catalog")) return true;
  return std::ranges::any_of(*path, [&](const std::string& entry) { return same(home, entry); });
}

Relations Names::relations(const sql::Name& name, const SearchPath& path) const {
  Relations result;
  if (schema_ == nullptr) return result;
  const auto found = schema_->relations.find(sql::folded(name.name));
  if (found == schema_->relations.end()) return result;
  for (const auto& relation : found->second) {
    if (same(relation->name.name, name.name) && visible(relation->name.schema, name.qualifier, path)) {
      result.push_back(relation.get());
    }
  }
  return result;
}

Relations Names::relations(const catalog::Name& name) const {
  return relations(sql::Name{name.schema, name.name}, std::nullopt);
}

Routines Names::routines(const sql::Name& name, const SearchPath& path) const {
  Routines result;
  if (schema_ == nullptr) return result;
  const auto found = schema_->routines.find(sql::folded(name.name));
  if (found == schema_->routines.end()) return result;
  for (const auto& routine : found->second) {
    if ((engine_ == Engine::mysql || routine->name.name == name.name) &&
        visible(routine->name.schema, name.qualifier, path)) {
      result.push_back(routine.get());
    }
  }
  return result;
}

Routines Names::routines(const catalog::Name& name) const {
  return routines(sql::Name{name.schema, name.name}, std::nullopt);
}

Types Names::types(std::string_view name) const {
  Types result;
  if (schema_ == nullptr) return result;
  const auto found = schema_->types.find(sql::folded(name));
  if (found == schema_->types.end()) return result;
  for (const auto& type : found->second) {
    if (type->name.name == name) result.push_back(type.get());
  }
  return result;
}

Relations Names::owners_of_index(const sql::Name& index, const SearchPath& path) const {
  return relations_where([&](const catalog::Relation& relation) {
    return std::ranges::count(relation.indexes, index.name) > 0 && visible(relation.name.schema, index.qualifier, path);
  });
}

Relations Names::relations_where(const std::function<bool(const catalog::Relation&)>& wanted) const {
  Relations result;
  if (schema_ == nullptr) return result;
  for (const auto& [key, namesakes] : schema_->relations) {
    for (const auto& relation : namesakes) {
      if (wanted(*relation)) result.push_back(relation.get());
    }
  }
  return result;
}

Relations Names::family(const catalog::Relation& relation,
                        std::vector<catalog::Name> catalog::Relation::* direction) const {
  Relations result{&relation};
  std::set<const catalog::Relation*> seen{&relation};
  for (std::size_t next = 0; next < result.size(); ++next) {
    for (const catalog::Name& name : result[next]->*direction) {
      for (const catalog::Relation* member : relations(name)) {
        if (seen.insert(member).second) result.push_back(member);
      }
    }
  }
  return result;
}

const catalog::Column* Names::column(const catalog::Relation& relation, std::string_view name) const {
  const auto found = std::ranges::find_if(relation.columns, [&](const catalog::Column& candidate) {
    return engine_ == Engine::mysql ? same_but_for_case(candidate.name, name) : candidate.name == name;
  });
  return found == relation.columns.end() ? nullptr : &*found;
}

bool Names::may_use_schema(std::string_view role, std::string_view schema) const {
  const auto space = schema_->namespaces.find(schema);
  if (space == schema_->namespaces.end() || !space->second.users) return true;
  std::vector<std::string_view> roles{role};
  for (std::size_t next = 0; next < roles.size(); ++next) {
    if (std::ranges::count(*space->second.users, roles[next]) > 0) return true;
    const auto found = schema_->roles.find(roles[next]);
    if (found == schema_->roles.end()) continue;
    // A superuser's members are not superusers.
    if (found->second.uses_every_schema && (next == 0 || roles[next].starts_with("pg_"))) return true;
    std::ranges::copy_if(found->second.inherits, std::back_inserter(roles),
                         [&](const std::string& parent) { return std::ranges::count(roles, parent) == 0; });
  }
  return false;
}

bool Names::has_user_functions() const {
  return schema_ != nullptr && std::ranges::any_of(schema_->routines, [&](const auto& entry) {
           return std::ranges::any_of(entry.second, [&](const auto& routine) {
             return !routine->procedure && !is_system_schema(routine->name.schema);
           });
         });
}

bool Names::is_system_schema(std::string_view schema) const {
  if (engine_ == Engine::postgres) return sql::one_of(schema, {"pg_catalog", "information_schema", "pg_toast"});
  return sql::one_of(sql::folded(schema), {"information_schema", "performance_schema", "mysql", "sys"});
}

}  // namespace cistern::analysis
