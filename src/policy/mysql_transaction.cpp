#include "policy/mysql_transaction.hpp"

namespace cistern::policy {

sql::Reason MysqlTransaction::refusal(const State& state, Read read) const {
  if (early_savepoint_) return sql::Reason::isolation_level;
  if (wrote()) return sql::Reason::transaction_wrote;
  if (tables_locked_) return sql::Reason::tables_locked;
  // On the server, a read outside a transaction would use the pending level up.
  if (level_.is_unknown() || (level_outlives_transaction() && !may_be_open())) return sql::Reason::isolation_level;
  return state.known ? refusal_at(level_.in(state), read) : sql::Reason::none;
}

void MysqlTransaction::follow(const sql::Effects& effects, const State& state) {
  const bool may_be_running = !status().is_surely_idle();
  if (effects.isolation) {
    // The server refuses it inside a transaction.
    may_be_running ? level_.lose_track() : level_.choose(*effects.isolation);
  } else if (!effects.plain_begin) {
    if (effects.may_begin && (effects.sets_transaction || level_.is_chosen())) level_.lose_track();
    if (may_be_running) keep_level_through(effects, state);
  }
  if (effects.isolation || effects.hides_isolation) level_for_ = LevelFor::next_transaction;
  early_savepoint_ = effects.sets_savepoint || (early_savepoint_ && !effects.plain_end);
  tables_locked_ = tables_locked_ || effects.locks_tables;
}

bool MysqlTransaction::succeeded(const sql::Plan& plan) {
  const sql::Effects& effects = plan.effects;
  if ((effects.unlocks_tables && !effects.locks_tables) || effects.plain_begin) tables_locked_ = false;
  if (level_outlives_transaction() && effects.uses_tables && !effects.hides_isolation) follow_use_of_level(plan);

  const bool restarts =
      effects.plain_begin && status().certain && status().transaction == ServerStatus::Transaction::open;
  if (!effects.plain_end && !restarts) return false;
  const std::optional<cache::SnapshotTime> began = began_;
  level_for_ = LevelFor::this_transaction;
  end();
  // The new transaction may have taken its snapshot already.
  if (restarts) began_ = began;
  return true;
}

// Only a statement on a transactional table uses the pending level up.
void MysqlTransaction::follow_use_of_level(const sql::Plan& plan) {
  const bool is_transactional = plan.bypass == sql::Reason::none || sql::writes_only_rows(plan);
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
  Transaction::ready(status, drained);
}

}  // namespace cistern::policy
