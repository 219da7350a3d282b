// The part of `Policy` that a read goes through.
#include <algorithm>
#include <array>
#include <bit>

#include "session/policy.hpp"

namespace cistern::session {
namespace {

using sql::Reason;

// After this many leaders have failed, the query itself is at fault, and each client should get its own error.
constexpr int max_failed_flights = 2;
// Preparing a statement takes a lock, behind which a schema change from outside could hold up the leader.
constexpr std::chrono::milliseconds wait_with_locks{1000};

constexpr std::chrono::seconds fleet_wait{1};
// A database's first clients often come all at once, and should not all go to the server.
constexpr std::chrono::milliseconds first_proof_wait{500};

template <typename Value>
void append_bytes(std::string& out, const Value& value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Value)>>(value);
  out.append(bytes.data(), bytes.size());
}

}  // namespace

Reason Policy::refusal(const Statement& statement, const Request& request, cache::Stamp stamp) const {
  const Planned& planned = *statement.planned;
  const Reason reason = planned.refusal();
  return reason == Reason::none ? refusal_under(*planned.rule, planned.plan, request, stamp) : reason;
}

Reason Policy::refusal_under(const rules::Rule& rule, const sql::Plan& plan, const Request& request,
                             cache::Stamp stamp) const {
  if (request.refusal != Reason::none) return request.refusal;
  if (!state_.knowable()) return Reason::unknown_state;
  if (is_doubtful(plan, stamp)) return Reason::schema_changing;
  const Reason reason = transaction_.refusal(*state_.current(), request.shares_transaction, rule.allow_repeatable_read);
  // After an error on MySQL, the probe will show whether the transaction is still there.
  return transaction_.status().certain || attempt_.probed ? reason : Reason::none;
}

Reason Policy::refusal_by_state(const Statement& statement) const {
  const State& state = *state_.current();
  if (!state.known || !state.cacheable || !transaction_.status().certain || !has_settings(statement.planned->plan)) {
    return Reason::unknown_state;
  }
  return keeps_meaning(statement) ? Reason::none : Reason::prepared_in_other_state;
}

bool Policy::keeps_meaning(const Statement& statement) const {
  if (!statement.origin) return true;
  const State& now = *state_.current();
  const State& then = *statement.origin->state;
  // PostgreSQL fixes only the value of a literal.
  if (backend_.engine == Engine::postgres && !statement.planned->plan.has_string_literals) return true;
  return !statement.origin->outdated && now.known && then.known && now.meaning == then.meaning;
}

bool Policy::has_settings(const sql::Plan& plan) const {
  const State& state = *state_.current();
  return std::ranges::all_of(plan.settings, [&](const std::string& name) { return state.setting(name) != nullptr; });
}

// A line that is kept past a change of privileges still has the old ones.
std::uint64_t Policy::privileges() const {
  const Line* const line = loan_ != nullptr ? loan_->line() : nullptr;
  return line == nullptr || backend_.versions.unstamped_since(cache::all_definitions, line->opened) ? privileges_
                                                                                                    : private_salt_;
}

cache::Key Policy::build_key(const Statement& statement, const Request& request) {
  struct Head {
    Fingerprint state;
    std::uint64_t salt;
    std::array<std::uint32_t, 2> sizes;  // Of the parts that nothing else delimits.
  };
  const sql::Plan& plan = statement.planned->plan;
  const State& state = *state_.current();
  const std::uint64_t columns = statement.origin ? statement.origin->columns : plan.columns_hash;
  const std::string& text = statement.scan.key;

  std::string& key = desk_.key;
  key.clear();
  append_bytes(key,
               Head{state.fingerprint,
                    backend_.engine == Engine::mysql ? privileges() : columns,
                    {static_cast<std::uint32_t>(text.size()), static_cast<std::uint32_t>(request.wire[1].size())}});
  key.append(text);
  for (const std::string& name : plan.settings) key.append(*state.setting(name)).push_back('\0');
  for (const std::string_view part : request.wire) {
    if (!part.empty()) key.append(part);
  }
  return cache::Key(key);
}

bool Policy::is_unchanged(cache::Stamp stamp, cache::Dependencies dependencies, const rules::Rule& rule) const {
  const cache::Versions& versions = backend_.versions;
  return versions.unchanged_since(dependencies.definitions, stamp) &&
         (!rule.invalidate ||
          (versions.unchanged_since(cache::all_rows, stamp) && versions.unchanged_since(dependencies.rows, stamp)));
}

