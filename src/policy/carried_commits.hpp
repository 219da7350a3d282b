// The commits that Cistern has carried and marked, so that a change feed can leave them alone. Thread-safe.
#pragma once

#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "invalidation/tags.hpp"
#include "policy/fleet.hpp"

namespace cistern::policy {

// What both a session and the server's log know a commit by.
enum class CommitKey : std::uint8_t {
  transaction,  // The low half of PostgreSQL's id.
  connection,   // MySQL logs who wrote. MariaDB does so only with a statement.
  gtid,         // MariaDB's, as `domain-server-sequence`, hashed.
};

class CarriedCommits {
 public:
  static constexpr std::size_t generation_size = 16'384;

  // Does nothing for a notice without an id. The tags of earlier commits with the same id are kept.
  void add(const Notice& notice);
  void clear();

  // Its tags, sorted, but for those of values. Nothing for an outside commit, or one that has been forgotten.
  [[nodiscard]] std::optional<std::vector<invalidation::Tag>> find(std::uint64_t id) const;

 private:
  using Generation = boost::unordered_flat_map<std::uint64_t, std::vector<invalidation::Tag>>;

  mutable std::mutex mutex_;
  std::array<Generation, 2> generations_;  // The newer first.
};

}  // namespace cistern::policy
