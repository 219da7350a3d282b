#pragma once

#include <string>
#include <vector>

namespace cistern::invalidation {

// What a committed statement may have redefined.
struct SchemaChange {
  std::vector<std::string> names;  // Bare names of relations and routines.
  bool privileges = false;
  bool anything = false;
};

}  // namespace cistern::invalidation
