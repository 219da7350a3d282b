#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "catalog/names.hpp"
#include "catalog/schema.hpp"

namespace cistern::catalog {

inline Relation table(std::string name, std::string schema = "public") {
  return {.name = {std::move(schema), std::move(name)}};
}

inline Schema schema_of(const std::vector<Relation>& relations, const std::vector<Routine>& routines = {}) {
  Schema schema;
  for (const Relation& relation : relations) add(schema.relations, std::make_shared<const Relation>(relation));
  for (const Routine& routine : routines) add(schema.routines, std::make_shared<const Routine>(routine));
  return schema;
}

}  // namespace cistern::catalog
