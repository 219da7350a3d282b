// What became of each kind of statement, and why.
#include <algorithm>

#include "admin/count_rows.hpp"
#include "stats/advice.hpp"

namespace cistern::admin {
namespace {

using analysis::Reason;

Row identify(const stats::DigestKey& key, const std::string& text) {
  return {key == stats::DigestKey() ? Cell() : digest_or_null(key.digest), text, text_or_null(key.backend),
          text_or_null(key.database), text_or_null(key.user)};
}

Cell reason_or_null(Reason reason) { return reason == Reason::none ? Cell() : std::string(explain(reason).name); }

// A rule may have been added or changed since its last call.
Reason present_reason(const stats::DigestKey& key, const stats::DigestCounts& counts, const rules::RuleSet& rules) {
  const Reason reason = counts.last_reason();
  if (reason != Reason::no_rule && reason != Reason::rule_says_no) return reason;
  const std::optional<rules::Rule> rule = rules.match(
      {key.digest, counts.text, counts.tables, key.user, key.database, key.backend, {}, {}, counts.proxysql_text});
  return rule && rule->cache && !rules.has_text_patterns() ? Reason::none : reason;
}

Rows digests(const ProxyView& proxy) {
  const Draft rules = proxy.rule_manager.current();
  Rows rows;
  for (const auto& [key, counts] : proxy.report().digests) {
    Row& row = rows.emplace_back(with_counts(identify(key, counts.text), counts));
    const auto commonest = static_cast<Reason>(std::ranges::max_element(counts.by_reason) - counts.by_reason.begin());
    row.insert(row.end(), {text_or_null(counts.rule), reason_or_null(commonest), number(unix_time(counts.first_seen)),
                           number(unix_time(counts.last_seen)), reason_or_null(present_reason(key, counts, *rules)),
                           number(counts.verified)});
    for (const stats::Refills& refills : counts.misses.by_cause) row.push_back(number(refills.calls));
    row.insert(row.end(), {number(counts.misses.unchanged()), text_or_null(counts.evictions.what),
                           text_or_null(counts.evictions.why_no_finer)});
  }
  return rows;
}

Rows bypasses(const ProxyView& proxy) {
  Rows rows;
  for (const auto& [key, counts] : proxy.report().digests) {
    for (std::size_t index = 0; index < analysis::reason_count; ++index) {
      const auto reason = static_cast<Reason>(index);
      if (counts.count_of(reason) == 0) continue;
      const auto [meaning, cure] = analysis::diagnose(reason, counts.obstacle);
      Row& row = rows.emplace_back(identify(key, counts.text));
      row.insert(row.end(), {reason_or_null(reason), number(counts.count_of(reason)), meaning, cure});
    }
  }
  return rows;
}

Rows evictions(const ProxyView& proxy) {
  const stats::Report report = proxy.report();
  std::map<std::uint64_t, const stats::DigestCounts*> writes;
  for (const auto& [key, counts] : report.digests) {
    if (key != stats::DigestKey()) writes.emplace(key.digest, &counts);
  }
  Rows rows;
  for (const auto& [key, counts] : report.digests) {
    for (const auto& [writer, refills] : counts.misses.by_writer) {
      const auto known = writes.find(static_cast<std::uint64_t>(writer));
      const stats::DigestCounts* const write = known == writes.end() ? nullptr : known->second;
      Row& row = rows.emplace_back(identify(key, counts.text));
      row.insert(row.end(), {digest_or_null(stats::digest_of(writer)),
                             write != nullptr ? write->text : std::string(stats::describe(writer)),
                             number(refills.calls), number(refills.unchanged), milliseconds(refills.microseconds),
                             stats::eviction_cure(counts, refills, write)});
    }
  }
  return rows;
}

Rows full_evictions(const ProxyView& proxy) {
  Rows rows;
  for (const auto& [key, counts] : proxy.report().digests) {
    if (counts.full_evictions == 0) continue;
    Row& row = rows.emplace_back(identify(key, counts.text));
    row.insert(row.end(), {number(counts.full_evictions), number(unix_time(counts.last_seen))});
  }
  return rows;
}

Rows mismatches(const ProxyView& proxy) {
  Rows rows;
  for (const policy::Backend* backend : proxy.backends) {
    for (const stats::Mismatch& mismatch : backend->mismatches.list()) {
      Row& row = rows.emplace_back(identify(mismatch.key, mismatch.digest_text));
      row.insert(row.end(), {mismatch.tables, mismatch.found_by == stats::FoundBy::verify ? "verify" : "expiry",
                             mismatch.difference == stats::Difference::order ? "order" : "rows", number(mismatch.calls),
                             number(unix_time(mismatch.last_seen))});
    }
  }
  return rows;
}

}  // namespace

void add_digest_tables(CommandRegistry& registry, ProxyView& proxy) {
  const auto add = std::bind_front(add_view, std::ref(registry), std::cref(proxy));
  const std::string identity = "digest digest_text backend database user ";
  add("digests", "What became of each kind of statement",
      identity + std::string(count_columns) +
          " rule bypass_reason first_seen:i last_seen:i last_reason verified:i"
          " miss_first:i miss_expired:i miss_dropped:i miss_evicted:i miss_flushed:i unchanged:i evicts why_no_finer",
      digests);
  add("bypasses", "Why each was not cached, and the cure", identity + "reason calls:i meaning cure", bypasses);
  add("evictions", "Which writes made each miss",
      identity + "write_digest write_text misses:i unchanged:i database_ms:r cure", evictions);
  add("full_evictions", "Statements that evicted everything", identity + "calls:i last_seen:i", full_evictions);
  add("mismatches", "Answers that differed from the cache, with no write to explain it",
      identity + "tables found_by difference calls:i last_seen:i", mismatches);
}

}  // namespace cistern::admin