bool Policy::can_serve(const cache::Entry& entry, const Planned& planned, std::chrono::milliseconds max_age) const {
  const cache::Birth birth = entry.birth();
  return desk_.now - birth.time < max_age && is_unchanged(birth.stamp, entry.dependencies(), *planned.rule) &&
         backend_.versions.unchanged_since(planned.flushes, birth.stamp) &&
         (planned.rule->cache_empty || entry.facts().rows > 0);
}

// Nothing if this instance has heard of all the writes that the read must see.
std::optional<Decision> Policy::await_currency(Statement& statement, const Request& request, cache::Birth now) {
  const cache::Instant arrival = attempt_.arrived.value_or(now.time);
  Fleet* const fleet = backend_.fleet;
  if (fleet != nullptr && !fleet->vouches_for(arrival)) {
    attempt_.waited_for_fleet = !attempt_.waited_for_fleet && await(fleet_wait, [&](auto done) {
      return fleet->await_current(arrival, std::move(done));
    });
    return attempt_.waited_for_fleet ? Decision{Action::wait} : relay(statement, request, now, Reason::not_current);
  }

  const catalog::Freshness& freshness = catalog_.published->freshness();
  if (const StopCause cause = missing_proof(freshness, backend_.promise(), arrival); cause != StopCause::none) {
    if (await_first_proof(cause, arrival)) return Decision{Action::wait};
    return without_proof(statement, request, now, explain(cause).reason);
  }
  if (state_.current()->server != freshness.server_identity) {
    backend_.check_server();
    return relay(statement, request, now, Reason::not_current);
  }
  const Planned& planned = *statement.planned;
  if (planned.written_by_server && planned.rule->invalidate && !freshness.sees_all_writes(arrival))
    return without_proof(statement, request, now, Reason::written_by_server);
  return std::nullopt;
}

bool Policy::await_first_proof(StopCause cause, cache::Instant arrival) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(arrival + first_proof_wait - desk_.now);
  if (left.count() <= 0) return false;
  const bool is_coming = (cause == StopCause::server_unchecked && backend_.check_server()) ||
                         (cause == StopCause::feed_starting && backend_.start_feed(database_));
  if (!is_coming) return false;
  catalog::Freshness& freshness = catalog_.published->freshness();
  return await(left, [&](auto done) {
    if (!freshness.await_change(done)) return false;
    // It may have come in between.
    if (missing_proof(freshness, backend_.promise(), arrival) != cause) done();
    return true;
  });
}

// The proofs lapse in an outage too, and `stale_if_error` goes on without them.
Decision Policy::without_proof(Statement& statement, const Request& request, cache::Birth now, Reason reason) {
  const cache::Entry* const entry = desk_.front.find(build_key(statement, request));
  if (entry != nullptr && outlasts_outage(*entry, *statement.planned) &&
      (loan_->transport().server_is_down() ||
       (loan_->obtain(nullptr) == Loan::Outcome::refused && !loan_->take_refusal().is_busy()))) {
    return serve(statement, request, now, *entry, observe::Outcome::stale);
  }
  return relay(statement, request, now, reason);
}

Decision Policy::look_up(Statement& statement, const Request& request, cache::Birth now) {
  if (std::optional<Decision> decision = await_currency(statement, request, now)) return std::move(*decision);
  const cache::Key key = build_key(statement, request);
  key_hash_ = key.hashed;
  if (attempt_.permit && attempt_.permit->flight().key() == key.bytes) return resume_lead(statement, request, now);
  attempt_.permit.reset();
  attempt_.lease.reset();
  const std::shared_ptr<const cache::Flight> flight = std::exchange(attempt_.flight, nullptr);
  if (flight && flight->outcome() == cache::Flight::Outcome::answered && flight->key() == key.bytes) {
    desk_.merged = flight->entry();
    return serve(statement, request, now, *desk_.merged, observe::Outcome::merged);
  }
  const cache::Entry* const entry = desk_.front.find(key);
  if (entry != nullptr && can_serve(*entry, *statement.planned)) {
    return serve(statement, request, now, *entry, observe::Outcome::hit);
  }
  const cache::Entry* const stale = entry != nullptr && may_revalidate(*entry, *statement.planned) ? entry : nullptr;
  if (stale != nullptr && revalidate(statement, request, *stale))
    return serve(statement, request, now, *stale, observe::Outcome::stale);
  if (entry != nullptr && outlasts_outage(*entry, *statement.planned)) {
    if (std::optional<Decision> decision = guard_against_outage(statement, request, now, *entry))
      return std::move(*decision);
  }
  if (flight) {
    const cache::Flight::Outcome outcome = flight->outcome();
    if (outcome == cache::Flight::Outcome::running) return relay(statement, request, now, Reason::waited_too_long);
    if (outcome == cache::Flight::Outcome::failed && ++attempt_.failed_flights >= max_failed_flights) {
      return relay(statement, request, now, Reason::result_is_error);
    }
  }
  return miss(statement, request, now, key, stale);
}

