#pragma once

#include "protocol/postgres/scram.hpp"
#include "session/postgres/pooled_server.hpp"

namespace cistern::session::postgres {

// A login that Cistern checks itself: by SCRAM, or by md5 if that is the only verifier.
class CheckedLogin final : public Login {
 public:
  // It asks the client for its proof. `user` is null for an unknown one.
  CheckedLogin(SessionContext& context, PooledServer& server, const wire::Startup& startup, const config::User* user);

  Step step_client(std::string_view input) override;

 private:
  enum class Stage : std::uint8_t { authenticating, awaiting_server };

  // Nothing once the client has proved its password.
  std::optional<Step> authenticate(const wire::Message& message);

  [[nodiscard]] wire::ScramServer::Verdict check_md5(std::string_view answer) const;

  SessionContext& context_;
  PooledServer& server_;
  Stage stage_ = Stage::authenticating;
  policy::Account account_;
  std::string application_;
  pool::Secret secret_;
  wire::ScramServer scram_;
  std::string md5_salt_;  // Empty for SCRAM.
};

}  // namespace cistern::session::postgres
