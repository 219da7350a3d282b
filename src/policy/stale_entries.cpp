#include "policy/stale_entries.hpp"

#include <algorithm>

#include "policy/entries.hpp"

namespace cistern::policy {

using std::chrono::milliseconds;

void StaleEntries::schedule_refresh(const Offer& offer, const cache::Entry& entry) {
  if (!can_delegate() || !entry.claim_renewal()) return;
  const rules::Rule& rule = *offer.planned().rule;
  const std::uint64_t key = cache::Key(entry.key()).hashed;
  const cache::Instant filled = entry.snapshot_time().time;
  // The new result must be there before the old expires. The jitter spreads entries that were filled together.
  const milliseconds took(entry.facts().microseconds / 1000);
  const auto jitter =
      static_cast<std::int64_t>((key + static_cast<std::uint64_t>(filled.time_since_epoch().count())) % 100);
  const milliseconds ahead = (rule.ttl / 10) + (rule.ttl * jitter / 1000) + (took * 3 / 2) + milliseconds(50);
  const milliseconds age = std::max(rule.ttl - ahead, rule.ttl / 4);
  if (std::optional<RefreshRequest> request = request_for(offer, age / 2))
    client_.backend.refresher->renew(key, std::move(*request), filled + age, &entry, rule.invalidate);
}

bool StaleEntries::may_revalidate(const cache::Entry& entry, const Planned& planned) const {
  const rules::Rule& rule = *planned.rule;
  return client_.background == nullptr && rule.stale_while_revalidate.count() > 0 &&
         can_serve(client_, entry, planned, rule.ttl + rule.stale_while_revalidate);
}

bool StaleEntries::revalidate_in_background(const Offer& offer, const cache::Entry& entry) {
  if (!can_delegate()) return false;
  if (entry.is_being_revalidated()) return true;
  std::optional<RefreshRequest> request = request_for(offer, offer.planned().rule->ttl);
  if (!request) return false;
  if (entry.claim_revalidation())
    client_.backend.refresher->revalidate(cache::Key(entry.key()).hashed, std::move(*request));
  return true;
}

// A commit that was cut off by the outage has been acknowledged to nobody, so it does not count.
bool StaleEntries::may_serve_in_outage(const cache::Entry& entry, const Planned& planned) const {
  const rules::Rule& rule = *planned.rule;
  const cache::SnapshotTime snapshot = entry.snapshot_time();
  if (client_.worker.now - snapshot.time >= rule.stale_if_error) return false;
  if (client_.background != nullptr || !client_.server.survives_outage()) return false;
  return !cache::was_written(entry, client_.backend.versions, rule.invalidate) &&
         client_.backend.versions.unchanged_since(planned.flushes, snapshot.stamp);
}

bool StaleEntries::is_outage() {
  ServerConnection& server = client_.server;
  if (server.is_down()) return true;
  return server.acquire(nullptr, ServerConnection::Host::primary) == ServerConnection::Availability::refused &&
         server.take_refusal().kind != Refusal::Kind::busy;
}

std::optional<LookupResult> StaleEntries::read_in_background(const Offer& offer, const cache::Entry& entry) {
  const milliseconds ttl = offer.planned().rule->ttl;
  std::shared_ptr<RefreshResult>& result = client_.attempt.progress.background_read;
  if (client_.server.is_down() || (result && result->kind == RefreshResult::Kind::outage))
    return Serve{&entry, stats::Outcome::stale};
  if (result) {
    // The result that it waited for may be past a short TTL already.
    const auto waited = std::chrono::ceil<milliseconds>(offer.now.time - client_.attempt.arrival());
    if (!can_serve(client_, entry, offer.planned(), ttl + waited)) return std::nullopt;
    return Serve{&entry, stats::Outcome::merged};
  }
  if (offer.request.pipelined || client_.transaction->ran_statements() || !can_delegate()) return std::nullopt;
  const std::optional<RefreshRequest> request = request_for(offer, ttl);
  if (!request) return std::nullopt;
  result = std::make_shared<RefreshResult>(RefreshResult{RefreshResult::Kind::postponed});
  client_.attempt.wait<waits::ForBackgroundRead>(fill_wait(client_), [&](auto done) {
    client_.server.run_in_background(*request, [result, done = std::move(done)](const RefreshResult& ended) {
      *result = ended;
      done();
    });
    return true;
  });
  return Action::wait;
}

// Absent for a statement that is too large to queue.
std::optional<RefreshRequest> StaleEntries::request_for(const Offer& offer, milliseconds max_age) const {
  constexpr std::size_t max_size = std::size_t{64} << 10U;
  const WireForm<std::string_view>& wire = offer.request.wire;
  if (offer.statement.text.size() + wire.arguments.size() + wire.values.size() > max_size) return std::nullopt;
  PortableSession session = client_.server.describe_session();
  // A read outside a transaction gives the same, and leaves no snapshot behind.
  if (session.settings && session.settings->contains("autocommit")) {
    Settings settings = *session.settings;
    settings.erase("autocommit");
    session.settings = settings.empty() ? nullptr : std::make_shared<const Settings>(std::move(settings));
  }
  return RefreshRequest{
      .account = std::move(session.account),
      .settings = std::move(session.settings),
      .text = std::string(offer.statement.text),
      .wire = {std::string(wire.form), std::string(wire.types), std::string(wire.arguments), std::string(wire.values)},
      .parameter_count = offer.request.parameters.size(),
      .max_age = max_age,
      .label = offer.plan().digest_text};
}

}  // namespace cistern::policy
