#include "session/mysql/dedicated_server.hpp"

#include "protocol/mysql/commands.hpp"
#include "session/mysql/relayed_login.hpp"

namespace cistern::session::mysql {

void DedicatedServer::restarted(invalidation::Stamp login_began) {
  policy::Identity& identity = state_.identity;
  // A reset keeps some of the state.
  identity.login_ran_code = state_.context.policy || state_.context.logins_run_code(identity.database).value_or(true);
  if (!state_.context.policy) identity.login += ' ' + std::to_string(channel_.status.of_connection());
  if (state_.context.policy && !identity.login.ends_with(" reset")) identity.login += " reset";
  // init_connect runs after the server has answered.
  channel_.status.certain = !identity.login_ran_code;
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

DedicatedServer::Availability DedicatedServer::set_up(const Statement& statement) {
  const analysis::Plan& plan = statement.planned->plan;
  Prepared* const prepared = state_.statements.executing;
  const bool is_ready =
      (prepared == nullptr || ensure_prepared(*prepared)) && !ask_for_gtids(plan) && update_diagnostics(plan);
  return is_ready ? Availability::ready : Availability::waiting;
}

bool DedicatedServer::ensure_prepared(Prepared& prepared) {
  if (prepared.server_id != 0) return true;
  late_.advance(prepared, prepared.text, [&prepared](std::uint32_t id) { prepared.server_id = id; });
  return false;
}

bool DedicatedServer::update_diagnostics(const analysis::Plan& plan) {
  Diagnostics& diagnostics = state_.diagnostics;
  const analysis::Effects& effects = plan.effects;
  const bool asks_about_last = effects.reads_diagnostics && diagnostics.last != Diagnostics::Last::server;
  if (diagnostics.found_rows && (effects.reads_found_rows || asks_about_last)) {
    replay_hits();
    return false;
  }
  if (asks_about_last) {
    channel_.send_ahead(wire::encode_query(Diagnostics::empty_statement(state_.is_mariadb()), channel_.capabilities),
                        false);
    diagnostics.last = Diagnostics::Last::server;
  }
  keep_found_rows_through(plan);
  restore_warnings_for(plan);
  return true;
}

Step DedicatedServer::statement_command(const wire::Packet& packet, Prepared* prepared) {
  using wire::Command;
  const auto command = static_cast<Command>(packet.marker());
  if (prepared != nullptr && prepared->server_id == 0) {
    if (command == Command::close || (command == Command::send_long_data && !prepared->late_error.empty()))
      return channel_.drop(packet);
    if (command == Command::reset) return channel_.answer_ok(packet);
    if (command == Command::fetch)
      return channel_.answer_error(packet, {"HY000", 1421, "The statement has no open cursor"});
    acquire(nullptr, Host::primary);
    ensure_prepared(*prepared);
    return stalled;
  }
  // An id that the client does not have must not reach another of its statements.
  const std::uint32_t given = wire::decode_id(packet.payload()).value_or(0);
  std::uint32_t id = prepared != nullptr ? prepared->server_id : given;
  if (prepared == nullptr && state_.statements.has_server_id(given)) id = 0;
  // These have no reply.
  if (command != Command::send_long_data && command != Command::close) {
    acquire(nullptr, Host::primary);
    channel_.expect(command == Command::fetch ? Shape::rows : Shape::results, Purpose::plain);
  }
  return channel_.forward_with_id(packet, id);
}

void DedicatedServer::command_finished(bool succeeded) {
  if (channel_.purpose == Purpose::reset) succeeded ? restarted(state_.policy().login_began()) : restart_failed();
}

}  // namespace cistern::session::mysql
