#include "policy/write_path.hpp"

namespace cistern::policy {
namespace {

constexpr std::chrono::seconds longest_wait_before_write{2};

}  // namespace

bool WritePath::wait_before_sending(const Offer& offer) {
  return wait_for_feeds_to_end(offer.plan().effects) || wait_for_intent(offer);
}

void WritePath::sent(const Offer& offer, std::unique_ptr<Intent> intent) {
  const std::optional<invalidation::WriteSet> writes = writes_of(offer);
  if (!writes) return;
  client_.commits.send(*writes, may_commit(offer.plan()), std::move(intent));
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
bool WritePath::wait_for_feeds_to_end(const sql::Effects& effects) {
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
  if (fleet == nullptr || !fleet->strict() || intent) return false;
  const std::optional<invalidation::WriteSet> writes = writes_of(offer);
  if (!writes) return false;
  std::optional<Notice> notice = client_.commits.would_hold(*writes, may_commit(offer.plan()));
  return notice && client_.attempt.wait<waits::ForIntent>(longest_wait_before_write, [&](auto done) {
    intent = fleet->intend(std::move(*notice), std::move(done));
    return true;
  });
}

// Absent for a statement that neither writes nor commits.
std::optional<invalidation::WriteSet> WritePath::writes_of(const Offer& offer) const {
  const sql::Plan& plan = offer.plan();
  const bool is_write = sql::writes_or_redefines(plan);
  // A view or a routine that is being replaced may write after all.
  const std::vector<invalidation::Tag>& basis = is_write ? plan.definitions : plan.user_code;
  const bool is_unconfirmed = !basis.empty() && offer.now.time > client_.freshness().catalog_until.load();
  // DDL that runs nothing may follow other DDL on its table.
  const bool is_plain_ddl = plan.change && plan.table_writes.empty();
  const bool doubtful = is_unconfirmed || !client_.backend.versions.unchanged_since(basis, offer.now.stamp) ||
                        client_.commits.redefines(is_plain_ddl ? plan.user_code : basis);
  if (is_write || doubtful) return write_set_of(plan, offer.values(), offer.now.stamp, doubtful);
  return plan.effects.may_commit ? std::optional(invalidation::WriteSet()) : std::nullopt;
}

}  // namespace cistern::policy
