// Finds every object that a name could mean. The server picks one, by privileges that are not known here.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/schema.hpp"
#include "sql/tokens.hpp"

namespace cistern::sql {

// When absent, any schema.
using SearchPath = std::optional<std::span<const std::string>>;
using Relations = std::vector<const catalog::Relation*>;
using Routines = std::vector<const catalog::Routine*>;

class Names {
 public:
  Names(const catalog::Schema* schema, Engine engine) : schema_(schema), engine_(engine) {}

  [[nodiscard]] Relations relations(const QualifiedName& name, const SearchPath& path) const;
  [[nodiscard]] Relations relations(const catalog::Name& name) const;
  [[nodiscard]] Routines routines(const QualifiedName& name, const SearchPath& path) const;
  [[nodiscard]] Relations owners_of_index(std::string_view index) const;
  // The relation with all its ancestors, or with all its descendants.
  [[nodiscard]] Relations family(const catalog::Relation& relation,
                                 std::vector<catalog::Name> catalog::Relation::* direction) const;
  [[nodiscard]] const catalog::Column* column(const catalog::Relation& relation, std::string_view name) const;
  [[nodiscard]] bool is_system_schema(std::string_view schema) const;
  // For names of schemas and relations.
  [[nodiscard]] bool same(std::string_view left, std::string_view right) const;

 private:
  [[nodiscard]] bool visible(const std::string& home, std::string_view given, const SearchPath& path) const;

  const catalog::Schema* schema_;
  Engine engine_;
};

}  // namespace cistern::sql
