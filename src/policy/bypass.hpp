// Why a read cannot use the cache, and whether reading the session's state back could change that.
#pragma once

#include "policy/client_state.hpp"

namespace cistern::policy {

// Whether some rule could cache the statement.
inline bool is_cacheable(const analysis::Plan& plan) {
  return plan.bypass == analysis::Reason::none || plan.bypass == analysis::Reason::volatile_value;
}

// What is known without the session's state.
analysis::Reason bypass_under(const ClientState& client, const Offer& offer, const rules::Rule& rule);
// The rest, once any probe has been answered.
analysis::Reason bypass_by_state(ClientState& client, const Statement& statement);

// Whether the server reads a prepared statement now as it did when it prepared it.
bool keeps_meaning(const ClientState& client, const Statement& statement);

// Whether to have PostgreSQL discard the plans inside routines first, so that the read can use the cache.
bool needs_new_plans(const ClientState& client, const Statement& statement);
// Whether to read the state back first. `may_cache`: the statement's result could be served or stored.
bool needs_probe(ClientState& client, const Statement& statement, bool may_cache);

}  // namespace cistern::policy
