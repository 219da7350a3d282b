// Which entry a read has, and whether that is still valid.
#pragma once

#include <algorithm>

#include "policy/client_state.hpp"

namespace cistern::policy {

// The key is in the worker's scratch space, and valid until the next call.
cache::Key build_key(ClientState& client, const Offer& offer);

// Whether nothing that these stand for has been written since `stamp`, as far as the rule cares.
inline bool is_unchanged(const ClientState& client, invalidation::Stamp stamp, cache::Dependencies dependencies,
                         const rules::Rule& rule) {
  const invalidation::Versions& versions = client.backend.versions;
  if (!versions.unchanged_since(dependencies.definitions, stamp)) return false;
  return !rule.invalidate || (versions.unchanged_since(invalidation::all_rows, stamp) &&
                              versions.unchanged_since(dependencies.rows, stamp));
}

// The same, and that the snapshot is within the rule's TTL.
inline bool is_current(const ClientState& client, cache::SnapshotTime snapshot, cache::Dependencies dependencies,
                       const rules::Rule& rule) {
  return client.worker.now - snapshot.time < rule.ttl && is_unchanged(client, snapshot.stamp, dependencies, rule);
}

// The greatest age at which an entry counts as fresh.
inline std::chrono::milliseconds max_age(const ClientState& client, const rules::Rule& rule) {
  return client.background != nullptr ? std::min(rule.ttl, client.background->max_age) : rule.ttl;
}

bool can_serve(const ClientState& client, const cache::Entry& entry, const Planned& planned,
               std::chrono::milliseconds max_age);
inline bool can_serve(const ClientState& client, const cache::Entry& entry, const Planned& planned) {
  return can_serve(client, entry, planned, max_age(client, *planned.rule));
}

// How long a read may wait for another's query.
std::chrono::milliseconds fill_wait(const ClientState& client);

}  // namespace cistern::policy
