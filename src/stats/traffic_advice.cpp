// Advice on what an application sends: loops, scans, and reads that have no rule.
#include <fmt/format.h>

#include <algorithm>

#include "rules/quantity.hpp"
#include "stats/advisers.hpp"

namespace cistern::stats {

std::vector<Advice> advise_on_loops(const Digests& digests, DigestSet& covered) {
  constexpr std::uint64_t least_repeats = 20;
  std::vector<Advice> found;
  for (const auto& [digest, parent] : digests) {
    for (const Loop& loop : parent.loops) {
      const auto child = digests.find(loop.child);
      if (child == digests.end() || loop.repeats < least_repeats || 2 * loop.loops < parent.long_results) continue;
      covered.insert({digest, loop.child});
      // Runs that hit cost the database nothing.
      const DigestCounts& counts = child->second;
      found.push_back({"n_plus_one", loop.child, counts.text,
                       fmt::format("It runs about {} times after each {}", loop.repeats / loop.loops, parent.text),
                       "Fetch them together, with a join or IN (...).",
                       loop.repeats * counts.relayed().microseconds / counts.all().calls});
    }
  }
  return found;
}

std::vector<Advice> advise_on_indexes(const Evidence& evidence, const Digests& digests, DigestSet& covered) {
  constexpr std::uint64_t slow_microseconds = 1000;
  constexpr std::uint64_t large_table = 10'000;
  std::vector<std::pair<const DigestKey*, const DigestCounts*>> slow;
  for (const auto& [key, counts] : evidence.report.digests) {
    // The fastest run shows the work, and the others may have waited for a lock.
    const bool is_slow = counts.relayed().calls > 0 && counts.fastest >= slow_microseconds;
    if (key != DigestKey() && is_slow && !counts.unindexed_filters.empty()) slow.emplace_back(&key, &counts);
  }
  std::ranges::sort(slow, std::greater(), [](const auto& pair) { return pair.second->relayed().microseconds; });
  slow.resize(std::min(slow.size(), 3 * most_of_a_kind));

  std::vector<Advice> found;
  DigestSet advised;
  for (const auto& [key, counts] : slow) {
    for (const analysis::Filter& filter : counts->unindexed_filters) {
      const std::uint64_t rows = evidence.count_rows(*key, filter.table);
      const bool selective = counts->relayed().rows / counts->relayed().calls <= rows / 10;
      if (rows < large_table || !selective || !advised.insert(key->digest).second) continue;
      covered.insert(key->digest);
      found.push_back({"missing_index", key->digest, counts->text,
                       fmt::format("It takes {:.1f} ms, and filters about {} rows of {}.{} on {}, which has no index",
                                   static_cast<double>(mean_time(*counts)) / 1000, rows, filter.table.schema,
                                   filter.table.name, filter.column),
                       "Create the index, on the database.", digests.at(key->digest).relayed().microseconds,
                       filter.create_index, Advice::Target::database});
    }
  }
  return found;
}

std::vector<Advice> advise_on_caching(const rules::RuleSet& rules, const Digests& digests, const DigestSet& covered) {
  constexpr std::uint64_t least_gained_hits = 50;
  constexpr double least_useful_rate = 30;
  std::vector<Advice> found;
  std::uint64_t best = 0;
  for (const auto& [digest, counts] : digests) {
    if (counts.would_hit < least_gained_hits || !counts.rule.empty() || covered.contains(digest)) continue;
    const auto is_for_it = [wanted = digest](const rules::Rule& rule) { return rule.enabled && rule.digest == wanted; };
    const double rate = per_cent(counts.would_hit, counts.all().calls);
    if (rate < least_useful_rate || std::ranges::any_of(rules.rules(), is_for_it)) continue;
    found.push_back({.kind = "cache",
                     .digest = digest,
                     .digest_text = counts.text,
                     .detail = fmt::format("{} of its {} reads would have been hits, under the writes seen",
                                           counts.would_hit, counts.all().calls),
                     .cure = "Cache it.",
                     .microseconds = counts.would_hit * mean_time(counts),
                     .statement = "CACHE DIGEST '" + rules::format_digest(digest) + "'",
                     .hit_rate = rate});
    best = std::max(best, found.back().microseconds);
  }
  std::erase_if(found, [&](const Advice& advice) { return advice.microseconds < best / 10; });
  return found;
}

}  // namespace cistern::stats
