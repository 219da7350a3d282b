#include "policy/miss_cause.hpp"

#include "policy/entries.hpp"

namespace cistern::policy {
namespace {

// Only each tag's last write is known. The earliest of those is the nearest to the one that evicted the entry.
invalidation::Writer evictor_of(const cache::Entry& entry, const invalidation::Versions& versions) {
  // The fleet's shared entry had been outdated already.
  if (std::ranges::count(entry.dependencies().rows, invalidation::outdated) > 0) return invalidation::Writer::fleet;
  std::optional<invalidation::Tag> earliest;
  const auto consider = [&](invalidation::Tag tag) {
    if (versions.unstamped_since(tag, entry.snapshot_time().stamp)) return;
    if (!earliest || versions.last_write(tag) < versions.last_write(*earliest)) earliest = tag;
  };
  consider(invalidation::all_rows);
  std::ranges::for_each(entry.dependencies().rows, consider);
  return earliest ? versions.last_writer(*earliest) : invalidation::Writer::unknown;
}

}  // namespace

stats::Miss explain_miss(const ClientState& client, const Planned& planned, const cache::Key& key,
                         const cache::Entry* entry) {
  using stats::MissCause;
  if (entry == nullptr) {
    switch (client.backend.store.departure(key)) {
      case cache::Store::Departure::for_room: return {MissCause::dropped};
      case cache::Store::Departure::flushed: return {MissCause::flushed};
      case cache::Store::Departure::mismatched: return {MissCause::evicted, invalidation::Writer::verify};
      case cache::Store::Departure::unknown: return {MissCause::first_seen};
    }
    return {};
  }
  const invalidation::Versions& versions = client.backend.versions;
  const cache::SnapshotTime filled = entry->snapshot_time();
  // It would have missed whatever was written.
  if (client.worker.now - filled.time >= max_age(client, *planned.rule)) return {MissCause::expired};
  if (planned.rule->invalidate) {
    const invalidation::Writer writer = evictor_of(*entry, versions);
    if (writer != invalidation::Writer::unknown) return {MissCause::evicted, writer};
  }
  const bool is_flushed = !versions.unchanged_since(entry->dependencies().definitions, filled.stamp) ||
                          !versions.unchanged_since(planned.flushes, filled.stamp) ||
                          !versions.unchanged_since(invalidation::all_rows, filled.stamp);
  return {is_flushed ? MissCause::flushed : MissCause::evicted};
}

}  // namespace cistern::policy
