// Advice on rules that do nothing.
#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>

#include "stats/advisers.hpp"

namespace cistern::stats {

std::string update_rule(const std::string& name, const std::string& assignment) {
  return "UPDATE rules SET " + assignment + " WHERE name = '" + boost::replace_all_copy(name, "'", "''") + "'";
}

std::vector<Advice> advise_on_unused_rules(const Evidence& evidence) {
  constexpr std::uint64_t least_reads_to_judge = 100;
  constexpr double useless_rate = 5;
  std::vector<Advice> found;
  for (const rules::Rule& rule : evidence.rules.rules()) {
    const auto counts = evidence.report.rules.find(rule.name);
    if (!rule.enabled || !rule.cache || counts == evidence.report.rules.end()) continue;
    const std::uint64_t reads = counts->second.all().calls;
    const std::uint64_t hits = counts->second.served().calls + counts->second.verified;
    if (reads < least_reads_to_judge || per_cent(hits, reads) >= useless_rate) continue;
    found.push_back({.kind = "unused_rule",
                     .detail = fmt::format("Rule {} gave {} hits in {} reads", rules::quote(rule.name), hits, reads),
                     .cure = "Stop caching its reads, which only take memory.",
                     .statement = update_rule(rule.name, "cache = false"),
                     .hit_rate = per_cent(hits, reads)});
  }
  return found;
}

std::vector<Advice> advise_on_unmatched_rules(const Evidence& evidence) {
  const bool has_reads = std::ranges::any_of(
      evidence.report.digests, [](const auto& pair) { return pair.second.plan_bypass == analysis::Reason::none; });
  std::vector<Advice> found;
  for (const rules::Rule& rule : evidence.rules.rules()) {
    if (!rule.enabled || found.size() == most_of_a_kind) continue;
    const std::string label = "Rule " + rules::quote(rule.name);
    const auto missing = std::ranges::find_if(rule.tables, evidence.is_missing);
    if (missing != rule.tables.end()) {
      found.push_back({.kind = "unknown_table",
                       .detail = label + " names " + rules::quote(*missing) + ", and no table or view has that name",
                       .cure = "Correct the name in the rule's `tables`."});
    } else if (has_reads && rule.apply && !evidence.report.rules.contains(rule.name)) {
      // One without `apply` may match and leave the decision to a later one.
      found.push_back({.kind = "unmatched_rule",
                       .detail = label + " has matched no read",
                       .cure = "Check its matchers with EXPLAIN CACHE, and that no earlier rule takes its reads."});
    }
  }
  return found;
}

}  // namespace cistern::stats
