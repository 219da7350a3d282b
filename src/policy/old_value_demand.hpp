#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <mutex>
#include <span>

#include "cache/entry.hpp"

namespace cistern::policy {

// Estimates how many pinned entries a tag would evict, which says whether a write gains by asking for its row's old
// values. Safe on any thread.
class OldValueDemand {
 public:
  // `tags` are an entry's, sorted.
  void stored(std::span<const invalidation::Tag> tags, const invalidation::Versions& versions, cache::Instant now);
  [[nodiscard]] bool pays_to_spare(std::span<const invalidation::Tag> tags, const invalidation::Versions& versions,
                                   cache::Instant now) const;

 private:
  struct Dependents {
    invalidation::Stamp since{};  // The tag's last write.
    std::uint64_t count = 0;
    cache::Instant newest;
  };

  mutable std::mutex mutex_;
  boost::unordered_flat_map<invalidation::Tag, Dependents> dependents_;
};

}  // namespace cistern::policy
