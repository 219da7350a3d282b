#include "session/postgres/dedicated_server.hpp"

#include "session/postgres/relayed_login.hpp"

namespace cistern::session::postgres {
namespace {

// The server closes the connection when it has passed the request on, and the client waits for that.
class RelayedCancel final : public Login {
  Step step_client(std::string_view input) override { return {input.size()}; }
  std::optional<std::size_t> step_server(std::string_view input) override { return input.size(); }
};

}  // namespace

std::unique_ptr<Login> DedicatedServer::start_login(const wire::Startup& startup, std::string_view packet) {
  connect();
  state_.context.send(packet);
  return std::make_unique<RelayedLogin>(state_, *this, startup);
}

std::unique_ptr<Login> DedicatedServer::start_cancel(const wire::Startup& /*startup*/, std::string_view packet) {
  connect();
  state_.context.send(packet);
  return std::make_unique<RelayedCancel>();
}

}  // namespace cistern::session::postgres
