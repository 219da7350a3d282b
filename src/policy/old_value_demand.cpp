#include "policy/old_value_demand.hpp"

#include <algorithm>

namespace cistern::policy {

void OldValueDemand::stored(std::span<const invalidation::Tag> tags, const invalidation::Versions& versions,
                            cache::Instant now) {
  constexpr std::size_t most_tags = 16'384;
  if (tags.empty() || !invalidation::is_value_tag(tags.back())) return;
  const std::scoped_lock lock(mutex_);
  if (dependents_.size() >= most_tags) dependents_.clear();
  for (const invalidation::Tag tag : tags) {
    if (invalidation::is_value_tag(tag)) break;
    Dependents& each = dependents_[tag];
    const invalidation::Stamp last_write = versions.last_write(tag);
    each = {last_write, each.since == last_write ? each.count + 1 : 1, now};
  }
}

bool OldValueDemand::pays_to_spare(std::span<const invalidation::Tag> tags, const invalidation::Versions& versions,
                                   cache::Instant now) const {
  // The query costs about what one refill does, and one of the entries is likely to be evicted in any case.
  constexpr std::uint64_t fewest_entries = 4;
  // Entries that are in use expire and are stored again.
  constexpr std::chrono::minutes longest_silence{10};
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(tags, [&](invalidation::Tag tag) {
    const auto found = dependents_.find(tag);
    return found != dependents_.end() && found->second.since == versions.last_write(tag) &&
           found->second.count >= fewest_entries && now - found->second.newest < longest_silence;
  });
}

}  // namespace cistern::policy
