#include "policy/questions.hpp"

#include <algorithm>

#include "analysis/row_counts.hpp"

namespace cistern::policy {
namespace {

constexpr int counts_for_eviction = 8;
constexpr int cost_of_vain_count = 64;
constexpr int most_counts_due = 64;

bool may_ask(const ClientState& client, const Offer& offer) {
  const analysis::Effects& effects = offer.plan().effects;
  return !client.attempt.has_done(Attempt::Step::ask) && offer.is_drained && !offer.request.pipelined &&
         !offer.request.shares_transaction && !effects.reads_diagnostics && !effects.reads_found_rows &&
         !offer.planned().question_refused && client.state().known && client.transaction->status().certain &&
         client.background == nullptr;
}

}  // namespace

bool plan_old_values_read(ClientState& client, const Offer& offer) {
  const analysis::Plan& plan = offer.plan();
  const Backend& backend = client.backend;
  // Another member could move the row, and be heard of only after this write.
  if (!plan.row_keys || !plan.row_keys->old_values || backend.fleet != nullptr || !may_ask(client, offer) ||
      !client.transaction->allows_read_before_write(client.state()))
    return false;
  auto query = analysis::old_values_query(plan, offer.values(), [&](std::span<const invalidation::Tag> spared) {
    return backend.demand.pays_to_spare(spared, backend.versions, offer.now.time);
  });
  if (!query) return false;
  client.attempt.progress.question =
      std::make_unique<Question>(Question{query->text, offer.now.stamp, offer.statement.planned, std::move(*query)});
  return true;
}

void note_evicted(const ClientState& client, const Planned& planned, const cache::Entry& entry) {
  const analysis::RowKeys* const keys = planned.plan.row_keys.get();
  if (keys != nullptr && keys->count &&
      !client.backend.versions.unchanged_since(keys->count->spared, entry.snapshot_time().stamp))
    planned.counts_due = std::min(planned.counts_due + counts_for_eviction, most_counts_due);
}

void note_vain_count(const Planned& planned) { planned.counts_due -= cost_of_vain_count; }

bool plan_row_count(ClientState& client, const Offer& offer) {
  if (offer.planned().counts_due <= 0 || !may_ask(client, offer)) return false;
  std::optional<std::string> text = analysis::row_count_query(offer.plan(), offer.values());
  if (!text) return false;
  --offer.planned().counts_due;
  client.attempt.progress.question =
      std::make_unique<Question>(Question{std::move(*text), offer.now.stamp, offer.statement.planned});
  return true;
}

}  // namespace cistern::policy
