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
                    backend_.engine == Engine::mysql ? privileges_ : columns,
                    {static_cast<std::uint32_t>(text.size()), static_cast<std::uint32_t>(request.wire[1].size())}});
  key.append(text);
  for (const std::string& name : plan.settings) key.append(*state.setting(name)).push_back('\0');
  for (const std::string_view part : request.wire) {
    if (!part.empty()) key.append(part);
  }
  return cache::Key(key);
}

bool Policy::is_current(cache::Birth birth, cache::Dependencies dependencies, const rules::Rule& rule) const {
  const cache::Versions& versions = backend_.versions;
  return desk_.now - birth.time < rule.ttl && versions.unchanged_since(dependencies.definitions, birth.stamp) &&
         (!rule.invalidate || (versions.unchanged_since(cache::all_rows, birth.stamp) &&
                               versions.unchanged_since(dependencies.rows, birth.stamp)));
}

bool Policy::can_serve(const cache::Entry& entry, const Planned& planned) const {
  return is_current(entry.birth(), entry.dependencies(), *planned.rule) &&
         backend_.versions.unchanged_since(planned.flushes, entry.birth().stamp) &&
         (planned.rule->cache_empty || entry.facts().rows > 0);
}

Decision Policy::look_up(Statement& statement, const Request& request, cache::Birth now) {
  const cache::Key key = build_key(statement, request);
  key_hash_ = key.hashed;
  const std::shared_ptr<const cache::Flight> flight = std::exchange(attempt_.flight, nullptr);
  if (flight && flight->outcome() == cache::Flight::Outcome::answered && flight->key() == key.bytes) {
    desk_.merged = flight->entry();
    return serve(statement, request, now, *desk_.merged, observe::Outcome::merged);
  }
  const cache::Entry* const entry = desk_.front.find(key);
  if (entry != nullptr && can_serve(*entry, *statement.planned)) {
    return serve(statement, request, now, *entry, observe::Outcome::hit);
  }
  if (flight) {
    const cache::Flight::Outcome outcome = flight->outcome();
    if (outcome == cache::Flight::Outcome::running) return relay(statement, request, now, Reason::waited_too_long);
    if (outcome == cache::Flight::Outcome::failed && ++attempt_.failed_flights >= max_failed_flights) {
      return relay(statement, request, now, Reason::result_is_error);
    }
  }
  return miss(statement, request, now, key);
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
  transaction_.hit();
  withdraw();
  return {Action::hit, &entry};
}

Decision Policy::miss(Statement& statement, const Request& request, cache::Birth now, const cache::Key& key) {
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
  const bool can_wait = !request.pipelined && !transaction_.ran_statements();
  auto admission = backend_.flights.admit(key, birth, is_usable, can_wait ? &waker_ : nullptr);

  if (auto* const permit = std::get_if<cache::Permit>(&admission)) {
    // Another leader may have landed since the look-up.
    cache::EntryPtr landed = backend_.store.find(key);
    if (landed && !request.pipelined && can_serve(*landed, *statement.planned)) {
      desk_.merged = std::move(landed);
      return serve(statement, request, now, *desk_.merged, observe::Outcome::hit);
    }
    return relay(statement, request, now, Reason::none,
                 std::make_unique<Fill>(backend_.store, std::move(*permit), plan.definitions, tags, rule.cache_empty));
  }
  if (auto* const flight = std::get_if<std::shared_ptr<const cache::Flight>>(&admission)) {
    std::chrono::milliseconds limit = backend_.fill_wait;
    const std::chrono::milliseconds statement_timeout = state_.current()->statement_timeout;
    if (statement_timeout.count() > 0) limit = std::min(limit, statement_timeout);
    if (transaction_.prepared_statements()) limit = std::min(limit, wait_with_locks);
    attempt_.flight = std::move(*flight);
    start_waiting(limit);
    return {Action::wait};
  }
  return relay(statement, request, now, request.pipelined ? Reason::pipelined : Reason::cannot_wait);
}

}  // namespace cistern::session
