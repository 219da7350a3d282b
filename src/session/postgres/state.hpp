#pragma once

#include "session/postgres/pipeline.hpp"
#include "session/postgres/portals.hpp"
#include "session/postgres/reports.hpp"

namespace cistern::session::postgres {

// What the parts of a PostgreSQL session share.
struct SessionState {
  explicit SessionState(SessionContext& shared) : context(shared), pipeline(shared) {}

  [[nodiscard]] policy::Policy& policy() const { return *context.policy; }
  // Takes the body of a ParameterStatus that the client gets. Returns whether results could depend on it.
  bool note_parameter(std::string_view body);
  void set_status(char status);
  // Ends a batch that the server has not seen.
  void write_ready();

  SessionContext& context;
  Pipeline pipeline;
  Statements statements;
  Portals portals;
  Reports reports;
  sql::Syntax syntax;
};

}  // namespace cistern::session::postgres