Decision Policy::serve(Statement& statement, const Request& request, cache::Birth now, const cache::Entry& entry,
                       observe::Outcome outcome) {
  if (request.pipelined) return {Action::drain};
  // The client could ask for the remaining rows, and the server has no portal to give them from.
  if (entry.facts().leaves_rows && (request.shares_transaction || transaction_.may_be_open())) {
    return relay(statement, request, now, Reason::cursor);
  }
  const observe::Meter& meter = this->meter(*statement.planned);
  desk_.recorder.record(meter, outcome, {1, entry.facts().rows, entry.reply().size(), entry.facts().microseconds},
                        now.time);
  if (backend_.shadow != nullptr) loops_.saw(meter.digest, key_hash_, entry.facts().rows);
  ++statements_;
  ++hits_;
  if (statement.planned->rule->refresh && outcome != observe::Outcome::stale) plan_renewal(statement, request, entry);
  if (background_ != nullptr) background_->ending = {Ending::Kind::done};
  transaction_.hit();
  withdraw();
  return {Action::hit, &entry};
}

// With `stale`, one client runs the query, and the others take that entry.
Decision Policy::miss(Statement& statement, const Request& request, cache::Birth now, const cache::Key& key,
                      const cache::Entry* stale) {
  // Behind a BEGIN or a Parse the wait is short, and lets this read join a flight.
  if (request.pipelined && unanswered_work_ == 0) return {Action::drain};
  const sql::Plan& plan = statement.planned->plan;
  const rules::Rule& rule = *statement.planned->rule;
  sql::ReadTags& tags = desk_.read_tags;
  sql::read_tags(plan, {statement.text, statement.scan.literals, request.parameters}, tags);
  if (!statement.planned->allows(tags.bypass)) return relay(statement, request, now, tags.bypass);
  if (key.bytes.size() > backend_.store.max_entry()) return relay(statement, request, now, Reason::result_too_large);

  const auto is_usable = [&](cache::Birth birth) {
    return is_current(birth, {plan.definitions, tags.tags}, rule) &&
           is_current(birth, {statement.planned->flushes, tags.unless_all_found}, rule);
  };
  const cache::Birth birth = transaction_.snapshot(*state_.current(), now);
  if (!is_current(birth, {plan.definitions, tags.tags}, rule)) {
    return relay(statement, request, now, Reason::write_in_progress);
  }
  const bool can_wait = !request.pipelined && !transaction_.ran_statements() && stale == nullptr;
  auto admission = backend_.flights.admit(key, birth, is_usable, can_wait ? &waker_ : nullptr);

  if (auto* const permit = std::get_if<cache::Permit>(&admission)) {
    // Another leader may have landed since the look-up.
    cache::EntryPtr landed = backend_.store.find(key);
    if (landed && !request.pipelined && can_serve(*landed, *statement.planned)) {
      desk_.merged = std::move(landed);
      return serve(statement, request, now, *desk_.merged, observe::Outcome::hit);
    }
    // The fleet can use only a snapshot that has yet to begin.
    const bool shares = backend_.fleet != nullptr && !request.pipelined && birth.time == now.time;
    return shares ? ask_fleet(statement, key, std::move(*permit), can_wait, stale != nullptr)
                  : lead(statement, request, now, std::move(*permit), nullptr);
  }
  if (auto* const flight = std::get_if<std::shared_ptr<const cache::Flight>>(&admission)) {
    attempt_.flight = std::move(*flight);
    start_waiting(fill_wait());
    return {Action::wait};
  }
  if (stale != nullptr) return serve(statement, request, now, *stale, observe::Outcome::stale);
  return relay(statement, request, now, request.pipelined ? Reason::pipelined : Reason::cannot_wait);
}

