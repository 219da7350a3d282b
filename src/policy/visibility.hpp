// Whether an entry holds what an open transaction would read.
#pragma once

#include "policy/client_state.hpp"

namespace cistern::policy {

Transaction::Read read_of(const ClientState& client, const Offer& offer, const rules::Rule& rule);

// Whether the transaction's own writes, which no entry shows, are apart from all that the entry depends on.
bool is_apart_from_own_writes(const ClientState& client, const cache::Entry& entry);

// It holds only once the server has taken the snapshot.
bool is_in_snapshot(const ClientState& client, const Offer& offer, const cache::Entry& entry);

}  // namespace cistern::policy
