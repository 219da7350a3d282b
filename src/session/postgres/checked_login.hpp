#pragma once

#include "protocol/postgres/scram.hpp"
#include "session/postgres/pooled_server.hpp"

namespace cistern::session::postgres {

// A login that Cistern checks against the users file, by SCRAM.
class CheckedLogin final : public Login {
 public:
  // It asks the client for its proof.
  CheckedLogin(SessionContext& context, PooledServer& server, const wire::Startup& startup);

  Step step_client(std::string_view input) override;

 private:
  enum class Stage : std::uint8_t { authenticating, awaiting_server };

  // Nothing once the client has proved its password.
  std::optional<Step> authenticate(const wire::Message& message);

  SessionContext& context_;
  PooledServer& server_;
  Stage stage_ = Stage::authenticating;
  policy::Account account_;
  std::string application_;
  pool::Secret secret_;
  wire::ScramServer scram_;
};

}  // namespace cistern::session::postgres
