#pragma once

#include <optional>

#include "policy/client_state.hpp"
#include "policy/lookup_result.hpp"

namespace cistern::policy {

// Nothing if this instance has heard of all the writes that the read must see. Otherwise the read waits for that
// briefly, or goes to the database.
std::optional<LookupResult> check_proofs(ClientState& client, const Offer& offer);

}  // namespace cistern::policy
