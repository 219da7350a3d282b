#include "policy/visibility.hpp"

#include <algorithm>

namespace cistern::policy {

Transaction::Read read_of(const ClientState& client, const Offer& offer, const rules::Rule& rule) {
  const Fleet* const fleet = client.backend.fleet;
  return {offer.request.shares_transaction, rule.allow_repeatable_read, fleet == nullptr || fleet->strict()};
}

bool is_apart_from_own_writes(const ClientState& client, const cache::Entry& entry) {
  const invalidation::WriteSet& own = client.commits.uncommitted();
  if (own.change || own.tables.contains(invalidation::all_rows)) return false;
  // A new trigger may have taken them further.
  if (!client.backend.versions.unchanged_since(own.definitions.sequence(), own.planned)) return false;
  // Or a row may have been moved between the read of its old values and the write.
  if (!client.backend.versions.unchanged_since(own.premises.sequence(), own.learnt)) return false;
  return std::ranges::none_of(entry.dependencies().rows,
                              [&](invalidation::Tag tag) { return std::ranges::binary_search(own.marks(), tag); });
}

// The transaction's stamp precedes its snapshot, and the entry's precedes the entry's. A commit holds its tags from
// before it is visible, and stamps them after. So if no tag has been held or stamped from the earlier stamp until now,
// nothing that the read depends on was committed between the two snapshots, and both give the same rows.
bool is_in_snapshot(const ClientState& client, const Offer& offer, const cache::Entry& entry) {
  const invalidation::Versions& versions = client.backend.versions;
  const invalidation::Stamp own = client.transaction->snapshot(client.state(), offer.now).stamp;
  const invalidation::Stamp filled = entry.snapshot_time().stamp;
  const invalidation::Stamp since = std::min(own, filled);
  const cache::Dependencies dependencies = entry.dependencies();
  if (!versions.unchanged_since(invalidation::all_rows, since) || !versions.unchanged_since(dependencies.rows, since) ||
      !versions.unchanged_since(dependencies.definitions, since) ||
      !versions.unchanged_since(client.backend.database_tag(client.database), since))
    return false;
  if (filled <= own) return true;
  // The entry's tags cover changes to the result that it has, but the snapshot may have another.
  analysis::ReadTags& tags = client.worker.read_tags;
  tags.assign(offer.plan(), offer.values());
  return versions.unchanged_since(tags.sufficient(), since);
}

}  // namespace cistern::policy
