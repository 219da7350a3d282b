#pragma once

#include "policy/client_state.hpp"

namespace cistern::policy {

// `entry` is the one that the key has and that cannot be served, or null.
stats::Miss explain_miss(const ClientState& client, const Planned& planned, const cache::Key& key,
                         const cache::Entry* entry);

}  // namespace cistern::policy
