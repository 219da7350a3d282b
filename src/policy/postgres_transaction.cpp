#include "policy/postgres_transaction.hpp"

namespace cistern::policy {

sql::Reason PostgresTransaction::refusal(const State& state, Read read) const {
  if (status().has_failed()) return sql::Reason::transaction_failed;
  if (wrote()) return sql::Reason::transaction_wrote;
  if (level_.is_unknown()) return sql::Reason::isolation_level;
  // It runs READ UNCOMMITTED as READ COMMITTED.
  if (!state.known || level_.in(state) == sql::Isolation::read_uncommitted) return sql::Reason::none;
  return refusal_at(level_.in(state), read);
}

void PostgresTransaction::follow(const sql::Effects& effects, const State& state) {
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
