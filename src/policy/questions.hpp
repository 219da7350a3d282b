// When it pays to send a `Question` before a statement. Each `plan_` function leaves one in the attempt if it returns
// true.
#pragma once

#include "policy/client_state.hpp"

namespace cistern::policy {

bool plan_old_values_read(ClientState& client, const Offer& offer);

// A statement counts its rows for a few fills after one of its entries was evicted in a way that a count would prevent.
void note_evicted(const ClientState& client, const Planned& planned, const cache::Entry& entry);
// The count was not the result's, as when it has a LIMIT or another filter.
void note_vain_count(const Planned& planned);
bool plan_row_count(ClientState& client, const Offer& offer);

}  // namespace cistern::policy
