// Each gives one kind of advice.
#pragma once

#include <algorithm>
#include <iterator>
#include <list>
#include <set>
#include <span>

#include "stats/advice.hpp"

namespace cistern::stats {

inline constexpr std::size_t most_of_a_kind = 10;

using Digests = std::map<std::uint64_t, DigestCounts>;  // Over all users and databases, as a digest's rule would be.
using DigestSet = std::set<std::uint64_t>;

inline double per_cent(std::uint64_t part, std::uint64_t whole) {
  return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}
inline std::uint64_t mean_time(const DigestCounts& counts) {
  return counts.relayed().microseconds / std::max<std::uint64_t>(1, counts.relayed().calls);
}
// Clang warns of a deprecated call inside libstdc++ 12's std::stable_sort. A list's sort is stable too.
template <typename Order>
void sort_stably(std::span<Advice> advice, Order goes_before) {
  std::list<Advice> sorted(std::make_move_iterator(advice.begin()), std::make_move_iterator(advice.end()));
  sorted.sort(goes_before);
  std::ranges::move(sorted, advice.begin());
}
std::string update_rule(const std::string& name, const std::string& assignment);

// The first two add to `covered` the digests that should be fixed, and not cached.
std::vector<Advice> advise_on_loops(const Digests& digests, DigestSet& covered);
std::vector<Advice> advise_on_indexes(const Evidence& evidence, const Digests& digests, DigestSet& covered);
std::vector<Advice> advise_on_caching(const rules::RuleSet& rules, const Digests& digests, const DigestSet& covered);

std::vector<Advice> advise_on_evictions(const Digests& digests);
std::vector<Advice> advise_on_expiry(const rules::RuleSet& rules, const Digests& digests);
std::vector<Advice> advise_on_memory(const Digests& digests);
std::vector<Advice> advise_on_bypasses(const Digests& digests);
std::vector<Advice> advise_on_own_statements(const Totals& totals);
std::vector<Advice> advise_on_mismatches(const std::vector<Mismatch>& mismatches);

std::vector<Advice> advise_on_unused_rules(const Evidence& evidence);
std::vector<Advice> advise_on_unmatched_rules(const Evidence& evidence);

}  // namespace cistern::stats
