#pragma once

#include "session/dedicated_connection.hpp"
#include "session/postgres/server.hpp"

namespace cistern::session::postgres {

class DedicatedServer final : public Server, public DedicatedConnection {
 public:
  explicit DedicatedServer(SessionState& state) : Server(state), DedicatedConnection(state.context) {}

  std::unique_ptr<Login> start_login(const wire::Startup& startup, std::string_view packet) override;
  std::unique_ptr<Login> start_cancel(const wire::Startup& startup, std::string_view packet) override;
  void say_goodbye() override { state_.context.send(wire::encode('X', {})); }

  void send_parse(const wire::Message& message, std::string_view /*name*/, const PreparedPtr& /*prepared*/) override {
    state_.pipeline.expect(Kind::parse).defines = true;
    state_.pipeline.forward(message);
  }
  void send_for_statement(const wire::Message& message, std::string_view /*name*/,
                          const PreparedPtr& /*prepared*/) override {
    state_.pipeline.forward(message);
  }

 private:
  Availability set_up(const Statement& statement) override;
};

}  // namespace cistern::session::postgres