std::chrono::milliseconds Policy::fill_wait() const {
  std::chrono::milliseconds limit = backend_.fill_wait;
  const std::chrono::milliseconds statement_timeout = state_.current()->statement_timeout;
  if (statement_timeout.count() > 0) limit = std::min(limit, statement_timeout);
  return transaction_.prepared_statements() ? std::min(limit, wait_with_locks) : limit;
}

// `desk_.read_tags` are the statement's.
Decision Policy::lead(Statement& statement, const Request& request, cache::Birth now, cache::Permit permit,
                      std::unique_ptr<Lease> lease) {
  if (const Action action = with_server(Action::relay, &statement); action != Action::relay) {
    if (action != Action::wait) return {action};
    // Others go on waiting for this query, and take no server connection.
    attempt_.permit = std::make_unique<cache::Permit>(std::move(permit));
    attempt_.lease = std::move(lease);
    return {action};
  }
  const Planned& planned = *statement.planned;
  const auto pin = planned.pin(permit.flight().birth(), backend_.versions);
  auto fill = std::make_unique<Fill>(backend_.store, std::move(permit), planned.plan.definitions, desk_.read_tags,
                                     planned.rule->cache_empty, pin);
  if (lease) fill->share(std::move(lease), backend_.fleet->position());
  return relay(statement, request, now, Reason::none, std::move(fill));
}

Decision Policy::ask_fleet(const Statement& statement, const cache::Key& key, cache::Permit permit, bool can_wait,
                           bool has_stale) {
  const Planned& planned = *statement.planned;
  const rules::Rule& rule = *planned.rule;
  const bool takes_stale = !has_stale && background_ == nullptr;
  attempt_.permit = std::make_unique<cache::Permit>(std::move(permit));
  attempt_.fetch = std::make_shared<Fetch>(Fetch{std::string(key.bytes), planned.plan.schema_hash, planned.flushes,
                                                 takes_stale ? rule.ttl + rule.stale_while_revalidate : max_age(rule),
                                                 rule.lifetime(), rule.invalidate, can_wait});
  await(fill_wait(), [&](auto done) {
    backend_.fleet->fetch(attempt_.fetch, std::move(done));
    return true;
  });
  attempt_.fetched = attempt_.signal;
  return {Action::wait};
}

Decision Policy::resume_lead(Statement& statement, const Request& request, cache::Birth now) {
  cache::Permit permit = std::move(*std::exchange(attempt_.permit, nullptr));
  const std::shared_ptr<Fetch> fetch = std::move(attempt_.fetch);
  const Planned& planned = *statement.planned;
  // The schema may have changed meanwhile.
  const bool answered = fetch && attempt_.fetched->load() && fetch->schema_hash == planned.plan.schema_hash;
  const bool is_fresh = answered && fetch->entry && can_serve(*fetch->entry, planned);
  if (is_fresh || (answered && fetch->entry && may_revalidate(*fetch->entry, planned))) {
    backend_.store.insert(fetch->entry, planned.pin(fetch->entry->birth(), backend_.versions));
    // Those who wait for a stale entry find it in the store.
    permit.land(is_fresh ? cache::Flight::Outcome::answered : cache::Flight::Outcome::failed, fetch->entry);
    desk_.merged = fetch->entry;
    if (!is_fresh) revalidate(statement, request, *desk_.merged);
    return serve(statement, request, now, *desk_.merged, is_fresh ? observe::Outcome::hit : observe::Outcome::stale);
  }
  if (answered && fetch->busy) {
    desk_.merged = backend_.store.find(cache::Key(fetch->key));
    if (desk_.merged && may_revalidate(*desk_.merged, planned))
      return serve(statement, request, now, *desk_.merged, observe::Outcome::stale);
  }
  sql::read_tags(planned.plan, {statement.text, statement.scan.literals, request.parameters}, desk_.read_tags);
  return lead(statement, request, now, std::move(permit), std::move(answered ? fetch->lease : attempt_.lease));
}

}  // namespace cistern::session
