#include "stats/advice.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "rules/quantity.hpp"

namespace cistern::stats {
namespace {

constexpr std::size_t most_of_a_kind = 10;
constexpr std::uint64_t least_repeats = 20;
constexpr std::uint64_t least_gained_hits = 50;
constexpr double least_useful_rate = 30;
constexpr std::uint64_t least_reads_to_judge = 100;
constexpr double useless_rate = 5;
constexpr std::uint64_t slow_microseconds = 1000;
constexpr std::uint64_t large_table = 10'000;

double per_cent(std::uint64_t part, std::uint64_t whole) {
  return 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

std::uint64_t mean_time(const DigestCounts& counts) {
  return counts.relayed().microseconds / std::max<std::uint64_t>(1, counts.relayed().calls);
}

class Adviser {
 public:
  Adviser(const Report& report, const rules::RuleSet& rules) : report_(report), rules_(rules) {
    for (const auto& [key, counts] : report.digests) {
      if (key != DigestKey()) digests_[key.digest] += counts;
    }
  }

  std::vector<Advice> finish(const CountRows& count_rows) && {
    keep_best(loops());
    keep_best(missing_indexes(count_rows));
    keep_best(worth_caching());
    keep_best(unused_rules());
    std::ranges::stable_sort(advice_, std::greater(), &Advice::microseconds);
    return std::move(advice_);
  }

 private:
  void keep_best(std::vector<Advice> found) {
    std::ranges::stable_sort(found, std::greater(), &Advice::microseconds);
    found.resize(std::min(found.size(), most_of_a_kind));
    std::ranges::move(found, std::back_inserter(advice_));
  }

  std::vector<Advice> loops() {
    std::vector<Advice> found;
    for (const auto& [digest, parent] : digests_) {
      for (const Loop& loop : parent.loops) {
        const auto child = digests_.find(loop.child);
        if (child == digests_.end() || loop.repeats < least_repeats || 2 * loop.loops < parent.long_results) continue;
        covered_.insert({digest, loop.child});
        found.push_back(
            {"n_plus_one",
             loop.child,
             child->second.text,
             fmt::format("It runs about {} times after each {}; fetch them together with a join or IN (...)",
                         loop.repeats / loop.loops, parent.text),
             {},
             loop.repeats * mean_time(child->second)});
      }
    }
    return found;
  }

  std::vector<Advice> missing_indexes(const CountRows& count_rows) {
    std::vector<std::pair<const DigestKey*, const DigestCounts*>> slow;
    for (const auto& [key, counts] : report_.digests) {
      // The fastest run shows the work, and the others may have waited for a lock.
      const bool is_slow = counts.relayed().calls > 0 && counts.fastest >= slow_microseconds;
      if (key != DigestKey() && is_slow && !counts.unindexed_filters.empty()) slow.emplace_back(&key, &counts);
    }
    std::ranges::sort(slow, std::greater(), [](const auto& pair) { return pair.second->relayed().microseconds; });
    slow.resize(std::min(slow.size(), 3 * most_of_a_kind));

    std::vector<Advice> found;
    std::set<std::uint64_t> advised;
    for (const auto& [key, counts] : slow) {
      for (const analysis::Filter& filter : counts->unindexed_filters) {
        const std::uint64_t rows = count_rows(*key, filter.table);
        const bool selective = counts->relayed().rows / counts->relayed().calls <= rows / 10;
        if (rows < large_table || !selective || !advised.insert(key->digest).second) continue;
        covered_.insert(key->digest);
        found.push_back({"missing_index",
                         key->digest,
                         counts->text,
                         fmt::format("It takes {:.1f} ms, and filters about {} rows of {}.{} on {}, which has no index",
                                     static_cast<double>(mean_time(*counts)) / 1000, rows, filter.table.schema,
                                     filter.table.name, filter.column),
                         {},
                         digests_.at(key->digest).relayed().microseconds,
                         filter.create_index});
      }
    }
    return found;
  }

  [[nodiscard]] std::vector<Advice> worth_caching() const {
    std::vector<Advice> found;
    std::uint64_t best = 0;
    for (const auto& [digest, counts] : digests_) {
      const bool has_rule =
          !counts.rule.empty() || std::ranges::any_of(rules_.rules(), [wanted = digest](const rules::Rule& rule) {
            return rule.enabled && rule.digest == wanted;
          });
      if (counts.would_hit < least_gained_hits || has_rule || covered_.contains(digest)) continue;
      const double rate = per_cent(counts.would_hit, counts.all().calls);
      if (rate < least_useful_rate) continue;
      found.push_back({"cache", digest, counts.text,
                       fmt::format("{} of its {} reads would have been hits, under the writes seen", counts.would_hit,
                                   counts.all().calls),
                       rate, counts.would_hit * mean_time(counts),
                       "CACHE DIGEST '" + rules::format_digest(digest) + "'"});
      best = std::max(best, found.back().microseconds);
    }
    std::erase_if(found, [&](const Advice& advice) { return advice.microseconds < best / 10; });
    return found;
  }

  [[nodiscard]] std::vector<Advice> unused_rules() const {
    std::vector<Advice> found;
    for (const rules::Rule& rule : rules_.rules()) {
      const auto counts = report_.rules.find(rule.name);
      if (!rule.enabled || !rule.cache || counts == report_.rules.end()) continue;
      const std::uint64_t reads = counts->second.all().calls;
      const std::uint64_t hits = counts->second.served().calls;
      if (reads < least_reads_to_judge || per_cent(hits, reads) >= useless_rate) continue;
      found.push_back({.kind = "unused_rule",
                       .detail = fmt::format("Rule {} gave {} hits in {} reads", rules::quote(rule.name), hits, reads),
                       .hit_rate = per_cent(hits, reads),
                       .statement = "UPDATE rules SET cache = false WHERE name = '" +
                                    boost::replace_all_copy(rule.name, "'", "''") + "'"});
    }
    return found;
  }

  const Report& report_;
  const rules::RuleSet& rules_;
  std::map<std::uint64_t, DigestCounts> digests_;  // Over all users and databases, as a rule for a digest would be.
  std::set<std::uint64_t> covered_;
  std::vector<Advice> advice_;
};

}  // namespace

std::vector<Advice> advise(const Report& report, const rules::RuleSet& rules, const CountRows& count_rows) {
  return Adviser(report, rules).finish(count_rows);
}

}  // namespace cistern::stats
