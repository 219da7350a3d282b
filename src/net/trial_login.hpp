#pragma once

#include <optional>

#include "config/settings.hpp"
#include "pool/account_state.hpp"

namespace cistern::net {

// Logs in to a backend's primary as the pool would, and leaves. For `cistern check`: it blocks, for some seconds at
// most.
std::optional<policy::Refusal> try_login(const config::Backend& backend, const policy::Account& account,
                                         const pool::Secret& secret);

}  // namespace cistern::net
