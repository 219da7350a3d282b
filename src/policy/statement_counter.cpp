#include "policy/statement_counter.hpp"

#include <algorithm>

#include "policy/bypass.hpp"
#include "policy/entries.hpp"
#include "protocol/hash.hpp"

namespace cistern::policy {

void StatementCounter::served(const Offer& offer, const cache::Entry& entry, stats::Outcome outcome,
                              std::uint64_t key) {
  const stats::Meter& meter = client_.meter(offer.planned());
  const cache::ReplyFacts& facts = entry.facts();
  client_.worker.recorder.record(meter, outcome, {1, facts.rows, entry.reply().size(), facts.microseconds},
                                 offer.now.time);
  if (client_.backend.simulated_cache != nullptr) loops_.saw(meter.digest, key, facts.rows);
  ++hits_;
}

std::uint64_t StatementCounter::sent(const Offer& offer) {
  ++others_;
  if (!offer.plan().is_read || client_.backend.simulated_cache == nullptr) return 0;
  const WireForm<std::string_view>& wire = offer.request.wire;
  std::uint64_t hash = protocol::hash(offer.statement.scan.key);
  for (const std::string_view part : {wire.form, wire.types, wire.arguments, wire.values})
    hash = protocol::hash(part, hash);
  return hash;
}

void StatementCounter::answered(const InFlightStatement& statement, bool succeeded) {
  const analysis::Plan& plan = statement.planned->plan;
  const stats::Meter& meter = client_.meter(*statement.planned);
  client_.worker.recorder.record_relayed(meter, statement.reason, statement.traffic, client_.worker.now);
  if (client_.background != nullptr) ++client_.worker.recorder.added().own;
  if (statement.writes.mark_everything) {
    stats::Recorder::record_full_eviction(meter);
    count_invalidation("(all)");
  }
  if (!succeeded) return;
  if (!plan.is_read) {
    meter.digest->affected += statement.affected;
    for (const std::string& table : plan.written_tables) {
      if (!statement.writes.mark_everything) count_invalidation(table);
    }
  } else if (client_.backend.simulated_cache != nullptr) {
    loops_.saw(meter.digest, statement.key, statement.traffic.rows);
  }
}

void StatementCounter::simulate_hit(const Offer& offer) {
  static const rules::Rule rule;
  if (bypass_under(client_, offer, rule) != analysis::Reason::none) return;
  if (bypass_by_state(client_, offer.statement) != analysis::Reason::none) return;
  analysis::ReadTags& tags = client_.worker.read_tags;
  tags.assign(offer.plan(), offer.values());
  if (tags.bypass() != analysis::Reason::none) return;

  stats::SimulatedCache& cache = *client_.backend.simulated_cache;
  stats::DigestCounts& counts = *client_.meter(offer.planned()).digest;
  const std::uint64_t key = build_key(client_, offer).hashed;
  const std::optional<cache::SnapshotTime> filled = cache.find(key);
  // The digest's last row count stands in for this read's.
  if (filled &&
      is_current(client_, *filled, {offer.plan().definitions, tags.for_result(counts.last_rows, {}, nullptr)}, rule)) {
    ++counts.would_hit;
  } else {
    cache.insert(key, offer.now);
  }
}

void StatementCounter::count_invalidation(const std::string& table) {
  const Backend& backend = client_.backend;
  client_.worker.recorder.record_invalidation(
      {backend.name, backend.engine == Engine::postgres ? client_.database : std::string(), table});
}

}  // namespace cistern::policy
