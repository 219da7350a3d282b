// A rule's `verify`: which hits go to the database instead, and what their answers are compared with.
#pragma once

#include "policy/client_state.hpp"
#include "policy/lookup_result.hpp"

namespace cistern::policy {

// For a rule with `verify`. Once true, it stays so for this statement.
bool is_to_be_verified(ClientState& client, const rules::Rule& rule, stats::Outcome outcome);

// The worker's `read_tags` must be this read's.
Comparison compare(ClientState& client, const Offer& offer, cache::EntryPtr entry, std::optional<stats::Miss> miss);

// Collects the answer to a read that `entry` would have answered.
std::unique_ptr<Fill> start_verification(ClientState& client, const Offer& offer, cache::EntryPtr entry);

}  // namespace cistern::policy
