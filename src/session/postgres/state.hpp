#pragma once

#include "session/postgres/pipeline.hpp"
#include "session/postgres/portals.hpp"

namespace cistern::session::postgres {

// What the parts of a PostgreSQL session share.
struct SessionState {
  explicit SessionState(SessionContext& shared) : context(shared), pipeline(shared) {}

  [[nodiscard]] policy::Policy& policy() const { return *context.policy; }
  // Takes the body of a ParameterStatus.
  void note_parameter(std::string_view body);
  // Ends a batch that the server has not seen.
  void write_ready();

  SessionContext& context;
  Pipeline pipeline;
  Statements statements;
  Portals portals;
  sql::Syntax syntax;
};

}  // namespace cistern::session::postgres
