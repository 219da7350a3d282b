#include "session/mysql/dedicated_server.hpp"

#include "session/mysql/relayed_login.hpp"

namespace cistern::session::mysql {

void DedicatedServer::restarted(invalidation::Stamp login_began) {
  // init_connect runs after the server has answered.
  channel_.status.certain = false;
  reports_gtids_ = false;
  state_.start_afresh(*this, login_began);
}

// MariaDB keeps the old user, but may have reset the connection. Only the server knows which statements are left.
void DedicatedServer::restart_failed() {
  channel_.status.certain = false;
  state_.diagnostics.server_has_warnings = true;
  state_.statements.doubt_all();
  if (state_.context.policy) state_.policy().state_changed();
}

std::unique_ptr<Login> DedicatedServer::start_login() {
  connect();
  return std::make_unique<RelayedGreeting>(state_, *this);
}

std::unique_ptr<Login> DedicatedServer::change_user(const wire::ChangeUser& change) {
  return std::make_unique<RelayedLogin>(state_, *this,
                                        RelayedLogin::Opening{std::string(change.user), std::string(change.proof)});
}

std::optional<Step> DedicatedServer::before_offer(const wire::Packet& /*packet*/, Statement& statement) {
  const Diagnostics& diagnostics = state_.diagnostics;
  if (!diagnostics.hit_found_rows && (reports_gtids_ || !state_.policy().writes().is_followed())) return std::nullopt;
  const sql::Plan& plan = state_.policy().planner().plan(statement);
  if (ask_for_gtids(plan)) return stalled;
  const bool asks_about_hit =
      plan.effects.reads_found_rows || (plan.effects.reads_diagnostics && diagnostics.last_was_hit);
  return diagnostics.hit_found_rows && asks_about_hit ? std::optional(replay_hits()) : std::nullopt;
}

Step DedicatedServer::statement_command(const wire::Packet& packet, Prepared* /*prepared*/) {
  switch (static_cast<wire::Command>(packet.marker())) {
    // These have no reply.
    case wire::Command::send_long_data:
    case wire::Command::close: return channel_.forward(packet);
    case wire::Command::fetch: return forward(packet, Shape::rows);
    default: return forward(packet, Shape::results);
  }
}

void DedicatedServer::command_finished(bool succeeded) {
  if (channel_.purpose == Purpose::reset) succeeded ? restarted(state_.policy().login_began()) : restart_failed();
}

}  // namespace cistern::session::mysql
