#include "stats/recorder.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <functional>

#include "analysis/row_tags.hpp"

namespace cistern::stats {
namespace {

constexpr std::string_view others_name = "(other)";

std::size_t cost(const DigestKey& key, const DigestCounts& counts) {
  constexpr std::size_t overhead = 1300;  // The map's node, names, loops, writers and filters.
  std::size_t size = sizeof counts + overhead + key.database.size() + key.user.size();
  for (const std::string& table : counts.tables) size += sizeof(std::string) + table.size();
  return size + counts.text.size() + counts.proxysql_text.size() + counts.evictions.what.size() +
         counts.evictions.why_no_finer.size();
}

void describe(DigestCounts& counts, const analysis::Plan& plan, const catalog::Schema* schema) {
  counts.plan_bypass = plan.bypass;
  counts.obstacle = plan.obstacle;
  counts.evictions = analysis::describe_evictions(plan, schema);
  counts.tables = plan.tables;
  counts.has_row_keys = !analysis::row_key_names(plan).empty();
  counts.unindexed_filters = plan.unindexed_filters;
}

}  // namespace

Meter Recorder::meter(DigestKey key, const analysis::Plan& plan, const catalog::Schema* schema, const std::string& rule,
                      cache::Instant now) {
  if (digest_bytes_ > max_digest_bytes) make_room();
  const auto [place, fresh] = digests_.try_emplace(std::move(key));
  if (fresh) {
    place->second = std::make_shared<DigestCounts>();
    place->second->digest = plan.digest;
    place->second->first_seen = now;
    place->second->text = plan.digest_text;
    place->second->proxysql_text = plan.proxysql_text;
  } else {
    digest_bytes_ -= cost(place->first, *place->second);
  }
  describe(*place->second, plan, schema);
  digest_bytes_ += cost(place->first, *place->second);
  Meter meter{.digest = place->second, .generation = generation_};
  meter.digest->rule = rule;
  if (rule.empty()) return meter;

  // No plan refers to a rule that is long gone.
  if (rules_.size() >= max_names) std::erase_if(rules_, [](const auto& pair) { return pair.second.use_count() == 1; });
  std::shared_ptr<Counts>& counts = rules_[rule];
  if (!counts) counts = std::make_shared<Counts>();
  meter.rule = counts;
  return meter;
}

void Recorder::record_relayed(const Meter& meter, analysis::Reason reason, const Traffic& traffic, cache::Instant now) {
  DigestCounts& digest = *meter.digest;
  record(meter, reason == analysis::Reason::none ? Outcome::miss : Outcome::bypass, traffic, now);
  latencies_.database.add(traffic.microseconds);
  digest.fastest = std::min(digest.fastest, traffic.microseconds);
  digest.slowest = std::max(digest.slowest, traffic.microseconds);
  digest.last_rows = traffic.rows;
  digest.last_bypass = reason;
  digest.last_bypassed = now;
  if (reason == analysis::Reason::none) return;
  if (reason == analysis::Reason::verified) {
    ++totals_.verified;
    ++digest.verified;
    if (meter.rule) ++meter.rule->verified;
  }
  ++totals_.by_reason[static_cast<std::size_t>(reason)];
  ++digest.by_reason[static_cast<std::size_t>(reason)];
  spdlog::debug("bypass {}: digest {:016x} {:?}", analysis::explain(reason).name, digest.digest, digest.text);
}

void Recorder::record_full_eviction(const Meter& meter) {
  DigestCounts& digest = *meter.digest;
  if (digest.full_evictions++ == 0)
    spdlog::debug("evicted everything: digest {:016x} {:?}", digest.digest, digest.text);
}

void Recorder::record_invalidation(TableKey table) {
  if (invalidations_.size() >= max_names && !invalidations_.contains(table)) table = {.name = std::string(others_name)};
  ++invalidations_[std::move(table)];
}

Report Recorder::report() const {
  Report report{.totals = totals_, .invalidations = invalidations_};
  for (const auto& [key, counts] : digests_) {
    if (counts->all().calls > 0) report.digests.emplace_hint(report.digests.end(), key, *counts);
  }
  if (others_.all().calls > 0) report.digests[{}] += others_;
  for (const auto& [name, counts] : rules_) report.rules.emplace(name, *counts);
  return report;
}

void Recorder::reset_digests() {
  digests_.clear();
  others_ = {};
  digest_bytes_ = 0;
  ++generation_;
}

void Recorder::reset() {
  reset_digests();
  rules_.clear();
  invalidations_.clear();
}

void Recorder::make_room() {
  std::vector<decltype(digests_)::iterator> places;
  for (auto place = digests_.begin(); place != digests_.end(); ++place) places.push_back(place);
  const auto middle = places.begin() + (std::ssize(places) / 2);
  std::ranges::nth_element(places, middle, std::less(),
                           [](auto place) { return std::pair(place->second->all().calls, place->second->last_seen); });
  for (const auto place : std::span(places.begin(), middle)) {
    others_ += *place->second;
    digest_bytes_ -= cost(place->first, *place->second);
    digests_.erase(place);
  }
  others_.text = others_.proxysql_text = others_name;
  others_.obstacle = {};
  others_.rule.clear();
  ++generation_;
}

void log_totals(const Totals& totals) {
  const auto& [hits, merged, misses, bypasses, stale] = totals.by_outcome;
  spdlog::info("{} hits, {} merged waits, {} misses, {} bypasses, {} stale answers", hits.calls, merged.calls,
               misses.calls, bypasses.calls, stale.calls);
  for (std::size_t reason = 0; reason < analysis::reason_count; ++reason) {
    if (totals.by_reason[reason] == 0) continue;
    spdlog::info("bypass {}: {}", analysis::explain(static_cast<analysis::Reason>(reason)).name,
                 totals.by_reason[reason]);
  }
}

}  // namespace cistern::stats
