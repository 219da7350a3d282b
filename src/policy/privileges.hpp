#pragma once

#include <cstdint>

#include "catalog/schema.hpp"
#include "policy/server_connection.hpp"

namespace cistern::policy {

// MySQL reads an account's privileges at login, and some again when the database or the role changes. So two
// connections of one user share entries only if no grant changed while they did that.
class Privileges {
 public:
  // `salt` is this session's alone.
  Privileges(invalidation::Stamp login_began, invalidation::Stamp now, std::uint64_t salt)
      : login_began_(login_began), last_read_(now), salt_(salt) {}

  // Call `update` afterwards.
  void read_again(invalidation::Stamp now) { last_read_ = now; }
  void update(const catalog::Schema& schema, const ServerConnection& server);

  // For a cache key.
  [[nodiscard]] std::uint64_t key(const ServerConnection& server) const {
    return server.has_old_privileges() ? salt_ : hash_;
  }
  [[nodiscard]] invalidation::Stamp login_began() const { return login_began_; }

 private:
  invalidation::Stamp login_began_;
  invalidation::Stamp last_read_;
  std::uint64_t salt_;
  std::uint64_t hash_ = 0;
};

}  // namespace cistern::policy
