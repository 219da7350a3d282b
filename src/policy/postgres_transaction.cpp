#include "policy/postgres_transaction.hpp"

namespace cistern::policy {

analysis::Reason PostgresTransaction::refusal(const State& state, Read read) const {
  if (status().has_failed()) return analysis::Reason::transaction_failed;
  if (bars_reads()) return analysis::Reason::transaction_wrote;
  if (level_.is_unknown()) return analysis::Reason::isolation_level;
  // It runs READ UNCOMMITTED as READ COMMITTED.
  if (!state.known || level_.in(state) == sql::Isolation::read_uncommitted) return analysis::Reason::none;
  return refusal_at(level_.in(state), read);
}

bool PostgresTransaction::may_skip(const analysis::Plan& plan, const State& state, bool is_deferred) const {
  using enum analysis::SessionStatement::Kind;
  const analysis::SessionStatement::Kind kind = plan.session.kind;
  if (kind == end) return is_deferred;
  if (!may_be_open()) return kind != transaction_mode;
  if (kind == begin || plan.session.releases_objects || (kind == transaction_mode && !is_deferred)) return false;
  // SHOW could ask for the transaction's own level.
  return (kind != state_read || plan.is_read) && may_skip_preparation(plan, state);
}

// At the higher levels, preparing or running a SELECT takes the transaction's snapshot.
bool PostgresTransaction::may_skip_preparation(const analysis::Plan& plan, const State& state) const {
  if (status().has_failed()) return plan.effects.plain_end;
  return !may_be_open() || !plan.is_read || (state.known && refusal(state, {}) == analysis::Reason::none);
}

void PostgresTransaction::follow(const analysis::Effects& effects, const State& state) {
  if (effects.isolation) return level_.choose(*effects.isolation);
  // In a pipeline, the next transaction may begin before this one is known to have ended.
  if (effects.plain_begin) {
    if (may_be_open() && level_.is_chosen()) level_.lose_track();
    return;
  }
  const bool crosses_boundary = effects.may_begin || effects.may_commit || effects.plain_end;
  if ((effects.may_begin && effects.sets_transaction) || (crosses_boundary && level_.is_chosen()))
    return level_.lose_track();
  if (may_be_open()) keep_level_through(effects, state);
}

}  // namespace cistern::policy
