#include "fleet/leases.hpp"

#include <algorithm>
#include <utility>

namespace cistern::fleet {

void Leases::begin_use(Tags tags) {
  for (const invalidation::Tag tag : tags) {
    const auto [lease, is_new] = leases_.try_emplace(tag);
    ++lease->second.uses;
    has_changed_ |= is_new;
  }
}

void Leases::end_use(Tags tags, cache::Instant now) {
  for (const invalidation::Tag tag : tags) {
    Lease& lease = leases_.at(tag);
    --lease.uses;
    lease.last_use = now;
  }
}

bool Leases::are_granted(Tags tags) const {
  return std::ranges::all_of(tags, [this](invalidation::Tag tag) {
    const auto found = leases_.find(tag);
    return found != leases_.end() && found->second.stage == Stage::granted;
  });
}

std::optional<std::vector<invalidation::Tag>> Leases::take_change(cache::Instant now) {
  const auto has_lapsed = [&](const auto& each) {
    return each.second.uses == 0 && now - each.second.last_use >= linger;
  };
  has_changed_ |= std::erase_if(leases_, has_lapsed) > 0;
  if (!std::exchange(has_changed_, false)) return std::nullopt;
  std::vector<invalidation::Tag> tags;
  for (auto& [tag, lease] : leases_) {
    lease.stage = std::max(lease.stage, Stage::sent);
    tags.push_back(tag);
  }
  if (tags.size() > max_tags) tags = {invalidation::all_rows, invalidation::all_definitions};
  return tags;
}

void Leases::confirm() {
  for (auto& [tag, lease] : leases_) {
    if (lease.stage == Stage::sent) lease.stage = Stage::granted;
  }
}

void Leases::forget() {
  for (auto& [tag, lease] : leases_) lease.stage = Stage::wanted;
  has_changed_ = true;
}

}  // namespace cistern::fleet
