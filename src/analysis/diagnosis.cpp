#include "analysis/diagnosis.hpp"

namespace cistern::analysis {
namespace {

Diagnosis diagnose_relation(const Obstacle& obstacle) {
  const std::string& name = obstacle.relation;
  switch (obstacle.kind) {
    case catalog::RelationKind::sequence:
      return {name + " is a sequence, which changes outside transactions.",
              "None is needed: it is meant to reach the database."};
    case catalog::RelationKind::system:
      return {name + " is one of the server's own tables, which change without a write.",
              "Keep the result in the application, as a framework's schema cache does."};
    case catalog::RelationKind::foreign:
      return {name + " keeps its rows in other tables or on another server.",
              "Read the tables behind it, or a local copy."};
    case catalog::RelationKind::untransacted:
      if (obstacle.engine == Engine::postgres)
        return {name + " is unlogged, so its changes are in no log.", "Run ALTER TABLE " + name + " SET LOGGED."};
      return {name + " is not an InnoDB table, or a table that the monitor cannot see cascades into it.",
              "Run ALTER TABLE " + name + " ENGINE = InnoDB, if it has another engine."};
    default: break;
  }
  return {"The monitor may not see the whole definition of " + name + '.',
          "Give the monitor the grants that `cistern check` lists."};
}

}  // namespace

Diagnosis diagnose(Reason reason, const Obstacle& obstacle) {
  if (reason == Reason::uncacheable_relation && !obstacle.relation.empty()) return diagnose_relation(obstacle);
  if (reason == Reason::connection_value && obstacle.reads_no_table) {
    return {"The read uses no table, and asks for the state of the connection or the server.",
            "None is needed: it costs the database little. To spare the round trip, ask once for each connection."};
  }
  return {std::string(explain(reason).meaning), std::string(explain(reason).cure)};
}

}  // namespace cistern::analysis
