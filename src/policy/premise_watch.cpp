#include "policy/premise_watch.hpp"

#include <algorithm>

namespace cistern::policy {

PremiseWatch::Ticket PremiseWatch::watch(const invalidation::WriteSet& writes) {
  const std::scoped_lock lock(mutex_);
  const auto place = watched_.insert(watched_.end(), {writes.premises, writes.tables});
  ++count_;
  return {&*place, [this, place](void* /*watched*/) {
            const std::scoped_lock ending(mutex_);
            watched_.erase(place);
            --count_;
          }};
}

void PremiseWatch::releasing(std::span<const invalidation::Tag> tags, const Ticket& own,
                             invalidation::Versions& versions) {
  if (count_ == 0) return;
  const auto is_released = [&](invalidation::Tag tag) { return std::ranges::binary_search(tags, tag); };
  const std::scoped_lock lock(mutex_);
  for (Watched& each : watched_) {
    if (&each != own.get() && std::ranges::any_of(each.premises, is_released))
      each.hold.add(versions, each.tables.sequence());
  }
}

}  // namespace cistern::policy
