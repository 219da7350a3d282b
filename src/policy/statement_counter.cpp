#include "policy/statement_counter.hpp"

#include <algorithm>

#include "policy/bypass.hpp"
#include "policy/entries.hpp"
#include "protocol/hash.hpp"

namespace cistern::policy {

void StatementCounter::served(const Offer& offer, const cache::Entry& entry, stats::Outcome outcome,
                              std::uint64_t key) {
  const stats::Meter& meter = this->meter(offer.planned());
  const cache::ReplyFacts& facts = entry.facts();
  client_.worker.recorder.record(meter, outcome, {1, facts.rows, entry.reply().size(), facts.microseconds},
                                 offer.now.time);
  if (client_.backend.simulated_cache != nullptr) loops_.saw(meter.digest, key, facts.rows);
  ++statements_;
  ++hits_;
}

std::uint64_t StatementCounter::sent(const Offer& offer) {
  ++statements_;
  if (!offer.plan().is_read || client_.backend.simulated_cache == nullptr) return 0;
  const WireForm<std::string_view>& wire = offer.request.wire;
  std::uint64_t hash = protocol::hash(offer.statement.scan.key);
  for (const std::string_view part : {wire.form, wire.types, wire.arguments, wire.values})
    hash = protocol::hash(part, hash);
  return hash;
}

void StatementCounter::answered(const InFlightStatement& statement, bool succeeded) {
  const sql::Plan& plan = statement.planned->plan;
  const stats::Meter& meter = this->meter(*statement.planned);
  client_.worker.recorder.record_relayed(meter, statement.reason, statement.traffic, client_.worker.now);
  if (!succeeded) return;
  if (!plan.is_read) {
    meter.digest->affected += statement.affected;
    count_invalidations(plan);
  } else if (client_.backend.simulated_cache != nullptr) {
    loops_.saw(meter.digest, statement.key, statement.traffic.rows);
  }
}

void StatementCounter::simulate_hit(const Offer& offer) {
  static const rules::Rule rule;
  if (bypass_under(client_, offer, rule) != sql::Reason::none) return;
  if (bypass_by_state(client_, offer.statement) != sql::Reason::none) return;
  sql::ReadTags& tags = client_.worker.read_tags;
  sql::read_tags(offer.plan(), offer.values(), tags);
  if (tags.bypass != sql::Reason::none) return;

  stats::SimulatedCache& cache = *client_.backend.simulated_cache;
  stats::DigestCounts& counts = *meter(offer.planned()).digest;
  const std::uint64_t key = build_key(client_, offer).hashed;
  const std::optional<cache::SnapshotTime> filled = cache.find(key);
  // The digest's last row count stands in for this read's.
  const bool finds_all = tags.all_found == counts.last_rows;
  if (filled && is_current(client_, *filled, {offer.plan().definitions, tags.tags}, rule) &&
      (finds_all || is_current(client_, *filled, {{}, tags.unless_all_found}, rule))) {
    ++counts.would_hit;
  } else {
    cache.insert(key, offer.now);
  }
}

void StatementCounter::renew_meter(const Planned& planned) {
  const State& state = client_.state();
  planned.meter = client_.worker.recorder.meter({planned.plan.digest, client_.backend.name, state.database, state.user},
                                                planned.plan, planned.rule ? planned.rule->name : std::string(),
                                                client_.worker.now);
}

void StatementCounter::count_invalidations(const sql::Plan& plan) {
  const Backend& backend = client_.backend;
  const auto count = [&](const std::string& table) {
    client_.worker.recorder.record_invalidation(
        {backend.name, backend.engine == Engine::postgres ? client_.database : std::string(), table});
  };
  if (std::ranges::binary_search(plan.table_writes, invalidation::all_rows)) return count("(all)");
  std::ranges::for_each(plan.written_tables, count);
}

}  // namespace cistern::policy
