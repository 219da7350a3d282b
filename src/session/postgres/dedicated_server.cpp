#include "session/postgres/dedicated_server.hpp"

#include <algorithm>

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

// SQL can execute, drop or list a statement whose Parse Cistern has answered.
DedicatedServer::Availability DedicatedServer::set_up(const Statement& statement) {
  const analysis::Plan& plan = statement.planned->plan;
  std::vector<std::string> names = plan.effects.executes;
  std::ranges::copy(plan.effects.deallocates, std::back_inserter(names));
  std::ranges::transform(plan.effects.prepares, std::back_inserter(names), &analysis::NamedStatement::name);
  if (plan.bypass == analysis::Reason::uncacheable_relation &&
      std::ranges::count(plan.tables, "pg_catalog.pg_prepared_statements") > 0)
    names = state_.statements.names();
  for (const std::string& name : names) {
    const Statements::Found found = state_.statements.find(name, pipeline_.batch.number);
    if (name.empty() || found.on_server || pipeline_.status == 'E') continue;
    const bool has_own_batch = !pipeline_.batch.is_on_server;
    restore_statement(name, found, has_own_batch ? Disposition::hidden : Disposition::errors_only);
    if (has_own_batch) pipeline_.ping();
  }
  return Availability::ready;
}

}  // namespace cistern::session::postgres
