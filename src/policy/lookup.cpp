#include "policy/lookup.hpp"

#include <utility>

#include "analysis/row_counts.hpp"
#include "policy/entries.hpp"
#include "policy/miss_cause.hpp"
#include "policy/questions.hpp"
#include "policy/verification.hpp"

namespace cistern::policy {
namespace {

// After this many leaders have failed, the query itself is at fault, and each client should get its own error.
constexpr int max_failed_flights = 2;

}  // namespace

using analysis::Reason;
using cache::Flight;
using stats::Outcome;

LookupResult Lookup::run() {
  if (progress_.leadership) {
    if (progress_.leadership->permit.flight().key() == key_.bytes) return resume_flight();
    progress_.leadership.reset();
  }
  const std::shared_ptr<const Flight> flight = progress_.flight;
  // One that outlasted the wait is remembered, so that this read does not join it again while it waits for the pool.
  if (flight && flight->outcome() != Flight::Outcome::running) progress_.flight.reset();
  if (flight && flight->outcome() == Flight::Outcome::answered && flight->key() == key_.bytes)
    return keep(flight->entry(), Outcome::merged);
  const cache::Entry* const entry = client_.worker.front.find(key_);
  if (entry != nullptr && can_serve(client_, *entry, offer_.planned())) return Serve{entry, Outcome::hit};
  // Nothing that it reads may be shared, in case a write reached further than is known.
  if (client_.transaction->wrote()) return Bypass{Reason::transaction_wrote};
  return without_fresh_entry(entry, flight.get());
}

LookupResult Lookup::without_fresh_entry(const cache::Entry* entry, const Flight* waited_for) {
  const bool is_stale = entry != nullptr && stale_.may_revalidate(*entry, offer_.planned());
  if (is_stale && stale_.revalidate_in_background(offer_, *entry)) return Serve{entry, Outcome::stale};
  if (entry != nullptr && stale_.may_serve_in_outage(*entry, offer_.planned())) {
    if (std::optional<LookupResult> result = stale_.read_in_background(offer_, *entry)) return std::move(*result);
  }
  if (waited_for != nullptr) {
    const Flight::Outcome outcome = waited_for->outcome();
    if (outcome == Flight::Outcome::running) return Bypass{Reason::waited_too_long};
    if (outcome == Flight::Outcome::failed) ++progress_.failed_flights;
  }
  if (progress_.failed_flights >= max_failed_flights) return Bypass{Reason::result_is_error};
  if (entry != nullptr) note_evicted(client_, offer_.planned(), *entry);
  return miss(is_stale ? entry : nullptr);
}

// With `stale`, one client runs the query, and the others take that entry.
LookupResult Lookup::miss(const cache::Entry* stale) {
  const bool pipelined = offer_.request.pipelined;
  // Behind a BEGIN or a Parse the wait is short, and lets this read join a flight.
  if (pipelined && client_.running_statements == 0) return Action::drain;
  const Planned& planned = offer_.planned();
  analysis::ReadTags& tags = client_.worker.read_tags;
  tags.assign(planned.plan, offer_.values());
  if (!planned.allows(tags.bypass())) return Bypass{tags.bypass()};
  if (key_.bytes.size() > client_.backend.store.max_entry()) return Bypass{Reason::result_too_large};

  const cache::Dependencies dependencies{planned.plan.definitions, tags.least()};
  const cache::SnapshotTime snapshot = client_.transaction->snapshot(client_.state(), offer_.now);
  if (!is_current(client_, snapshot, dependencies, *planned.rule) ||
      !client_.backend.versions.unchanged_since(planned.flushes, snapshot.stamp))
    return Bypass{snapshot.stamp == offer_.now.stamp ? Reason::write_in_progress : Reason::isolation_level};

  // A waiter takes the result unseen, so no write that could change any result may have come since.
  const auto may_join = [&](cache::SnapshotTime theirs) {
    return is_current(client_, theirs, dependencies, *planned.rule) &&
           is_current(client_, theirs, {planned.flushes, tags.sufficient()}, *planned.rule);
  };
  const bool can_wait = !pipelined && !client_.transaction->ran_statements() && stale == nullptr;
  auto admission =
      client_.backend.flights.admit(key_, snapshot, may_join, can_wait ? &client_.attempt.waker() : nullptr);
  if (auto* const permit = std::get_if<cache::Permit>(&admission))
    return start_flight(std::move(*permit), can_wait, stale != nullptr);
  if (auto* const flight = std::get_if<std::shared_ptr<const Flight>>(&admission)) {
    client_.attempt.begin_wait(waits::ForFlight{std::move(*flight)}, fill_wait(client_));
    return Action::wait;
  }
  if (stale != nullptr) return Serve{stale, Outcome::stale};
  return Bypass{pipelined ? Reason::pipelined : Reason::cannot_wait};
}

LookupResult Lookup::start_flight(cache::Permit permit, bool can_wait, bool has_stale) {
  if (offer_.request.pipelined) return lead(std::move(permit), nullptr);
  // Another leader may have finished since the look-up.
  if (cache::EntryPtr entry = client_.backend.store.find(key_); entry && can_serve(client_, *entry, offer_.planned()))
    return keep(std::move(entry), Outcome::hit);
  // The fleet can use only a snapshot that has yet to begin.
  if (client_.backend.fleet != nullptr && permit.flight().snapshot_time().time == offer_.now.time)
    return ask_fleet(std::move(permit), can_wait, has_stale);
  return lead(std::move(permit), nullptr);
}

LookupResult Lookup::ask_fleet(cache::Permit permit, bool can_wait, bool has_stale) {
  const Planned& planned = offer_.planned();
  const rules::Rule& rule = *planned.rule;
  const bool takes_stale = !has_stale && client_.background == nullptr;
  const auto fetch =
      std::make_shared<Fetch>(Fetch{std::string(key_.bytes), planned.plan.schema_hash, planned.flushes,
                                    takes_stale ? rule.ttl + rule.stale_while_revalidate : max_age(client_, rule),
                                    rule.lifetime(), rule.invalidate, can_wait});
  progress_.leadership.emplace(Leadership{std::move(permit), nullptr, fetch});
  client_.attempt.wait<waits::ForSharedCache>(fill_wait(client_), [&](auto done) {
    client_.backend.fleet->fetch(fetch, std::move(done));
    return true;
  });
  return Action::wait;
}

LookupResult Lookup::resume_flight() {
  Leadership own = std::move(*progress_.leadership);
  progress_.leadership.reset();
  // The schema may have changed meanwhile.
  if (own.fetch && own.fetch->schema_hash == offer_.plan().schema_hash) {
    if (std::optional<LookupResult> result = take_shared(*own.fetch, own.permit)) return std::move(*result);
    own.fill_lock = std::move(own.fetch->fill_lock);
  }
  client_.worker.read_tags.assign(offer_.plan(), offer_.values());
  return lead(std::move(own.permit), std::move(own.fill_lock));
}

// Nothing if the shared cache's answer leaves the query to this session.
std::optional<LookupResult> Lookup::take_shared(const Fetch& fetch, cache::Permit& permit) {
  const Planned& planned = offer_.planned();
  Backend& backend = client_.backend;
  const bool is_fresh = fetch.entry && can_serve(client_, *fetch.entry, planned);
  if (is_fresh || (fetch.entry && stale_.may_revalidate(*fetch.entry, planned))) {
    backend.store.insert(fetch.entry, planned.pin(fetch.entry->snapshot_time(), backend.versions));
    // Those who wait for a stale entry find it in the store.
    permit.finish(is_fresh ? Flight::Outcome::answered : Flight::Outcome::failed, fetch.entry);
    if (!is_fresh) stale_.revalidate_in_background(offer_, *fetch.entry);
    return keep(fetch.entry, is_fresh ? Outcome::hit : Outcome::stale);
  }
  if (!fetch.busy) return std::nullopt;
  cache::EntryPtr own = backend.store.find(key_);
  if (!own || !stale_.may_revalidate(*own, planned)) return std::nullopt;
  return keep(std::move(own), Outcome::stale);
}

// The worker's `read_tags` must be this read's.
LookupResult Lookup::lead(cache::Permit permit, std::unique_ptr<FillLock> fill_lock) {
  if (const Action action = client_.with_server(Action::relay, &offer_.statement); action != Action::relay) {
    // Others go on waiting for this query, and take no server connection.
    if (action == Action::wait) progress_.leadership.emplace(Leadership{std::move(permit), std::move(fill_lock)});
    return action;
  }
  if (plan_row_count(client_, offer_)) {
    progress_.leadership.emplace(Leadership{std::move(permit), std::move(fill_lock)});
    return Action::ask;
  }
  // A count from before the flight began could be out of date unseen.
  const Question* const question = progress_.question.get();
  if (question != nullptr && question->planned == offer_.statement.planned &&
      permit.flight().snapshot_time().stamp <= question->asked)
    client_.worker.read_tags.set_count(analysis::read_row_count(question->answer));
  const Planned& planned = offer_.planned();
  Backend& backend = client_.backend;
  const auto pin = planned.pin(permit.flight().snapshot_time(), backend.versions);
  const cache::EntryPtr old = backend.store.find(key_);
  auto fill = std::make_unique<Fill>(backend, client_.worker.now,
                                     compare(client_, offer_, old, explain_miss(client_, planned, key_, old.get())),
                                     Fill::Storage{std::move(permit), planned.plan.definitions,
                                                   client_.worker.read_tags, planned.rule->cache_empty, pin});
  if (fill_lock) fill->share(std::move(fill_lock), backend.fleet->position());
  return Lead{std::move(fill)};
}

Serve Lookup::keep(cache::EntryPtr entry, Outcome outcome) {
  client_.worker.served = std::move(entry);
  return {client_.worker.served.get(), outcome};
}

}  // namespace cistern::policy
