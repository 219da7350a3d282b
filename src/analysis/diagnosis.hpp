// Why one statement is not cached, where that is narrower than its reason.
#pragma once

#include <string>

#include "analysis/reason.hpp"
#include "catalog/schema.hpp"
#include "protocol/engine.hpp"

namespace cistern::analysis {

struct Obstacle {
  std::string relation;  // One that cannot be cached, if the read uses any.
  catalog::RelationKind kind = catalog::RelationKind::table;
  Engine engine = Engine::postgres;
  bool reads_no_table = false;
};

struct Diagnosis {
  std::string meaning;
  std::string cure;

  [[nodiscard]] bool has_cure() const { return !cure.starts_with("None is needed"); }
};

Diagnosis diagnose(Reason reason, const Obstacle& obstacle);

}  // namespace cistern::analysis
