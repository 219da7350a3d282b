#pragma once

#include <map>
#include <memory>
#include <string>

#include "stats/counts.hpp"

namespace cistern::stats {

// Where the statements of one plan are counted. Keeping it spares a hit any look-up.
struct Meter {
  std::shared_ptr<DigestCounts> digest;
  std::shared_ptr<Counts> rule;  // Null if none matches.
  std::uint64_t generation = 0;
};

// Counts what became of one thread's statements. When the digests outgrow their bound, the rarer half are summed up.
class Recorder {
 public:
  static constexpr std::size_t max_digest_bytes = std::size_t{16} << 20U;
  static constexpr std::size_t max_names = 20'000;  // Of rules, and of tables.

  // A meter must be made anew when this has moved.
  [[nodiscard]] std::uint64_t generation() const { return generation_; }
  // `rule` is empty if none matches. `schema` is the plan's, or null.
  Meter meter(DigestKey key, const analysis::Plan& plan, const catalog::Schema* schema, const std::string& rule,
              cache::Instant now);

  void record(const Meter& meter, Outcome outcome, const Traffic& traffic, cache::Instant now) {
    totals_[outcome] += traffic;
    (*meter.digest)[outcome] += traffic;
    meter.digest->last_seen = now;
    if (meter.rule) (*meter.rule)[outcome] += traffic;
  }
  // For a statement that the server has answered. It is a miss if `reason` is `none`, and else is logged at debug
  // level.
  void record_relayed(const Meter& meter, analysis::Reason reason, const Traffic& traffic, cache::Instant now);
  void record_local_answer() { ++totals_.local_answers; }
  static void record_full_eviction(const Meter& meter);
  void record_invalidation(TableKey table);

  [[nodiscard]] const Totals& totals() const { return totals_; }
  AddedStatements& added() { return totals_.added; }
  Latencies& latencies() { return latencies_; }
  [[nodiscard]] Report report() const;
  void reset_digests();
  void reset();

 private:
  void make_room();

  Totals totals_;
  Latencies latencies_;
  std::map<DigestKey, std::shared_ptr<DigestCounts>> digests_;
  DigestCounts others_;
  std::size_t digest_bytes_ = 0;
  std::map<std::string, std::shared_ptr<Counts>> rules_;
  std::map<TableKey, std::uint64_t> invalidations_;
  std::uint64_t generation_ = 1;
};

void log_totals(const Totals& totals);

}  // namespace cistern::stats
