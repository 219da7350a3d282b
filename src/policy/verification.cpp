#include "policy/verification.hpp"

#include <random>

namespace cistern::policy {

bool is_to_be_verified(ClientState& client, const rules::Rule& rule, stats::Outcome outcome) {
  thread_local std::minstd_rand generator(client.salt);
  if (client.background != nullptr) return false;
  if (rule.verify == 1) return true;
  // A sample must not undo what keeps clients going at expiry or in an outage.
  if (outcome == stats::Outcome::stale || client.server.is_down()) return false;
  Attempt& attempt = client.attempt;
  if (!attempt.has_done(Attempt::Step::verify) && std::bernoulli_distribution(rule.verify)(generator))
    attempt.set_done(Attempt::Step::verify);
  return attempt.has_done(Attempt::Step::verify);
}

Comparison compare(ClientState& client, const Offer& offer, cache::EntryPtr entry, std::optional<stats::Miss> miss) {
  const analysis::ReadTags& tags = client.worker.read_tags;
  Comparison::Read read{
      .planned = offer.statement.planned,
      .state = client.tracker.current(),
      .catalog = client.catalog.published,
      .snapshot = client.transaction->snapshot(client.state(), offer.now).stamp,
      .format =
          protocol::result_format(client.backend.engine, offer.request.wire.form != "Q", offer.request.wire.arguments),
      .is_volatile = offer.plan().bypass != analysis::Reason::none || tags.bypass() != analysis::Reason::none};
  if (entry && read.snapshot < entry->snapshot_time().stamp) read.tags = tags.sufficient();
  return {std::move(read), client.meter(offer.planned()).digest, std::move(entry), miss};
}

std::unique_ptr<Fill> start_verification(ClientState& client, const Offer& offer, cache::EntryPtr entry) {
  client.worker.read_tags.assign(offer.plan(), offer.values());
  return std::make_unique<Fill>(client.backend, client.worker.now, compare(client, offer, std::move(entry), {}),
                                std::nullopt);
}

}  // namespace cistern::policy
