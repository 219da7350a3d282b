#include "policy/comparison.hpp"

#include <boost/algorithm/string/join.hpp>

namespace cistern::policy {

using stats::Difference;

void Comparison::finish(Backend& backend, std::string_view reply, const cache::ReplyFacts& facts, cache::Instant now) {
  const Difference found = entry_ ? difference(reply, facts) : Difference::rows;
  if (miss_) counts_->misses.add(*miss_, {1, found == Difference::none ? 1U : 0U, facts.microseconds});
  const bool has_expired = miss_ && miss_->cause == stats::MissCause::expired;
  if (has_expired) counts_->misses.expired_after = read_.planned->rule->ttl;
  if (found != Difference::none && !read_.is_volatile && (!miss_ || has_expired)) report(backend, found, now);
  entry_.reset();
}

void Comparison::doubt_entry(Backend& backend) const {
  if (!miss_ && entry_) backend.store.erase(cache::Key(entry_->key()).hashed, cache::Store::Departure::mismatched);
}

Difference Comparison::difference(std::string_view reply, const cache::ReplyFacts& facts) const {
  if (facts.rows != entry_->facts().rows || facts.found_rows != entry_->facts().found_rows) return Difference::rows;
  if (reply == entry_->reply()) return Difference::none;
  const protocol::RowHashes cached = protocol::hash_rows(entry_->reply(), read_.format.engine);
  const protocol::RowHashes fresh = protocol::hash_rows(reply, read_.format.engine);
  if (cached.in_any_order != fresh.in_any_order) return Difference::rows;
  const analysis::RowOrder& order = read_.planned->plan.row_order;
  if (order.counts == analysis::RowOrder::Counts::never || cached.in_order == fresh.in_order) return Difference::none;
  const auto sequence = [&](std::string_view rows) {
    return protocol::hash_columns(rows, read_.format, order.columns);
  };
  const bool only_ties_moved =
      order.counts == analysis::RowOrder::Counts::in_columns && sequence(entry_->reply()) == sequence(reply);
  return only_ties_moved ? Difference::none : Difference::order;
}

void Comparison::report(Backend& backend, Difference difference, cache::Instant now) {
  const Planned& planned = *read_.planned;
  const analysis::Plan& plan = planned.plan;
  Suspect suspect{.mismatch = {.key = {plan.digest, backend.name, read_.state->database, read_.state->user},
                               .found_by = miss_ ? stats::FoundBy::expiry : stats::FoundBy::verify,
                               .difference = difference,
                               .digest_text = plan.digest_text,
                               .tables = boost::join(plan.base_tables, ", "),
                               .last_seen = now},
                  .planned = read_.planned,
                  .catalog = read_.catalog,
                  .tags = std::move(read_.tags),
                  .since = std::min(read_.snapshot, entry_->snapshot_time().stamp)};
  const auto [definitions, rows] = entry_->dependencies();
  for (const auto tags : {definitions, rows, std::span<const invalidation::Tag>(planned.flushes)})
    suspect.tags.insert(suspect.tags.end(), tags.begin(), tags.end());
  suspect.tags.push_back(invalidation::all_rows);
  // The judge may take a moment, and the entry must not be served meanwhile.
  if (backend.versions.unchanged_since(suspect.tags, suspect.since)) doubt_entry(backend);
  backend.judge.submit(backend, std::move(suspect));
}

}  // namespace cistern::policy
