#include "policy/policy.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "policy/bypass.hpp"
#include "policy/entries.hpp"
#include "policy/lookup.hpp"
#include "policy/proofs.hpp"

namespace cistern::policy {
namespace {

using sql::Reason;

// A background session sends nothing but a fill, so any other decision ends it.
RefreshResult result_of_bypass(Reason reason) {
  const std::string cause(sql::explain(reason).name);
  switch (reason) {
    case Reason::write_in_progress:
    case Reason::schema_changing:
    case Reason::not_current:
    case Reason::catalog_unavailable:
    case Reason::waited_too_long: return {RefreshResult::Kind::postponed, cause};
    case Reason::no_rule:
    case Reason::rule_says_no: return {RefreshResult::Kind::done, cause};
    default: return {RefreshResult::Kind::failed, cause};
  }
}

RefreshResult result_of_fill(Reason reason) {
  const bool is_done = reason == Reason::none || reason == Reason::result_empty;
  return {is_done ? RefreshResult::Kind::done : RefreshResult::Kind::failed, std::string(sql::explain(reason).name)};
}

}  // namespace

// New schemas and grants change what PostgreSQL's search path comes to, and a new configuration its settings.
Policy::Policy(WorkerContext& worker, ServerConnection& server, const cache::Waker& waker, const Identity& identity,
               sql::Syntax syntax, invalidation::Stamp login_began)
    : client_(worker, server, waker, identity, syntax, login_began),
      state_follows_catalog_(worker.backend.engine == Engine::postgres || server.follows_new_defaults()) {}

void Policy::adopt_state(std::span<const std::string> row, invalidation::Stamp stamp) {
  client_.tracker.probed(row, stamp, false);
}

Action Policy::prepare(Statement& statement, bool pipelined) {
  if (client_.attempt.must_go_on_waiting()) return Action::wait;
  const cache::SnapshotTime now = begin_offer();
  const sql::Plan& plan = planner_.plan(statement);
  if (planner_.wait_for_catalog(plan, now.stamp, SessionPlanner::Use::prepare)) return Action::wait;
  // Rules may change while the statement lives, so its origin matters whatever they say now.
  if (needs_probe(client_, statement, plan.is_read || client_.server.needs_prepare_state()))
    return pipelined ? Action::drain : client_.with_server(Action::probe);
  if (const Action action = client_.with_server(Action::relay); action != Action::relay) return action;
  planner_.record_origin(statement);
  withdraw();
  return Action::relay;
}

Decision Policy::decide(Statement& statement, const Request& request) {
  if (client_.attempt.is_cancelled()) {
    withdraw();
    return {Action::cancel};
  }
  if (client_.attempt.must_go_on_waiting()) return {Action::wait};
  const Offer offer{statement, request, begin_offer()};
  const sql::Plan& plan = planner_.plan(statement);
  if (planner_.wait_for_catalog(plan, offer.now.stamp, SessionPlanner::Use::run)) return {Action::wait};
  if (transaction().read_only_by_hits() && transaction().depends_on_earlier_reads(plan.effects))
    return {catch_up(request)};

  Reason reason = offer.planned().refusal();
  if (reason == Reason::none) reason = bypass_under(client_, offer, *offer.planned().rule);
  if (needs_probe(client_, statement, reason == Reason::none || state_could_matter(offer, reason)))
    return {request.pipelined ? Action::drain : client_.with_server(Action::probe)};
  if (statement.origin && reason != Reason::transaction_failed && !keeps_meaning(client_, statement))
    statement.origin->outdated = true;
  if (reason == Reason::no_rule && client_.backend.simulated_cache != nullptr) counter_.simulate_hit(offer);
  if (reason == Reason::none) reason = bypass_by_state(client_, statement);
  return reason == Reason::none ? look_up(offer) : bypass(offer, reason);
}

std::string Policy::start_probe() {
  assert(client_.server.is_attached());
  client_.attempt.set_done(Attempt::Step::probe);
  probe_sent_ = client_.backend.versions.now();
  batch_open_ = true;
  client_.transaction->touch({probe_sent_, client_.worker.now});
  return client_.tracker.probe_query();
}

void Policy::probed(std::span<const std::string> row) {
  client_.tracker.probed(row, probe_sent_, transaction().may_be_open());
}

void Policy::sent_preparation() {
  assert(client_.server.is_attached());
  batch_open_ = true;
  client_.transaction->touch({client_.backend.versions.now(), client_.worker.now});
  client_.transaction->prepared();
}

void Policy::seal() {
  batch_open_ = false;
  client_.commits.seal(transaction().may_be_open());
}

void Policy::answered(InFlightStatement& statement, bool succeeded) {
  // Its commit must still be held.
  assert(statement.planned && !is_drained());
  const sql::Plan& plan = statement.planned->plan;
  const cache::Instant now = client_.worker.now;
  if (plan.effects.uses_tables) --client_.running_statements;
  // In a pipeline the server starts on a statement when it has finished the one before.
  const auto took = now - std::max(statement.sent, std::exchange(last_answered_, now));
  statement.traffic.microseconds = std::chrono::duration_cast<std::chrono::microseconds>(took).count();
  if (statement.fill) {
    statement.fill->facts().rows = statement.traffic.rows;
    statement.fill->facts().microseconds = std::min<std::uint64_t>(statement.traffic.microseconds, UINT32_MAX);
    statement.reason = statement.fill->finish(succeeded);
  }
  counter_.answered(statement, succeeded);
  if (client_.background != nullptr) client_.background->result = result_of_fill(statement.reason);
  if (!client_.backend.versions.unchanged_since(plan.user_code, statement.planned_at)) ran_replaced_code();
  client_.server.answered(plan, succeeded);
  if (!succeeded) return;
  planner_.succeeded(plan);
  if (client_.transaction->succeeded(plan)) client_.commits.transaction_ended();
  if (plan.effects.kills) client_.backend.waiters.cancel(std::to_string(*plan.effects.kills));
}

void Policy::ready(ServerStatus status) {
  client_.commits.answered();
  const bool drained = is_drained();
  if (drained && status.is_surely_idle()) client_.commits.transaction_ended();
  client_.transaction->ready(status, drained);
  client_.tracker.ready(status.is_surely_idle(), drained);
  if (std::exchange(state_unanswered_, false) && client_.backend.engine == Engine::mysql) state_changed();
}

void Policy::state_changed() {
  client_.tracker.forget();
  planner_.privileges_read();
}

std::string_view Policy::activity() const {
  if (waiting()) return "waiting";
  if (!is_drained()) return "active";
  return transaction().status().transaction == ServerStatus::Transaction::idle ? "idle" : "in transaction";
}

cache::SnapshotTime Policy::begin_offer() {
  const invalidation::Versions& versions = client_.backend.versions;
  const cache::SnapshotTime now{versions.now(), client_.worker.now};
  client_.attempt.end_wait();
  if (state_follows_catalog_ && !versions.unchanged_since(invalidation::all_definitions, client_.tracker.read_at()) &&
      !client_.attempt.has_done(Attempt::Step::probe)) {
    client_.tracker.forget();
  }
  return now;
}

Action Policy::catch_up(const Request& request) {
  if (request.pipelined) return Action::drain;
  const Action action = client_.with_server(Action::catch_up);
  if (action == Action::catch_up) client_.transaction->caught_up();
  return action;
}

// For a statement that is not cached as things stand.
bool Policy::state_could_matter(const Offer& offer, Reason reason) const {
  const Planned& planned = offer.planned();
  if (reason == Reason::no_rule && client_.backend.simulated_cache != nullptr) return true;
  if (!is_cacheable(planned.plan)) return false;
  if (planned.rule && planned.rule->to_replica && client_.server.offers_replicas()) return true;
  // Another rule may match under the real database and search path.
  return (reason == Reason::no_rule || reason == Reason::rule_says_no) && !state().known &&
         !planned.rules->rules().empty();
}

Decision Policy::look_up(const Offer& offer) {
  if (std::optional<LookupResult> result = check_proofs(client_, offer)) return carry_out(offer, std::move(*result), 0);
  const cache::Key key = build_key(client_, offer);
  return carry_out(offer, Lookup(client_, offer, key).run(), key.hashed);
}

Decision Policy::carry_out(const Offer& offer, LookupResult result, std::uint64_t key) {
  if (const auto* const found = std::get_if<Serve>(&result)) return serve(offer, *found, key);
  if (const auto* const refused = std::get_if<Bypass>(&result)) return bypass(offer, refused->reason);
  if (auto* const lead = std::get_if<Lead>(&result)) return relay(offer, Reason::none, std::move(lead->fill));
  return {std::get<Action>(result)};
}

Decision Policy::serve(const Offer& offer, Serve serve, std::uint64_t key) {
  if (offer.request.pipelined) return {Action::drain};
  const cache::Entry& entry = *serve.entry;
  // The client could ask for the remaining rows, and the server has no portal to give them from.
  if (entry.facts().leaves_rows && (offer.request.shares_transaction || transaction().may_be_open()))
    return bypass(offer, Reason::cursor);
  counter_.served(offer, entry, serve.outcome, key);
  if (offer.planned().rule->refresh && serve.outcome != stats::Outcome::stale)
    StaleEntries(client_).schedule_refresh(offer, entry);
  if (client_.background != nullptr) client_.background->result = {RefreshResult::Kind::done};
  client_.transaction->hit();
  withdraw();
  return {Action::hit, &entry};
}

Decision Policy::bypass(const Offer& offer, Reason reason) {
  if (client_.background != nullptr) {
    client_.background->result = result_of_bypass(reason);
    withdraw();
    return {Action::cancel};
  }
  const Action action = client_.with_server(Action::relay, &offer.statement, host_for(offer));
  if (action != Action::relay) return {action};
  if (writes().wait_before_sending(offer)) return {Action::wait};
  return relay(offer, reason, nullptr);
}

ServerConnection::Host Policy::host_for(const Offer& offer) const {
  const Planned& planned = offer.planned();
  const Request& request = offer.request;
  if (!planned.rule || !planned.rule->to_replica || !is_cacheable(planned.plan)) return ServerConnection::Host::primary;
  const bool stands_alone = !transaction().may_be_open() && !request.shares_transaction && !request.pipelined &&
                            request.refusal == Reason::none;
  const bool level_allows = state().known && state().isolation != sql::Isolation::serializable;
  return stands_alone && level_allows ? ServerConnection::Host::any : ServerConnection::Host::primary;
}

Decision Policy::relay(const Offer& offer, Reason reason, std::unique_ptr<Fill> fill) {
  assert(client_.server.is_attached());
  const sql::Plan& plan = offer.plan();
  std::unique_ptr<Intent> intent = std::move(client_.attempt.progress.intent);
  withdraw();
  batch_open_ = true;
  if (plan.effects.uses_tables) ++client_.running_statements;
  if (plan.effects.state != sql::StateChange::none) state_unanswered_ = true;
  client_.server.sent(plan);
  client_.transaction->touch(offer.now);
  client_.transaction->sent(plan, state());
  writes().sent(offer, std::move(intent));
  client_.tracker.sent(plan.effects);
  planner_.sent(plan);
  return {Action::relay,
          nullptr,
          {offer.statement.planned, std::move(fill), reason, offer.now.time, counter_.sent(offer), offer.now.stamp}};
}

// A statement that waited for a migration's lock runs the views and routines that the migration left.
void Policy::ran_replaced_code() {
  client_.commits.reached_anywhere();
  client_.tracker.sent({.state = sql::StateChange::settings});
  client_.server.settings_changed();
}

}  // namespace cistern::policy
