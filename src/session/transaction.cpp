#include "session/transaction.hpp"

namespace cistern::session {

using sql::Isolation;
using sql::Reason;

Reason Transaction::refusal(const State& state, bool shared, bool allow_repeatable_read) const {
  if (status_.transaction == ServerStatus::Transaction::failed) return Reason::transaction_failed;
  if (early_savepoint_) return Reason::isolation_level;
  if (wrote_) return Reason::transaction_wrote;
  if (tables_locked_) return Reason::tables_locked;
  if (isolation_hidden_ || (for_next_transaction_ && !may_be_open())) return Reason::isolation_level;
  if (!state.known) return Reason::none;
  switch (isolation_.value_or(state.isolation)) {
    case Isolation::read_committed: return Reason::none;
    // PostgreSQL runs it as READ COMMITTED.
    case Isolation::read_uncommitted: return engine_ == Engine::postgres ? Reason::none : Reason::isolation_level;
    case Isolation::repeatable_read:
      return allow_repeatable_read || !(shared || may_be_open()) ? Reason::none : Reason::isolation_level;
    case Isolation::serializable: break;
  }
  return Reason::isolation_level;
}

cache::Birth Transaction::snapshot(const State& state, cache::Birth now) const {
  return isolation_.value_or(state.isolation) == Isolation::repeatable_read ? began_.value_or(now) : now;
}

void Transaction::sent(const sql::Plan& plan, const State& state) {
  const sql::Effects& effects = plan.effects;
  follow_isolation(effects, state);
  early_savepoint_ = (early_savepoint_ && !effects.plain_end) || (effects.sets_savepoint && engine_ == Engine::mysql);
  begin_unanswered_ = begin_unanswered_ || effects.may_begin;
  boundary_unanswered_ = boundary_unanswered_ || effects.may_begin || effects.may_commit || effects.may_roll_back;
  wrote_ = wrote_ || effects.private_view || !plan.table_writes.empty() || plan.change.has_value();
  ran_statements_ = ran_statements_ || effects.uses_tables;
  seen_by_server_ = !effects.ends && (seen_by_server_ || effects.uses_tables);
  had_hit_ = had_hit_ && !effects.ends;
  tables_locked_ = tables_locked_ || effects.locks_tables;
}

void Transaction::follow_isolation(const sql::Effects& effects, const State& state) {
  const bool inside = may_be_open();
  const bool is_mysql = engine_ == Engine::mysql;
  const bool running = status_.transaction != ServerStatus::Transaction::idle || !status_.certain;
  bool hidden = effects.hides_isolation;
  if (effects.isolation) {
    // Inside a transaction MySQL refuses it.
    hidden = hidden || (is_mysql && running);
    isolation_ = effects.isolation;
  } else if (effects.plain_begin) {
    hidden = hidden || (!is_mysql && inside && isolation_);
  } else if (effects.may_begin && (effects.sets_transaction || isolation_)) {
    hidden = true;
  } else if (!is_mysql && (effects.may_commit || effects.plain_end) && isolation_) {
    hidden = true;
  } else if ((effects.sets_transaction || effects.state == sql::StateChange::reset) && !isolation_ &&
             (is_mysql ? running : inside)) {
    // The session's level may change, while the running transaction keeps the one that it began with.
    hidden = hidden || !state.known;
    isolation_ = state.isolation;
  }
  isolation_hidden_ = isolation_hidden_ || hidden;
  for_next_transaction_ = for_next_transaction_ || (is_mysql && (effects.isolation || effects.hides_isolation));
}

bool Transaction::succeeded(const sql::Plan& plan) {
  const sql::Effects& effects = plan.effects;
  if (engine_ == Engine::postgres) return false;
  if ((effects.unlocks_tables && !effects.locks_tables) || effects.plain_begin) tables_locked_ = false;
  if (for_next_transaction_ && effects.uses_tables && !effects.hides_isolation) {
    // Only a transactional table uses the choice up.
    const bool used_up = plan.bypass == Reason::none || (!plan.table_writes.empty() && !plan.change);
    for_next_transaction_ = !used_up;
    isolation_hidden_ = isolation_hidden_ || (!used_up && !may_be_open());
  }
  const bool restarts =
      effects.plain_begin && status_.certain && status_.transaction == ServerStatus::Transaction::open;
  if (!effects.plain_end && !restarts) return false;
  const std::optional<cache::Birth> began = began_;
  for_next_transaction_ = false;
  end();
  // The new transaction may have taken its snapshot already.
  if (restarts) began_ = began;
  return true;
}

void Transaction::ready(ServerStatus status, bool drained) {
  const bool was_open = status_.transaction != ServerStatus::Transaction::idle;
  const bool only_hits_began_it = had_hit_ && !was_open && !status.autocommit;
  status_ = status;
  if (status.certain && (status.transaction != ServerStatus::Transaction::idle || status.autocommit))
    early_savepoint_ = false;
  if (!drained) return;
  begin_unanswered_ = false;
  boundary_unanswered_ = false;
  if (!status.certain || status.transaction != ServerStatus::Transaction::idle) return;
  if (was_open) for_next_transaction_ = false;
  end();
  had_hit_ = only_hits_began_it;
}

void Transaction::end() {
  if (!for_next_transaction_) {
    isolation_.reset();
    isolation_hidden_ = false;
  }
  began_.reset();
  wrote_ = false;
  ran_statements_ = seen_by_server_ = false;
  prepared_statements_ = false;
  had_hit_ = false;
}

}  // namespace cistern::session
