// Turns what a loader read into what sessions see, invalidating what the difference affects. Used by one thread.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "catalog/loader.hpp"
#include "catalog/source.hpp"
#include "invalidation/versions.hpp"

namespace cistern::monitor {

class Publisher {
 public:
  static constexpr std::size_t max_eras = 16;

  Publisher(invalidation::Versions& versions, catalog::Published& published)
      : versions_(versions), published_(published) {}

  // Call before each load or poll.
  void begin();
  // Returns whether there was anything new.
  bool publish(catalog::Loaded loaded, const invalidation::SchemaChange& announced);
  // What has been published may be relied on until then.
  void confirm(catalog::Freshness::Instant until);
  // Leaves the database without a schema, and nothing cached from it valid.
  void withdraw();

 private:
  std::uint64_t tick();
  bool advance_eras(std::optional<std::uint64_t> privileges);

  invalidation::Versions& versions_;
  catalog::Published& published_;
  std::optional<std::uint64_t> server_run_;
  std::optional<std::uint64_t> privileges_;
  std::vector<catalog::PrivilegeEra> eras_;
  std::uint64_t load_began_ = 0;
  std::uint64_t privileges_last_seen_ = 0;
};

}  // namespace cistern::monitor
