#pragma once

#include "session/postgres/authentication_relay.hpp"
#include "session/postgres/dedicated_server.hpp"

namespace cistern::session::postgres {

// A login that the server checks, from after the startup packet to the first ReadyForQuery.
class RelayedLogin final : public Login {
 public:
  RelayedLogin(SessionState& state, DedicatedServer& server, const wire::Startup& startup);

  Step step_client(std::string_view input) override;
  std::optional<std::size_t> step_server(std::string_view input) override;

 private:
  void on_message(const wire::Message& message);
  void carry_out(const AuthenticationRelay::Output& output);

  SessionState& state_;
  SessionContext& context_;
  DedicatedServer& server_;
  policy::Identity identity_;
  AuthenticationRelay authentication_;
  const invalidation::Stamp began_;
};

}  // namespace cistern::session::postgres
