#include "policy/mysql_transaction.hpp"

namespace cistern::policy {

analysis::Reason MysqlTransaction::refusal(const State& state, Read read) const {
  if (early_savepoint_) return analysis::Reason::isolation_level;
  if (bars_reads()) return analysis::Reason::transaction_wrote;
  if (tables_locked_) return analysis::Reason::tables_locked;
  // On the server, a read outside a transaction would use the pending level or access mode up.
  if (level_.is_unknown() || (level_outlives_transaction() && !may_be_open())) return analysis::Reason::isolation_level;
  // Outside a transaction, a read locks nothing even under SERIALIZABLE.
  if (!state.known || (level_.in(state) == sql::Isolation::serializable && !may_be_open()))
    return analysis::Reason::none;
  if (keeps_snapshot(state, read) && read.sees_all_commits && snapshot_ != Snapshot::unavailable)
    return analysis::Reason::none;
  return refusal_at(level_.in(state), read);
}

bool MysqlTransaction::may_skip(const analysis::Plan& plan, const State& /*state*/, bool is_deferred) const {
  if (tables_locked_ || awaits_begin() || bars_reads()) return false;
  if (!plan.effects.may_commit && !plan.effects.may_roll_back) return true;
  if (!plan.effects.plain_end) return holds_nothing();
  return holds_nothing() || is_deferred || (snapshot_ == Snapshot::own && !wrote());
}

void MysqlTransaction::follow(const analysis::Effects& effects, const State& state) {
  before_last_ = {level_, level_for_};
  const bool may_be_running = !status().is_surely_idle();
  if (effects.isolation) {
    // The server refuses it inside a transaction.
    may_be_running ? level_.lose_track() : level_.choose(*effects.isolation);
  } else if (!effects.plain_begin) {
    if (effects.may_begin && (effects.sets_transaction || level_.is_chosen())) level_.lose_track();
    if (may_be_running) keep_level_through(effects, state);
  }
  if (effects.sets_next_transaction || effects.hides_isolation) level_for_ = LevelFor::next_transaction;
  early_savepoint_ = effects.sets_savepoint || (early_savepoint_ && !effects.plain_end);
  tables_locked_ = tables_locked_ || effects.locks_tables;
  holds_locks_ |= effects.uses_tables && (!status().autocommit || effects.may_begin);
  if (effects.may_begin || effects.may_commit || effects.may_roll_back) doubt_snapshot();
  if (effects.takes_snapshot) snapshot_ = Snapshot::unavailable;
}

bool MysqlTransaction::succeeded(const analysis::Plan& plan) {
  const analysis::Effects& effects = plan.effects;
  if ((effects.unlocks_tables && !effects.locks_tables) || effects.plain_begin) tables_locked_ = false;
  if (level_outlives_transaction() && effects.uses_tables && !effects.hides_isolation) follow_use_of_level(plan);

  const bool restarts =
      effects.plain_begin && status().certain && status().transaction == ServerStatus::Transaction::open;
  if (!effects.plain_end && !restarts) return false;
  const std::optional<cache::SnapshotTime> began = began_;
  level_for_ = LevelFor::this_transaction;
  holds_locks_ = false;
  end();
  if (effects.takes_snapshot) snapshot_ = Snapshot::unavailable;
  // The new transaction may have taken its snapshot already.
  if (restarts) began_ = began;
  return true;
}

// Only a statement on a transactional table uses the pending level up.
void MysqlTransaction::follow_use_of_level(const analysis::Plan& plan) {
  const bool is_transactional = plan.bypass == analysis::Reason::none || analysis::writes_only_rows(plan);
  if (is_transactional) {
    level_for_ = LevelFor::this_transaction;
  } else if (!may_be_open()) {
    level_.lose_track();
  }
}

void MysqlTransaction::ready(ServerStatus status, bool drained) {
  const bool was_open = this->status().transaction != ServerStatus::Transaction::idle;
  const bool is_open = status.transaction != ServerStatus::Transaction::idle;
  if (status.certain && (is_open || status.autocommit)) early_savepoint_ = false;
  if (drained && was_open && status.is_surely_idle()) level_for_ = LevelFor::this_transaction;
  if (status.is_surely_idle() && status.autocommit) holds_locks_ = false;
  // A deadlock rolls back, and the next statement may begin another transaction.
  if (!status.certain) doubt_snapshot();
  Transaction::ready(status, drained);
}

}  // namespace cistern::policy
