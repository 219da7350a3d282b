#include "stats/advice.hpp"

#include <algorithm>

#include "stats/advisers.hpp"

namespace cistern::stats {
namespace {

bool loses_more(const Advice& one, const Advice& other) { return one.microseconds > other.microseconds; }

void keep_best(std::vector<Advice> found, std::vector<Advice>& all) {
  sort_stably(found, loses_more);
  found.resize(std::min(found.size(), most_of_a_kind));
  std::ranges::move(found, std::back_inserter(all));
}

}  // namespace

std::vector<Advice> advise(const Evidence& evidence) {
  Digests digests;
  for (const auto& [key, counts] : evidence.report.digests) {
    if (key != DigestKey()) digests[key.digest] += counts;
  }
  std::vector<Advice> all;
  keep_best(advise_on_mismatches(evidence.mismatches), all);
  const std::size_t urgent = all.size();

  DigestSet covered;
  keep_best(advise_on_loops(digests, covered), all);
  keep_best(advise_on_indexes(evidence, digests, covered), all);
  keep_best(advise_on_caching(evidence.rules, digests, covered), all);
  keep_best(advise_on_evictions(digests), all);
  keep_best(advise_on_expiry(evidence.rules, digests), all);
  keep_best(advise_on_memory(digests), all);
  keep_best(advise_on_bypasses(digests), all);
  keep_best(advise_on_own_statements(evidence.report.totals), all);
  keep_best(advise_on_unused_rules(evidence), all);
  keep_best(advise_on_unmatched_rules(evidence), all);
  sort_stably(std::span(all).subspan(urgent), loses_more);
  return all;
}

}  // namespace cistern::stats
