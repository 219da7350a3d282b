#include "policy/write_path.hpp"

namespace cistern::policy {
namespace {

constexpr std::chrono::seconds longest_wait_before_write{2};

}  // namespace

bool WritePath::wait_before_sending(const Offer& offer) {
  if (wait_for_feeds_to_end(offer.plan().effects)) return true;
  const Fleet* const fleet = client_.backend.fleet;
  return fleet != nullptr && (fleet->strict() ? wait_for_intent(offer) : wait_for_lease(offer));
}

SentWrites WritePath::sent(const Offer& offer, std::unique_ptr<Intent> intent, const Question* question) {
  const analysis::Plan& plan = offer.plan();
  const std::optional<invalidation::WriteSet> writes = writes_of(offer, question);
  follow_prepared_transaction(offer);
  if (may_commit(plan) || plan.effects.ends) client_.commits.expect_end();
  if (!writes) return {};
  return {client_.commits.send(*writes, may_commit(plan), std::move(intent)),
          writes->tables.contains(invalidation::all_rows) || writes->redefines.contains(invalidation::all_definitions)};
}

// A write that waited for a migration's lock fires the triggers and takes the defaults that the migration left. So does
// one that the catalog's reload did not come in time for, or that follows its own transaction's DDL.
bool WritePath::may_have_run_new_code(const analysis::Plan& plan, invalidation::Stamp planned) const {
  const auto has_changed = [&](std::span<const invalidation::Tag> tags) {
    return !client_.backend.versions.unchanged_since(tags, planned) || client_.commits.redefines(tags);
  };
  const bool writes_rows = analysis::writes_only_rows(plan) || !plan.written_tables.empty();
  return has_changed(std::array{invalidation::new_code}) &&
         has_changed(writes_rows ? plan.definitions : plan.user_code);
}

// Another session can finish a prepared transaction and use its id again, so only the very next statement trusts the
// id.
void WritePath::follow_prepared_transaction(const Offer& offer) {
  const auto& step = offer.plan().effects.prepared_transaction;
  client_.prepared_transaction.reset();
  if (step && step->step == analysis::PreparedTransaction::Step::prepare && !offer.request.pipelined &&
      client_.transaction->status().transaction == ServerStatus::Transaction::open) {
    client_.prepared_transaction.emplace(step->id, client_.commits.uncommitted());
  }
}

bool WritePath::wants_transaction_id() const {
  if (!client_.commits.commits_rows() || !is_followed()) return false;
  const std::shared_ptr<const catalog::Schema> schema = client_.catalog.published->schema();
  return schema && schema->tells_transaction_ids;
}

void WritePath::commit_identified(CommitKey key, std::uint64_t number) {
  if (!client_.commits.oldest_commits() || !is_followed()) return;
  if (const auto schema = client_.catalog.published->schema())
    client_.commits.identify_oldest(client_.backend.commit_id(key, number, *schema));
}

// PostgreSQL refuses to drop a database that has a replication slot in use.
bool WritePath::wait_for_feeds_to_end(const analysis::Effects& effects) {
  Attempt& attempt = client_.attempt;
  if (!effects.drops_database || attempt.has_done(Attempt::Step::end_feeds)) return false;
  attempt.set_done(Attempt::Step::end_feeds);
  return attempt.wait<waits::ForFeedsToEnd>(longest_wait_before_write, [&](auto done) {
    return client_.backend.stop_feeds(*effects.drops_database, std::move(done));
  });
}

bool WritePath::wait_for_intent(const Offer& offer) {
  Fleet* const fleet = client_.backend.fleet;
  std::unique_ptr<Intent>& intent = client_.attempt.progress.intent;
  if (intent) return false;
  const std::optional<invalidation::WriteSet> writes = writes_of(offer);
  if (!writes) return false;
  std::optional<Notice> notice = client_.commits.would_hold(*writes, may_commit(offer.plan()));
  return notice && client_.attempt.wait<waits::ForIntent>(longest_wait_before_write, [&](auto done) {
    intent = fleet->intend(std::move(*notice), std::move(done));
    return true;
  });
}

bool WritePath::wait_for_lease(const Offer& offer) {
  const std::optional<invalidation::WriteSet> writes = writes_of(offer);
  const std::size_t before = client_.commits.leased_tags();
  LeaseUse* const lease = writes ? client_.commits.extend_lease(*writes) : nullptr;
  Attempt& attempt = client_.attempt;
  // A new plan may reach further than the one that has waited.
  if (lease == nullptr || (attempt.has_done(Attempt::Step::lease) && client_.commits.leased_tags() == before))
    return false;
  const bool waits = attempt.wait<waits::ForIntent>(longest_wait_before_write,
                                                    [&](auto done) { return lease->await_grant(std::move(done)); });
  attempt.set_done(Attempt::Step::lease, waits);
  return waits;
}

// Absent for a statement that neither writes nor commits.
std::optional<invalidation::WriteSet> WritePath::writes_of(const Offer& offer, const Question* question) const {
  const analysis::Plan& plan = offer.plan();
  const auto& step = plan.effects.prepared_transaction;
  const auto& own = client_.prepared_transaction;
  if (step && step->step == analysis::PreparedTransaction::Step::commit && own && own->first == step->id &&
      !offer.request.pipelined)
    return own->second;
  const bool is_write = analysis::writes_or_redefines(plan);
  // A view or a routine that is being replaced may write after all.
  const std::vector<invalidation::Tag>& basis = is_write ? plan.definitions : plan.user_code;
  const bool is_unconfirmed = !basis.empty() && offer.now.time > client_.freshness().catalog_until.load();
  // DDL that runs nothing may follow other DDL on its table.
  const bool is_plain_ddl = plan.change && plan.table_writes.empty();
  // For a write of rows that is judged when it commits, by when the change may have been refused.
  const bool is_changing =
      !analysis::writes_only_rows(plan) && !client_.backend.versions.unchanged_since(basis, offer.now.stamp);
  const bool doubtful =
      is_unconfirmed || is_changing || client_.commits.redefines(is_plain_ddl ? plan.user_code : basis);
  if (question != nullptr && question->planned == offer.statement.planned && is_write) {
    const analysis::OldValuesQuery& query = question->old_values;
    const auto old_values = analysis::read_old_values(query, client_.state().syntax, question->answer);
    invalidation::WriteSet writes = write_set_of(plan, offer.values(), old_values, offer.now.stamp, doubtful);
    if (!old_values.empty()) writes.premises.insert(query.premises.begin(), query.premises.end());
    writes.learnt = question->asked;
    return writes;
  }
  if (is_write || doubtful) return write_set_of(plan, offer.values(), {}, offer.now.stamp, doubtful);
  return plan.effects.may_commit ? std::optional(invalidation::WriteSet()) : std::nullopt;
}

}  // namespace cistern::policy
