// Finds every object that a name could mean. The server picks one, by privileges that are not known here.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "catalog/schema.hpp"
#include "protocol/engine.hpp"
#include "sql/tree.hpp"

namespace cistern::analysis {

// When absent, any schema.
using SearchPath = std::optional<std::span<const std::string>>;
using Relations = std::vector<const catalog::Relation*>;
using Routines = std::vector<const catalog::Routine*>;
using Types = std::vector<const catalog::Type*>;

class Names {
 public:
  Names(const catalog::Schema* schema, Engine engine) : schema_(schema), engine_(engine) {}

  [[nodiscard]] Relations relations(const sql::Name& name, const SearchPath& path) const;
  [[nodiscard]] Relations relations(const catalog::Name& name) const;
  [[nodiscard]] Routines routines(const sql::Name& name, const SearchPath& path) const;
  [[nodiscard]] Routines routines(const catalog::Name& name) const;
  // In any schema.
  [[nodiscard]] Types types(std::string_view name) const;
  // Each of these takes a pass over the catalog.
  [[nodiscard]] Relations relations_where(const std::function<bool(const catalog::Relation&)>& wanted) const;
  [[nodiscard]] Relations owners_of_index(const sql::Name& index, const SearchPath& path) const;
  [[nodiscard]] bool has_user_functions() const;

  // The relation with all its ancestors, or with all its descendants.
  [[nodiscard]] Relations family(const catalog::Relation& relation,
                                 std::vector<catalog::Name> catalog::Relation::* direction) const;
  [[nodiscard]] const catalog::Column* column(const catalog::Relation& relation, std::string_view name) const;
  // Needs a catalog.
  [[nodiscard]] bool may_use_schema(std::string_view role, std::string_view schema) const;
  [[nodiscard]] bool is_system_schema(std::string_view schema) const;
  // For names of schemas and relations.
  [[nodiscard]] bool same(std::string_view left, std::string_view right) const;

  // Whether a name with the qualifier `given`, which may be empty, finds what is in `home`.
  [[nodiscard]] bool visible(const std::string& home, std::string_view given, const SearchPath& path) const;

 private:
  const catalog::Schema* schema_;
  Engine engine_;
};

}  // namespace cistern::analysis
