#include "policy/carried_commits.hpp"

#include <algorithm>
#include <utility>

namespace cistern::policy {

void CarriedCommits::add(const Notice& notice) {
  constexpr std::size_t max_tags = 256;
  if (notice.commit_id == 0) return;
  const std::scoped_lock lock(mutex_);
  auto& [newer, older] = generations_;
  if (newer.size() >= generation_size) older = std::exchange(newer, {});
  std::vector<invalidation::Tag>& tags = newer[notice.commit_id];
  if (const auto earlier = older.find(notice.commit_id); tags.empty() && earlier != older.end()) tags = earlier->second;
  const auto note = [&](invalidation::Tag tag) {
    const auto place = std::ranges::lower_bound(tags, tag);
    if (!invalidation::is_finer_than_table(tag) && (place == tags.end() || *place != tag)) tags.insert(place, tag);
  };
  std::ranges::for_each(notice.tags, note);
  std::ranges::for_each(notice.redefines, note);
  // They serve only to check the analysis, and a commit this wide goes unchecked.
  if (tags.size() > max_tags) tags = {invalidation::all_rows};
}

void CarriedCommits::clear() {
  const std::scoped_lock lock(mutex_);
  generations_ = {};
}

std::optional<std::vector<invalidation::Tag>> CarriedCommits::find(std::uint64_t id) const {
  const std::scoped_lock lock(mutex_);
  for (const Generation& generation : generations_) {
    if (const auto found = generation.find(id); found != generation.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace cistern::policy
