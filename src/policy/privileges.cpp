#include "policy/privileges.hpp"

#include <algorithm>

namespace cistern::policy {

void Privileges::update(const catalog::Schema& schema, const ServerConnection& server) {
  const std::vector<catalog::PrivilegeEra>& eras = schema.privilege_eras;
  if (server.follows_new_defaults() && !eras.empty() && eras.back().until == UINT64_MAX) {
    hash_ = eras.back().privileges;
    return;
  }
  const auto era = std::ranges::find_if(eras, [this](const catalog::PrivilegeEra& candidate) {
    return invalidation::Stamp{candidate.from} <= login_began_ && last_read_ <= invalidation::Stamp{candidate.until};
  });
  hash_ = era == eras.end() ? salt_ : era->privileges;
}

}  // namespace cistern::policy
