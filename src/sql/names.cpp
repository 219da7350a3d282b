#include "sql/names.hpp"

#include <algorithm>
#include <set>

#include "sql/words.hpp"

namespace cistern::sql {
namespace {

bool same_but_for_case(std::string_view left, std::string_view right) {
  return std::ranges::equal(left, right, {}, chars::lower, chars::lower);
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

Relations Names::relations(const QualifiedName& name, const SearchPath& path) const {
  Relations result;
  if (schema_ == nullptr) return result;
  const auto found = schema_->relations.find(folded(name.name));
  if (found == schema_->relations.end()) return result;
  for (const auto& relation : found->second) {
    if (same(relation->name.name, name.name) && visible(relation->name.schema, name.schema, path)) {
      result.push_back(relation.get());
    }
  }
  return result;
}

Relations Names::relations(const catalog::Name& name) const {
  return relations(QualifiedName{name.schema, name.name, {}}, std::nullopt);
}

Routines Names::routines(const QualifiedName& name, const SearchPath& path) const {
  Routines result;
  if (schema_ == nullptr) return result;
  const auto found = schema_->routines.find(folded(name.name));
  if (found == schema_->routines.end()) return result;
  for (const auto& routine : found->second) {
    if ((engine_ == Engine::mysql || routine->name.name == name.name) &&
        visible(routine->name.schema, name.schema, path)) {
      result.push_back(routine.get());
    }
  }
  return result;
}

Relations Names::owners_of_index(std::string_view index) const {
  Relations result;
  if (schema_ == nullptr) return result;
  for (const auto& [key, namesakes] : schema_->relations) {
    for (const auto& relation : namesakes) {
      if (std::ranges::find(relation->indexes, index) != relation->indexes.end()) result.push_back(relation.get());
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

bool Names::is_system_schema(std::string_view schema) const {
  if (engine_ == Engine::postgres) return one_of(schema, {"pg_catalog", "information_schema", "pg_toast"});
  return one_of(folded(schema), {"information_schema", "performance_schema", "mysql", "sys"});
}

}  // namespace cistern::sql
