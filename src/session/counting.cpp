// The part of `Policy` that statistics and advice come from.
#include <algorithm>

#include "session/policy.hpp"

namespace cistern::session {

using sql::Reason;

std::string_view Policy::activity() const {
  if (waiting()) return "waiting";
  if (batch_open_ || writes_.batch_unanswered()) return "active";
  return transaction_.status().transaction == ServerStatus::Transaction::idle ? "idle" : "in transaction";
}

void Policy::renew_meter(const Planned& planned) {
  const State& state = *state_.current();
  planned.meter = desk_.recorder.meter({planned.plan.digest, backend_.name, state.database, state.user}, planned.plan,
                                       planned.rule ? planned.rule->name : std::string(), desk_.now);
}

void Policy::count_answer(const Ticket& ticket, bool succeeded) {
  const sql::Plan& plan = ticket.planned->plan;
  const observe::Meter& meter = this->meter(*ticket.planned);
  desk_.recorder.record_relayed(meter, ticket.reason, ticket.traffic, desk_.now);
  if (!succeeded) return;
  if (plan.is_read) {
    if (backend_.shadow != nullptr) loops_.saw(meter.digest, ticket.key, ticket.traffic.rows);
    return;
  }
  meter.digest->affected += ticket.affected;
  const auto count = [&](const std::string& table) {
    desk_.recorder.record_invalidation(
        {backend_.name, backend_.engine == Engine::postgres ? database_ : std::string(), table});
  };
  std::ranges::binary_search(plan.table_writes, cache::all_rows)
      ? count("(all)")
      : void(std::ranges::for_each(plan.written_tables, count));
}

// Finds out whether a read without a rule would have been a hit under a default one.
void Policy::rehearse(const Statement& statement, const Request& request, cache::Birth now) {
  static const rules::Rule rule;
  const sql::Plan& plan = statement.planned->plan;
  if (refusal_under(rule, plan, request, now.stamp) != Reason::none || refusal_by_state(statement) != Reason::none)
    return;
  sql::ReadTags& tags = desk_.read_tags;
  sql::read_tags(plan, {statement.text, statement.scan.literals, request.parameters}, tags);
  if (tags.bypass != Reason::none) return;

  observe::DigestCounts& counts = *meter(*statement.planned).digest;
  const std::uint64_t key = build_key(statement, request).hashed;
  const std::optional<cache::Birth> birth = backend_.shadow->find(key);
  // The last result stands in for this one's.
  const bool finds_all = tags.all_found == counts.last_rows;
  if (birth && is_current(*birth, {plan.definitions, tags.tags}, rule) &&
      (finds_all || is_current(*birth, {{}, tags.unless_all_found}, rule))) {
    ++counts.would_hit;
  } else {
    backend_.shadow->insert(key, now);
  }
}

std::uint64_t Policy::hash_values(const Statement& statement, const Request& request) {
  std::uint64_t hash = cache::hash(statement.scan.key);
  for (const std::string_view part : request.wire) hash = cache::hash(part, hash);
  return hash;
}

}  // namespace cistern::session
