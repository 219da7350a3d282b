// Advice on the reads that reached the database in spite of the cache, and on answers that differed.
#include <fmt/format.h>

#include <algorithm>

#include "rules/quantity.hpp"
#include "stats/advisers.hpp"

namespace cistern::stats {
namespace {

using analysis::Reason;
using invalidation::Writer;

bool is_noticeable(std::uint64_t calls, const DigestCounts& counts) {
  constexpr std::uint64_t least_calls = 5;
  constexpr double least_share = 1;
  return calls >= least_calls && per_cent(calls, counts.all().calls) >= least_share;
}

bool is_mostly_unchanged(const Refills& refills) { return 2 * refills.unchanged >= refills.calls; }

// The rules' own reasons have advice of their own. One from an earlier plan has been cured since.
bool still_holds(Reason reason, const DigestCounts& counts) {
  if (reason == Reason::no_rule || reason == Reason::rule_says_no) return false;
  if (reason == Reason::volatile_value) return counts.last_reason() == reason;
  return reason > Reason::catalog_unavailable || reason == counts.plan_bypass;
}

}  // namespace

std::optional<std::uint64_t> digest_of(Writer writer) {
  return writer > Writer::verify ? std::optional(static_cast<std::uint64_t>(writer)) : std::nullopt;
}

std::string_view describe(Writer writer) {
  switch (writer) {
    case Writer::change_feed: return "(a write around Cistern)";
    case Writer::fleet: return "(a write that another instance reported)";
    case Writer::verify: return "(a difference that verify found)";
    case Writer::unknown: break;
  }
  return "(other writes)";
}

std::string eviction_cure(const DigestCounts& read, const Refills& refills, const DigestCounts* write) {
  const std::string otherwise = " If the read may be up to its `ttl` old, give it a rule with `invalidate = false`.";
  if (write != nullptr && write->evictions.what == "everything")
    return "The write evicts everything. " + write->evictions.why_no_finer;
  if (!is_mostly_unchanged(refills))
    return "The write does change the result, so these refills are needed." + otherwise;
  if (!read.has_row_keys) {
    return "The read picks no rows by an indexed column, so a write to any row can evict it. Filter it by such a "
           "column, or read fewer columns." +
           otherwise;
  }
  if (write != nullptr && !write->evictions.why_no_finer.empty())
    return "Have the write name its rows by the key that the read uses. " + write->evictions.why_no_finer + otherwise;
  return "The write reaches the read's rows, and mostly leaves their values as they were. Skip it when nothing has "
         "changed, or assign fewer columns." +
         otherwise;
}

std::vector<Advice> advise_on_evictions(const Digests& digests) {
  std::vector<Advice> found;
  for (const auto& [digest, read] : digests) {
    for (const auto& [writer, refills] : read.misses.by_writer) {
      if (!is_noticeable(refills.calls, read) || writer == Writer::unknown) continue;
      const auto known = digests.find(static_cast<std::uint64_t>(writer));
      const DigestCounts* const write = known == digests.end() ? nullptr : &known->second;
      found.push_back({.kind = "evicted",
                       .digest = digest,
                       .digest_text = read.text,
                       .detail = fmt::format("{} of its {} reads were refills, {} of them unchanged, after {}",
                                             refills.calls, read.all().calls, refills.unchanged,
                                             write != nullptr ? std::string_view(write->text) : describe(writer)),
                       .cure = eviction_cure(read, refills, write),
                       .microseconds = refills.microseconds,
                       .write_digest = digest_of(writer)});
    }
  }
  return found;
}

std::vector<Advice> advise_on_expiry(const rules::RuleSet& rules, const Digests& digests) {
  constexpr std::chrono::milliseconds longest_advised = std::chrono::hours(1);
  std::vector<Advice> found;
  for (const auto& [digest, counts] : digests) {
    const Refills& refills = counts.misses[MissCause::expired];
    const rules::Rule* const rule = rules.find(counts.rule);
    if (rule == nullptr || !is_noticeable(refills.calls, counts) || !is_mostly_unchanged(refills)) continue;
    // Without invalidation, or with the clock in its reads, the TTL is the DBA's bound on their age.
    if (!rule->invalidate || rule->allow_volatile) continue;
    if (rule->ttl > counts.misses.expired_after || rule->ttl >= longest_advised) continue;
    const std::string longer = rules::format_duration(std::min(10 * rule->ttl, longest_advised));
    found.push_back({"expired", digest, counts.text,
                     fmt::format("{} of its {} reads followed an expiry, and {} of those came back unchanged",
                                 refills.calls, counts.all().calls, refills.unchanged),
                     fmt::format("Raise the `ttl` of rule {} to {}. Without a change feed, a write around Cistern then "
                                 "stays unseen for that long.",
                                 rules::quote(rule->name), longer),
                     refills.microseconds / refills.calls * refills.unchanged,
                     update_rule(rule->name, "ttl = '" + longer + "'")});
  }
  return found;
}

std::vector<Advice> advise_on_memory(const Digests& digests) {
  DigestCounts all;
  for (const auto& [digest, counts] : digests) {
    static_cast<Counts&>(all) += counts;
    all.misses += counts.misses;
  }
  const Refills& refills = all.misses[MissCause::dropped];
  if (!is_noticeable(refills.calls, all)) return {};
  return {{.kind = "memory",
           .detail = fmt::format("{} reads missed because their entries had been dropped for room", refills.calls),
           .cure = "Raise --memory, or stop caching large results that are rarely read again.",
           .microseconds = refills.microseconds}};
}

std::vector<Advice> advise_on_bypasses(const Digests& digests) {
  std::vector<Advice> found;
  for (const auto& [digest, counts] : digests) {
    for (std::size_t index = 0; index < analysis::reason_count; ++index) {
      const auto reason = static_cast<Reason>(index);
      const std::uint64_t calls = counts.count_of(reason);
      if (!is_noticeable(calls, counts) || !still_holds(reason, counts)) continue;
      analysis::Diagnosis diagnosis = analysis::diagnose(reason, counts.obstacle);
      if (!diagnosis.has_cure()) continue;
      found.push_back(
          {"bypassed", digest, counts.text,
           fmt::format("{} of its {} calls were not cached. {}", calls, counts.all().calls, diagnosis.meaning),
           std::move(diagnosis.cure), calls * mean_time(counts)});
    }
  }
  return found;
}

std::vector<Advice> advise_on_own_statements(const Totals& totals) {
  constexpr std::int64_t least_loss = 100;
  // A trial forgoes its hits on purpose.
  const std::int64_t loss = -totals.net_spared(0) - static_cast<std::int64_t>(totals.verified);
  if (loss < least_loss) return {};
  const Traffic relayed = totals.relayed();
  return {{.kind = "net_loss",
           .detail = fmt::format("Since its start, Cistern has sent {} more statements than it has spared", loss),
           .cure = "Cache the reads that repeat. If few do, connect this application straight to the database.",
           .microseconds =
               static_cast<std::uint64_t>(loss) * relayed.microseconds / std::max<std::uint64_t>(1, relayed.calls)}};
}

std::vector<Advice> advise_on_mismatches(const std::vector<Mismatch>& mismatches) {
  std::vector<Advice> found;
  for (const Mismatch& mismatch : mismatches) {
    const bool is_order = mismatch.difference == Difference::order;
    // At expiry, ties in another order are no news.
    if (is_order && mismatch.found_by == FoundBy::expiry) continue;
    found.push_back(
        {mismatch.found_by == FoundBy::verify ? "mismatch" : "outside_write", mismatch.key.digest, mismatch.digest_text,
         fmt::format("{} of its answers had {}, and no write to {} was seen", mismatch.calls,
                     is_order ? "the same rows in another order" : "other rows than the cache", mismatch.tables),
         is_order ? "If its ORDER BY leaves ties, both orders are right: add a unique column to it."
                  : "Send every writer of those tables through Cistern, or set up the change feed. If the read has a "
                    "LIMIT, DISTINCT ON, window or aggregate that leaves the order of rows open, both answers may be "
                    "right."});
  }
  sort_stably(found, [](const Advice& one, const Advice& other) { return one.kind < other.kind; });
  return found;
}

}  // namespace cistern::stats
