#pragma once

#include <optional>

#include "policy/client_state.hpp"
#include "policy/lookup_result.hpp"

namespace cistern::policy {

// Nothing if this instance has heard of all the writes that the read must see. Otherwise the read waits for that
// briefly, or goes to the database.
std::optional<LookupResult> check_proofs(ClientState& client, const Offer& offer);
// For an entry that is to be given to a transaction with a snapshot, once the server has taken that.
std::optional<LookupResult> check_fleet_behind(ClientState& client, const cache::Entry& entry);

}  // namespace cistern::policy
