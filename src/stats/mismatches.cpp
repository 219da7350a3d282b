#include "stats/mismatches.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace cistern::stats {

void Mismatches::add(Mismatch mismatch) {
  const std::scoped_lock lock(mutex_);
  ++totals_.at(static_cast<std::size_t>(mismatch.found_by));
  const auto [place, is_new] = listed_.try_emplace({mismatch.key, mismatch.found_by, mismatch.difference});
  if (is_new && mismatch.found_by == FoundBy::verify) {
    spdlog::warn("{}: verify found a cached answer that differs from the database's: digest {:016x}, tables {:?}",
                 mismatch.key.backend, mismatch.key.digest, mismatch.tables);
  }
  mismatch.calls += is_new ? 0 : place->second.calls;
  place->second = std::move(mismatch);
  if (listed_.size() > max_listed)
    listed_.erase(std::ranges::min_element(listed_, {}, [](const auto& pair) { return pair.second.last_seen; }));
}

std::vector<Mismatch> Mismatches::list() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Mismatch> all;
  all.reserve(listed_.size());
  for (const auto& [key, mismatch] : listed_) all.push_back(mismatch);
  return all;
}

std::uint64_t Mismatches::total(FoundBy found_by) const {
  const std::scoped_lock lock(mutex_);
  return totals_.at(static_cast<std::size_t>(found_by));
}

void Mismatches::reset() {
  const std::scoped_lock lock(mutex_);
  listed_.clear();
}

}  // namespace cistern::stats
