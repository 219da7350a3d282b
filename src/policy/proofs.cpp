#include "policy/proofs.hpp"

#include "policy/entries.hpp"
#include "policy/stale_entries.hpp"

namespace cistern::policy {
namespace {

constexpr std::chrono::seconds fleet_wait{1};
// A database's first clients often come all at once, and should not all go to the server.
constexpr std::chrono::milliseconds first_proof_wait{500};

LookupResult wait_for_fleet(ClientState& client, cache::Instant until, Attempt::Step step) {
  Attempt& attempt = client.attempt;
  const auto start = [&](auto done) { return client.backend.fleet->await_current(until, std::move(done)); };
  const bool waits = !attempt.has_done(step) && attempt.wait<waits::ForFleet>(fleet_wait, start);
  attempt.set_done(step, waits);
  if (waits) return Action::wait;
  return Bypass{analysis::Reason::not_current};
}

bool wait_for_first_proof(ClientState& client, StopCause cause) {
  Backend& backend = client.backend;
  const cache::Instant arrival = client.attempt.arrival();
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(arrival + first_proof_wait - client.worker.now);
  if (left.count() <= 0) return false;
  const bool is_coming = (cause == StopCause::server_unchecked && backend.check_server()) ||
                         (cause == StopCause::feed_starting && backend.start_feed(client.database));
  if (!is_coming) return false;
  catalog::Freshness& freshness = client.catalog.published->freshness();
  return client.attempt.wait<waits::ForProof>(left, [&](const auto& done) {
    if (!freshness.await_change(done)) return false;
    // It may have come in between.
    if (missing_proof(freshness, backend.promise(), arrival) != cause) done();
    return true;
  });
}

// The proofs lapse in an outage too, and `stale_if_error` goes on without them.
LookupResult without_proof(ClientState& client, const Offer& offer, analysis::Reason reason) {
  const cache::Entry* const entry = client.worker.front.find(build_key(client, offer));
  StaleEntries stale(client);
  if (entry != nullptr && stale.may_serve_in_outage(*entry, offer.planned()) && stale.is_outage())
    return Serve{entry, stats::Outcome::stale};
  return Bypass{reason};
}

}  // namespace

std::optional<LookupResult> check_proofs(ClientState& client, const Offer& offer) {
  const Backend& backend = client.backend;
  const cache::Instant arrival = client.attempt.arrival();
  if (backend.fleet != nullptr && !backend.fleet->is_current_for(arrival))
    return wait_for_fleet(client, arrival, Attempt::Step::wait_for_fleet);

  const catalog::Freshness& freshness = client.freshness();
  if (const StopCause cause = missing_proof(freshness, backend.promise(), arrival); cause != StopCause::none) {
    if (wait_for_first_proof(client, cause)) return Action::wait;
    return without_proof(client, offer, explain(cause).reason);
  }
  if (client.state().server != freshness.server_identity) {
    backend.check_server();
    return Bypass{analysis::Reason::not_current};
  }
  const Planned& planned = offer.planned();
  if (planned.written_by_server && planned.rule->invalidate && !freshness.sees_all_writes(arrival))
    return without_proof(client, offer, analysis::Reason::written_by_server);
  return std::nullopt;
}

// A member logs its intent before it commits. So once this instance has read the log up to a moment after both
// snapshots, its tags show every commit that lies between them.
std::optional<LookupResult> check_fleet_behind(ClientState& client, const cache::Entry& entry) {
  if (client.backend.fleet == nullptr) return std::nullopt;
  Attempt::Progress::Candidate& candidate = client.attempt.progress.candidate;
  if (candidate.entry != &entry) candidate = {&entry, client.worker.now};
  if (client.backend.fleet->is_current_for(candidate.found)) return std::nullopt;
  return wait_for_fleet(client, candidate.found, Attempt::Step::wait_for_fleet_again);
}

}  // namespace cistern::policy
