#include "stats/counts.hpp"

#include <algorithm>
#include <functional>
#include <tuple>

namespace cistern::stats {

Counts& Counts::operator+=(const Counts& other) {
  std::ranges::transform(by_outcome, other.by_outcome, by_outcome.begin(), std::plus());
  verified += other.verified;
  return *this;
}

Totals& Totals::operator+=(const Totals& other) {
  Counts::operator+=(other);
  std::ranges::transform(by_reason, other.by_reason, by_reason.begin(), std::plus());
  local_answers += other.local_answers;
  added = {added.own + other.added.own, added.sent_later + other.added.sent_later};
  return *this;
}

Histogram& Histogram::operator+=(const Histogram& other) {
  std::ranges::transform(counts, other.counts, counts.begin(), std::plus());
  sum += other.sum;
  return *this;
}

Loop* DigestCounts::loop_with(std::uint64_t child) {
  constexpr std::size_t max_loops = 8;
  if (const auto found = std::ranges::find(loops, child, &Loop::child); found != loops.end()) return &*found;
  return loops.size() < max_loops ? &loops.emplace_back(Loop{child}) : nullptr;
}

DigestCounts& DigestCounts::operator+=(const DigestCounts& other) {
  if (other.all().calls == 0) return *this;
  if (all().calls == 0) return *this = other;
  Totals::operator+=(other);
  if (other.last_seen > last_seen) {
    std::tie(rule, last_bypass, last_bypassed) = std::tie(other.rule, other.last_bypass, other.last_bypassed);
    std::tie(plan_bypass, obstacle, evictions, tables, has_row_keys) =
        std::tie(other.plan_bypass, other.obstacle, other.evictions, other.tables, other.has_row_keys);
  }
  misses += other.misses;
  last_seen = std::max(last_seen, other.last_seen);
  first_seen = std::min(first_seen, other.first_seen);
  affected += other.affected;
  full_evictions += other.full_evictions;
  fastest = std::min(fastest, other.fastest);
  slowest = std::max(slowest, other.slowest);
  would_hit += other.would_hit;
  long_results += other.long_results;
  for (const Loop& theirs : other.loops) {
    Loop* const ours = loop_with(theirs.child);
    if (ours != nullptr) *ours = {ours->child, ours->loops + theirs.loops, ours->repeats + theirs.repeats};
  }
  return *this;
}

Report& Report::operator+=(const Report& other) {
  totals += other.totals;
  for (const auto& [key, counts] : other.digests) digests[key] += counts;
  for (const auto& [name, counts] : other.rules) rules[name] += counts;
  for (const auto& [key, count] : other.invalidations) invalidations[key] += count;
  return *this;
}

}  // namespace cistern::stats
