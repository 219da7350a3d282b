#pragma once

#include "catalog/source.hpp"
#include "protocol/hash.hpp"

namespace cistern::catalog {

// As if a monitor had just checked the database, for good. `identity` is what the server's probe gives.
inline void prove_for_good(const Published& published, std::string_view identity) {
  Freshness& freshness = published.freshness();
  freshness.catalog_until = freshness.server_until = Freshness::Instant::max();
  freshness.server_identity = protocol::hash(identity);
  freshness.others = OtherInstances::in_fleet;
}

}  // namespace cistern::catalog
