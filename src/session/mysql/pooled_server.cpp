#include "session/mysql/pooled_server.hpp"

#include "protocol/mysql/answers.hpp"
#include "session/checked_login.hpp"
#include "session/mysql/checked_login.hpp"
#include "session/mysql/pin_check.hpp"

namespace cistern::session::mysql {

using policy::Settings;
using pool::mysql::Reset;

PooledServer::PooledServer(SessionState& state, pool::Logins& logins)
    : Server(state), PoolLease(state.context.worker, state.context.transport, logins, state.context.waker) {
  state.context.lease = this;
}

void PooledServer::start_session(const policy::Account& account, pool::Secret secret) {
  state_.context.policy.reset();
  open(account, std::move(secret), nullptr);
  carried_.clear();
  statements_.clear();
  channel_.status = {0, true};
}

void PooledServer::accept_client(const pool::LoginResult& login) {
  const policy::Account& account = request().account_state->account;
  // A reset keeps some of the state, and a background session starts with its client's.
  const bool kept_settings = request().settings != nullptr;
  state_.identity = {.flavour = login.flavour,
                     .user = account.user,
                     .database = account.database,
                     .login = std::to_string(account.capabilities) + ' ' + std::to_string(account.collation) +
                              (kept_settings ? " reset" : ""),
                     .cancel_key = cancel_key(),
                     .login_ran_code = kept_settings || login.reset_loss == pool::ResetLoss::login};
  channel_.status = {static_cast<std::uint16_t>(login.status & wire::status::of_connection), true};
  statements_.clear();
  state_.start_afresh(*this, state_.context.worker.backend.versions.now());
  carried_.clear();
  state_.policy().ready({.autocommit = channel_.status.has(wire::status::autocommit)});
  channel_.write(wire::ok_payload(channel_.status.flags));
}

void PooledServer::accept_after_reset(pool::LoginResult login, Reset reset, const Settings* before) {
  const std::shared_ptr<const Settings> kept = pool::mysql::settings_after(reset, before, login.reset_loss);
  if (is_attached() && can_be_lost() && carried_.is_saved()) give_back();
  start_over(kept);
  // The greeting shows the server's defaults, before init_connect.
  if (pool::mysql::reset_in(kept.get()) != Reset::none) login.status = logins().server_info.get()->status;
  accept_client(login);
  if (!kept) state_.policy().adopt_state(login.state, login.began);
}

std::unique_ptr<Login> PooledServer::start_login() { return start_checked_login(state_, *this); }

std::unique_ptr<Login> PooledServer::start_background_login() {
  channel_.capabilities = request().account_state->account.capabilities;
  return std::make_unique<BackgroundLogin>(state_.context, *this,
                                           [this](const pool::LoginResult& login) { accept_client(login); });
}

std::unique_ptr<Login> PooledServer::change_user(const wire::ChangeUser& change) {
  if (save_settings_before_reset()) return nullptr;
  const std::uint8_t collation = change.collation != 0 ? change.collation : request().account_state->account.collation;
  // The packet's own proof was made for the first login's nonce, and does not count.
  CheckedLogin::Opening opening{
      .credentials = {channel_.capabilities, std::string(change.user), std::string(change.database), {}, {}, collation},
      .nonce = wire::make_nonce(),
      .reset = Reset::change_user,
      .earlier_settings = change.user == state_.identity.user ? request().settings : nullptr};
  return std::make_unique<CheckedLogin>(state_, *this, std::move(opening));
}

Step PooledServer::reset(const wire::Packet& packet) {
  if (save_settings_before_reset()) return stalled;
  const std::shared_ptr<const pool::LoginResult> login = request().account_state->login.get();
  std::shared_ptr<const Settings> before = request().settings;
  // init_connect may have chosen the database, which the reset keeps.
  const std::string& database = state_.policy().state().database;
  if (!before && login->reset_loss == pool::ResetLoss::login && !database.empty())
    before = std::make_shared<const Settings>(Settings{{pool::mysql::database_setting, '=' + database}});
  accept_after_reset(*login, Reset::reset_connection, before.get());
  return channel_.drop(packet);
}

std::optional<Step> PooledServer::kill(const wire::Packet& packet, std::uint64_t id, bool ends_connection) {
  using Keys = pool::ClientKeys;
  const std::string key = std::to_string(id);
  switch (logins().client_keys.interrupt(key, &state_.identity.user,
                                         ends_connection ? Keys::Interrupt::kill : Keys::Interrupt::cancel)) {
    case Keys::Outcome::unknown_key: return std::nullopt;
    case Keys::Outcome::denied:
      return channel_.answer_error(packet, {"HY000", 1095, "You are not owner of thread " + key});
    case Keys::Outcome::delivered: break;
  }
  state_.context.worker.backend.waiters.cancel(key);
  return channel_.answer_ok(packet);
}

void PooledServer::keep_for_good() {
  if (is_attached()) pin(analysis::PinReason::other);
}

std::optional<Step> PooledServer::intercept(const wire::Packet& packet, Statement& statement) {
  const analysis::Effects& effects = state_.policy().planner().plan(statement).effects;
  if (effects.kills) return kill(packet, *effects.kills, !effects.kills_query);
  if (!effects.shows_warnings || carried_.warnings().empty()) return std::nullopt;
  const std::optional<std::string> reply =
      carried_.warnings().show(statement, {state_.statements.executing != nullptr, channel_.status.of_connection()});
  if (!reply) return std::nullopt;
  carried_.warnings_shown();
  state_.context.to_client.append(*reply);
  return Step{packet.size};
}

std::optional<Refusal> PooledServer::refusal_to_prepare(const wire::Packet& packet) const {
  const Statements& statements = state_.statements;
  if (packet.size <= policy::max_statement_size && statements.has_room(packet.size) &&
      statements.size() < Statements::max_count)
    return std::nullopt;
  return Refusal{"42000", 1461, "Cistern: a connection may have 16,382 prepared statements, of 16 MB in all"};
}

void PooledServer::command_finished(bool succeeded) {
  statements_.command_finished(succeeded);
  carried_.command_finished(succeeded);
}

PooledServer::Availability PooledServer::set_up(const Statement& statement) {
  const analysis::Plan& plan = statement.planned->plan;
  Prepared* const prepared = state_.statements.executing;
  if (prepared != nullptr && !statements_.ensure_prepared(*prepared)) return Availability::waiting;
  if (!plan.effects.reads_found_rows && ask_for_gtids(plan)) return Availability::waiting;
  if (carried_.prepare_for(plan.effects)) return Availability::waiting;
  switch (carried_.diagnose(statement)) {
    case CarriedState::Need::nothing: break;
    case CarriedState::Need::substitution:
      if (prepared != nullptr && !statements_.ensure_prepared(*prepared)) return Availability::waiting;
      break;
    case CarriedState::Need::replay:
      replay_hits();
      carried_.replayed();
      return Availability::waiting;
    case CarriedState::Need::lost:
      return refuse_statement({"HY000", 1105,
                               "Cistern: a routine or GET DIAGNOSTICS asks about a statement whose server connection "
                               "has been lent to another client; ask inside a transaction"});
  }
  if (analysis::writes_or_redefines(plan)) carried_.will_write();
  keep_found_rows_through(plan);
  restore_warnings_for(plan);
  return Availability::ready;
}

std::optional<PooledServer::SettingsKey> PooledServer::settings_key() const {
  if (!state_.context.policy || !channel_.status.certain || changed_settings().has_user_variables())
    return std::nullopt;
  const policy::Place& place = state_.policy().tracker().place();
  std::optional<std::string> key = policy::graph_key(state_.context.worker.backend.versions, place.best());
  if (!key) return std::nullopt;
  key->push_back(static_cast<char>(channel_.status.has(wire::status::autocommit)));
  key->push_back(static_cast<char>(pool::mysql::reset_in(request().settings.get())));
  for (const std::string& name : changed_settings().names()) protocol::put_c_string(*key, name);
  return SettingsKey{std::move(*key)};
}

bool PooledServer::holds_connection() const {
  if (channel_.status.certain && channel_.status.has(wire::status::in_transaction))
    return !deferred().has_transaction();
  return statements_.holds_connection() || awaits_begin();
}

void PooledServer::ask_about_pins() {
  if (carried_.save()) return;
  state_.diagnostics.keep_known_count();
  check_pins(state_, pins());
}

bool PooledServer::save_session_state() { return state_.context.policy && (carried_.save() || save_settings()); }

void PooledServer::connection_left() {
  carried_.connection_left();
  state_.diagnostics.server_has_warnings = false;
  state_.diagnostics.server_found_rows = Diagnostics::Unknown::unrelated;
}

bool PooledServer::save_settings() {
  if (!changed_settings().are_unsaved()) return false;
  const auto keep = [this](const pool::InternalResult& result) {
    settings_saved(
        pool::mysql::read_export(changed_settings().names(), result, connection()),
        changed_settings().has_user_variables() ? pool::PinReason::large_variable : pool::PinReason::settings);
  };
  channel_.run(pool::InternalQuery::asking(pool::mysql::export_query(changed_settings().names()), keep));
  return true;
}

// A reset keeps the role and perhaps the database, so they must be known.
bool PooledServer::save_settings_before_reset() {
  return is_attached() && !pins().has(pool::PinReason::settings) && save_settings();
}

}  // namespace cistern::session::mysql
