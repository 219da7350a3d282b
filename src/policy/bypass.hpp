// Why a read cannot use the cache, and whether reading the session's state back could change that.
#pragma once

#include "policy/client_state.hpp"

namespace cistern::policy {

// Whether some rule could cache the statement.
inline bool is_cacheable(const sql::Plan& plan) {
  return plan.bypass == sql::Reason::none || plan.bypass == sql::Reason::volatile_value;
}

// What is known without the session's state.
sql::Reason bypass_under(const ClientState& client, const Offer& offer, const rules::Rule& rule);
// The rest, once any probe has been answered.
sql::Reason bypass_by_state(const ClientState& client, const Statement& statement);

// Whether the server reads a prepared statement now as it did when it prepared it.
bool keeps_meaning(const ClientState& client, const Statement& statement);

// Whether to read the state back first. `may_cache`: the statement's result could be served or stored.
bool needs_probe(ClientState& client, const Statement& statement, bool may_cache);

}  // namespace cistern::policy
