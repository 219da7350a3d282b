#pragma once

#include <string>
#include <vector>

namespace cistern::rules {

// The DBA's word that a routine reads and writes these tables, and depends on and does nothing else. Each name may have
// its schema before it.
struct RoutineDeclaration {
  std::string name;
  std::vector<std::string> reads;
  std::vector<std::string> writes;

  bool operator==(const RoutineDeclaration&) const = default;
};

}  // namespace cistern::rules
