#include "policy/transaction.hpp"

#include <algorithm>

namespace cistern::policy {

using analysis::Reason;
using sql::Isolation;

cache::SnapshotTime Transaction::snapshot(const State& state, cache::SnapshotTime now) const {
  return level_.in(state) == Isolation::repeatable_read ? began_.value_or(now) : now;
}

void Transaction::sent(const analysis::Plan& plan, const State& state) {
  const analysis::Effects& effects = plan.effects;
  follow(effects, state);
  if (effects.hides_isolation) level_.lose_track();
  if (effects.may_commit || effects.may_roll_back) unanswered_ = std::max(unanswered_, Unanswered::end);
  if (effects.may_begin) unanswered_ = Unanswered::begin;
  if (effects.private_view || analysis::writes_or_redefines(plan)) so_far_.wrote = true;
  so_far_.barred_reads |= effects.bars_reads;
  if (effects.uses_tables) so_far_.ran = reads_.by_server = true;
  if (effects.ends) reads_ = {};
}

void Transaction::skipped(const analysis::Plan& plan, const State& state) {
  follow(plan.effects, state);
  if (plan.effects.ends) reads_ = {};
  if (plan.effects.uses_tables) hit();
  succeeded(plan);
}

void Transaction::ready(ServerStatus status, bool drained) {
  // Without autocommit, a read begins a transaction. The server does not know of one that a hit began.
  const bool hits_began_it =
      reads_.by_hits && status_.transaction == ServerStatus::Transaction::idle && !status.autocommit;
  status_ = status;
  if (!drained) return;
  unanswered_ = Unanswered::none;
  if (!status.is_surely_idle()) return;
  end();
  reads_.by_hits = hits_began_it;
}

Reason Transaction::refusal_at(Isolation level, Read read) const {
  if (level == Isolation::read_committed) return Reason::none;
  if (level != Isolation::repeatable_read) return Reason::isolation_level;
  const bool is_alone = !read.shares_transaction && !may_be_open();
  return is_alone || read.allow_repeatable_read ? Reason::none : Reason::isolation_level;
}

void Transaction::keep_level_through(const analysis::Effects& effects, const State& state) {
  const bool may_change = effects.sets_transaction || effects.state == analysis::StateChange::reset;
  if (!may_change || level_.is_chosen()) return;
  state.known ? level_.choose(state.isolation) : level_.lose_track();
}

void Transaction::end() {
  if (!level_outlives_transaction()) level_ = {};
  began_.reset();
  snapshot_ = Snapshot::unknown;
  so_far_ = {};
  reads_ = {};
}

}  // namespace cistern::policy
