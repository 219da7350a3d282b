#include "analysis/fingerprint.hpp"

#include "catalog/names.hpp"
#include "protocol/hash.hpp"

namespace cistern::analysis {
namespace {

using protocol::hash;

std::uint64_t hash_of(const catalog::Relation& relation) {
  std::uint64_t result = hash(relation.view_body, relation.access + static_cast<std::uint64_t>(relation.id));
  for (const catalog::Column& column : relation.columns)
    result = hash(column.type,
                  hash(column.name, result + (column.indexed ? 1 + static_cast<unsigned>(column.index_place) : 0)));
  for (const catalog::UniqueKey& key : relation.unique_keys) {
    result += key.is_primary ? 1 : 0;
    for (const std::string& column : key.columns) result = hash(column, result);
  }
  for (const std::string& policy : relation.policies) result += hash(policy);
  for (const catalog::Name& child : relation.children) result += hash(child.name);
  return result;
}

std::uint64_t hash_of(const catalog::Routine& routine) {
  std::uint64_t result = hash(routine.body, hash(routine.argument_defaults, hash(routine.name.schema, routine.access)));
  for (const std::string& setting : routine.settings) result += hash(setting);
  return result;
}

template <typename Object>
std::uint64_t sum_of(const catalog::ByName<Object>& objects, const std::string& name) {
  std::uint64_t sum = 0;
  if (const auto found = objects.find(name); found != objects.end()) {
    for (const auto& object : found->second) sum += hash_of(*object);
  }
  return sum;
}

}  // namespace

std::uint64_t fingerprint(const catalog::Schema& schema, std::span<const std::string> names) {
  std::uint64_t result = schema.server_run + schema.server_wide;
  for (const auto& [name, facts] : schema.roles_and_types) result += facts;
  for (const auto& [name, space] : schema.namespaces) result += space.access;
  for (const std::string& name : names)
    result = hash(name, result + sum_of(schema.relations, catalog::folded(name)) +
                            sum_of(schema.routines, catalog::folded(name)));
  return result;
}

}  // namespace cistern::analysis
