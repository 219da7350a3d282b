#include "policy/policy.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "policy/bypass.hpp"
#include "policy/entries.hpp"
#include "policy/lookup.hpp"
#include "policy/proofs.hpp"
#include "policy/questions.hpp"
#include "policy/verification.hpp"
#include "policy/visibility.hpp"

namespace cistern::policy {
namespace {

using analysis::Reason;

// A background session sends nothing but a fill, so any other decision ends it.
RefreshResult result_of_bypass(Reason reason) {
  const std::string cause(analysis::explain(reason).name);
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
  return {is_done ? RefreshResult::Kind::done : RefreshResult::Kind::failed,
          std::string(analysis::explain(reason).name)};
}

}  // namespace

// New schemas and grants change what PostgreSQL's search path comes to, and a new configuration its settings.
Policy::Policy(WorkerContext& worker, ServerConnection& server, const cache::Waker& waker, const Identity& identity,
               sql::Syntax syntax, invalidation::Stamp login_began)
    : client_(worker, server, waker, identity, syntax, login_began),
      state_follows_catalog_(worker.backend.engine == Engine::postgres || server.follows_new_defaults()) {}

void Policy::adopt_state(std::span<const std::string> row, invalidation::Stamp stamp) {
  if (!state().known && is_same_epoch(client_.backend.versions, stamp)) client_.tracker.probed({row, stamp});
}

Decision Policy::prepare(Statement& statement, const Request& request) {
  if (client_.attempt.must_go_on_waiting()) return {Action::wait};
  const Offer offer{statement, request, begin_offer(statement), is_drained()};
  const analysis::Plan& plan = planner_.plan(statement);
  offered_digest_ = plan.digest;
  if (planner_.wait_for_catalog(plan, offer.now.stamp, SessionPlanner::Use::prepare)) return {Action::wait};
  // Rules may change while the statement lives, so its origin matters whatever they say now.
  if (needs_probe(client_, statement, plan.is_read || client_.server.needs_prepare_state()))
    return {request.pipelined ? Action::drain : client_.with_server(Action::probe)};
  Decision decision;
  if (is_drained()) client_.worker.served = local_.find_preparation(offer, decision.relayed.recording);
  if (is_drained() && client_.worker.served) {
    if (request.pipelined) return {Action::drain};
    if (plan.is_read && client_.backend.engine == Engine::postgres) client_.transaction->hit();
    counter_.answered_locally();
    decision = {Action::hit, client_.worker.served.get()};
  } else if (const Action action = client_.with_server(Action::relay); action != Action::relay) {
    return {action};
  }
  planner_.record_origin(statement);
  withdraw();
  return decision;
}

Decision Policy::decide(Statement& statement, const Request& request) {
  if (client_.attempt.is_cancelled()) {
    withdraw();
    return {Action::cancel};
  }
  if (const auto& question = client_.attempt.progress.question; question && question->failure) return {Action::fail};
  if (client_.attempt.must_go_on_waiting()) return {Action::wait};
  const Offer offer{statement, request, begin_offer(statement), is_drained()};
  const analysis::Plan& plan = planner_.plan(statement);
  offered_digest_ = plan.digest;
  if (planner_.wait_for_catalog(plan, offer.now.stamp, SessionPlanner::Use::run)) return {Action::wait};
  if (transaction().read_only_by_hits() && transaction().depends_on_earlier_reads(plan.effects))
    return {catch_up(request)};
  if (plan.session.kind != analysis::SessionStatement::Kind::other && request.may_be_local) {
    if (const std::optional<Action> action = try_locally(offer)) return {*action};
  }

  Reason reason = offer.planned().refusal();
  if (reason == Reason::none) reason = bypass_under(client_, offer, *offer.planned().rule);
  if (needs_probe(client_, statement, reason == Reason::none || state_could_matter(offer, reason)))
    return {request.pipelined ? Action::drain : client_.with_server(Action::probe)};
  if (reason == Reason::none && needs_new_plans(client_, statement))
    return {request.pipelined ? Action::drain : client_.with_server(Action::discard_plans)};
  if (statement.origin && reason != Reason::transaction_failed && !keeps_meaning(client_, statement))
    statement.origin->outdated = true;
  if (reason == Reason::no_rule && client_.backend.simulated_cache != nullptr) counter_.simulate_hit(offer);
  if (reason == Reason::none) reason = bypass_by_state(client_, statement);
  return reason == Reason::none ? look_up(offer) : bypass(offer, reason);
}

std::optional<Action> Policy::try_locally(const Offer& offer) {
  if (offer.request.local == nullptr) return Action::describe;
  if (!is_drained() || !local_.find(offer)) return std::nullopt;
  if (offer.request.pipelined) return Action::drain;
  withdraw();
  return Action::answer;
}

void Policy::answered_locally(const Statement& statement, LocalOutcome outcome) {
  const bool moves = local_.answer().change.moves;
  local_.answered_locally(statement, std::move(outcome));
  counter_.answered_locally();
  if (moves && client_.backend.engine == Engine::mysql) planner_.privileges_read();
}

void Policy::fail_deferred_transaction(std::string messages) {
  if (transaction().status().has_failed()) return;
  client_.server.deferred().add(
      {.kind = Deferred::Kind::failure, .messages = just(std::move(messages)), .at = client_.worker.now});
  client_.transaction->ready({ServerStatus::Transaction::failed}, true);
  client_.tracker.ready({ServerStatus::Transaction::failed}, true);
}

std::string Policy::snapshot_query() const {
  constexpr std::array modes{"", ", READ ONLY", ", READ WRITE"};
  return std::string("START TRANSACTION WITH CONSISTENT SNAPSHOT") +
         modes.at(static_cast<std::size_t>(client_.server.deferred().access()));
}

void Policy::snapshot_deferred(std::string messages) {
  client_.server.deferred().begin(
      {.kind = Deferred::Kind::transient, .messages = just(std::move(messages)), .at = client_.worker.now});
  client_.transaction->ready({ServerStatus::Transaction::open, transaction().status().autocommit}, true);
  client_.transaction->touch({client_.backend.versions.now(), client_.worker.now});
  client_.transaction->set_snapshot(Transaction::Snapshot::own);
}

// NOW() keeps it out of MariaDB's own query cache.
std::string Policy::start_snapshot_read(const Statement& statement) {
  client_.transaction->touch({client_.backend.versions.now(), client_.worker.now});
  client_.transaction->caught_up();
  return "SELECT NOW() FROM " + statement.planned->plan.snapshot_table + " LIMIT 1";
}

void Policy::snapshot_read(bool succeeded) {
  client_.transaction->set_snapshot(succeeded ? Transaction::Snapshot::taken : Transaction::Snapshot::unavailable);
}

std::string Policy::start_question() {
  client_.attempt.set_done(Attempt::Step::ask);
  batch_open_ = true;
  client_.transaction->touch({client_.backend.versions.now(), client_.worker.now});
  return client_.attempt.progress.question->text;
}

void Policy::question_answered(std::vector<std::string> row) const {
  Question* const question = client_.attempt.progress.question.get();
  if (question == nullptr) return;
  question->planned->question_refused = row.empty();
  question->answer = std::move(row);
}

void Policy::question_failed(Refusal error) const {
  if (Question* const question = client_.attempt.progress.question.get()) question->failure = std::move(error);
}

Refusal Policy::take_failure() {
  Refusal error = client_.attempt.progress.question->failure.value_or(Refusal());
  withdraw();
  return error;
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
  client_.tracker.probed({row, probe_sent_, transaction().may_be_open(), !client_.server.has_old_privileges()});
}

void Policy::start_discard() {
  client_.attempt.set_done(Attempt::Step::discard_plans);
  batch_open_ = true;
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

void Policy::answered(InFlightStatement& statement, Verdict verdict) {
  // Its commit must still be held.
  assert(statement.planned && !is_drained());
  const analysis::Plan& plan = statement.planned->plan;
  const bool succeeded = verdict == Verdict::succeeded;
  const cache::Instant now = client_.worker.now;
  if (plan.effects.uses_tables) --client_.running_statements;
  // In a pipeline the server starts on a statement when it has finished the one before.
  const auto took = now - std::max(statement.sent, std::exchange(last_answered_, now));
  statement.traffic.microseconds = std::chrono::duration_cast<std::chrono::microseconds>(took).count();
  if (statement.fill) {
    statement.fill->facts().rows = statement.traffic.rows;
    statement.fill->facts().microseconds = std::min<std::uint64_t>(statement.traffic.microseconds, UINT32_MAX);
    statement.reason = statement.fill->finish(succeeded);
    if (statement.fill->was_counted_in_vain()) note_vain_count(*statement.planned);
  }
  judge_writes(statement, verdict);
  if (verdict != Verdict::not_run && writes().may_have_run_new_code(plan, statement.planned_at)) ran_new_code();
  counter_.answered(statement, succeeded);
  if (client_.background != nullptr) client_.background->result = result_of_fill(statement.reason);
  client_.server.answered(plan, verdict, statement.results);
  client_.tracker.answered(plan, verdict, statement.meaning);
  local_.answered(statement, verdict);
  if (verdict == Verdict::not_run) client_.transaction->not_run();
  if (!succeeded) return;
  planner_.succeeded(plan);
  if (client_.transaction->succeeded(plan)) client_.commits.transaction_ended();
  if (plan.effects.kills) client_.backend.waiters.cancel(std::to_string(*plan.effects.kills));
}

void Policy::ready(ServerStatus status) {
  client_.commits.answered();
  const bool drained = is_drained();
  if (drained && status.certain) client_.commits.server_shows(!status.is_surely_idle());
  client_.transaction->ready(status, drained);
  client_.tracker.ready(status, drained);
  if (std::exchange(state_unanswered_, false) && client_.backend.engine == Engine::mysql) state_changed();
  local_.ready(status, drained);
}

void Policy::state_changed() {
  client_.tracker.forget();
  planner_.privileges_read();
}

void Policy::lose_settings() {
  client_.tracker.sent(analysis::Effects{.state = analysis::StateChange::settings, .sets_any = true});
  // With nothing under way, no later rollback can undo the change.
  if (is_drained() && transaction().status().is_surely_idle()) client_.tracker.ready(transaction().status(), true);
}

std::string_view Policy::activity() const {
  if (waiting() || client_.server.is_acquiring()) return "waiting";
  if (!is_drained()) return "active";
  return transaction().status().transaction == ServerStatus::Transaction::idle ? "idle" : "in transaction";
}

std::optional<std::uint64_t> Policy::current_digest() const {
  if (waiting() || client_.server.is_acquiring()) return offered_digest_;
  return is_drained() ? std::nullopt : std::optional(sent_digest_);
}

cache::SnapshotTime Policy::begin_offer(const Statement& statement) {
  const invalidation::Versions& versions = client_.backend.versions;
  const cache::SnapshotTime now{versions.now(), client_.worker.now};
  client_.attempt.end_wait();
  if (!is_same_epoch(versions, client_.tracker.read_at()) && !client_.attempt.has_done(Attempt::Step::probe))
    enter_epoch();
  // Any other has been read under the state as it was.
  if (statement.origin) client_.tracker.recall();
  return now;
}

// A trigger that was made outside Cistern may have fired before the catalog showed it. A pool closes its other
// connections itself.
void Policy::enter_epoch() {
  client_.tracker.outdate(state_follows_catalog_);
  if (!first_relayed_ || client_.backend.versions.unstamped_since(invalidation::new_code, *first_relayed_)) return;
  first_relayed_.reset();
  client_.server.is_attached() ? ran_new_code() : lose_settings();
}

void Policy::ran_new_code() {
  lose_settings();
  client_.server.ran_new_code();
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
  if (transaction().may_be_open() && transaction().snapshot_state() == Transaction::Snapshot::unknown &&
      keeps_snapshot(offer) && (client_.server.deferred().has_transaction() || transaction().begins_implicitly()))
    return {Action::begin_snapshot};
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
  if (transaction().may_be_open() || transaction().wrote()) {
    if (std::optional<Decision> instead = check_visibility(offer, serve)) return std::move(*instead);
  }
  if (offer.planned().refreshes_or_verifies) [[unlikely]] {
    const rules::Rule& rule = *offer.planned().rule;
    if (rule.verify > 0 && is_to_be_verified(client_, rule, serve.outcome)) return verify(offer, &entry);
    if (rule.refresh && serve.outcome != stats::Outcome::stale) StaleEntries(client_).schedule_refresh(offer, entry);
  }
  if (client_.background != nullptr) [[unlikely]] {
    client_.background->result = {RefreshResult::Kind::done};
  } else {
    counter_.served(offer, entry, serve.outcome, key);
  }
  client_.transaction->hit();
  withdraw();
  return {Action::hit, &entry};
}

Decision Policy::verify(const Offer& offer, cache::EntryPtr entry) {
  const Action action = client_.with_server(Action::relay, &offer.statement);
  if (action != Action::relay) return {action};
  return relay(offer, Reason::verified, start_verification(client_, offer, std::move(entry)));
}

bool Policy::keeps_snapshot(const Offer& offer) const {
  return transaction().keeps_snapshot(state(), read_of(client_, offer, *offer.planned().rule));
}

std::optional<Decision> Policy::check_visibility(const Offer& offer, Serve serve) {
  if (transaction().wrote() &&
      (serve.outcome == stats::Outcome::stale || !is_apart_from_own_writes(client_, *serve.entry)))
    return bypass(offer, Reason::transaction_wrote);
  if (!keeps_snapshot(offer)) return std::nullopt;
  if (serve.outcome == stats::Outcome::stale || !is_in_snapshot(client_, offer, *serve.entry))
    return bypass(offer, Reason::isolation_level);
  // Until the server has taken the snapshot, a commit could come between it and the entry.
  if (transaction().snapshot_state() == Transaction::Snapshot::unknown)
    return Decision{client_.with_server(Action::take_snapshot)};
  if (const Action action = client_.once(client_.server.catch_up(), Action::hit); action != Action::hit)
    return Decision{action};
  if (const std::optional<LookupResult> result = check_fleet_behind(client_, *serve.entry))
    return std::holds_alternative<Action>(*result) ? Decision{Action::wait} : bypass(offer, Reason::not_current);
  return std::nullopt;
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
  if (plan_old_values_read(client_, offer)) return {Action::ask};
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
  const analysis::Plan& plan = offer.plan();
  std::unique_ptr<Intent> intent = std::move(client_.attempt.progress.intent);
  const std::unique_ptr<Question> question = std::move(client_.attempt.progress.question);
  withdraw();
  const std::shared_ptr<const State> before = client_.tracker.current();
  const auto meaning = before->known ? std::optional(before->meaning) : std::nullopt;
  std::shared_ptr<Recording> recording = local_.sent(offer, is_drained());
  batch_open_ = true;
  if (plan.effects.uses_tables) ++client_.running_statements;
  if (plan.effects.state != analysis::StateChange::none) state_unanswered_ = true;
  client_.server.sent(plan, offer.request.parameters);
  sent_digest_ = plan.digest;
  if (!first_relayed_) first_relayed_ = offer.now.stamp;
  client_.transaction->touch(offer.now);
  client_.transaction->sent(plan, *before);
  const SentWrites sent = writes().sent(offer, std::move(intent), question.get());
  planner_.sent(plan);
  return {Action::relay,
          nullptr,
          {offer.statement.planned, std::move(fill), std::move(recording), reason, offer.now.time, counter_.sent(offer),
           offer.now.stamp, sent, meaning}};
}

void Policy::judge_writes(InFlightStatement& statement, Verdict verdict) {
  const analysis::Plan& plan = statement.planned->plan;
  if (verdict != Verdict::succeeded) client_.prepared_transaction.reset();
  // A trigger that the plan does not know of may have run all the same.
  const bool matched_no_row = verdict == Verdict::succeeded && plan.counts_its_changes && statement.affected == 0 &&
                              statement.traffic.rows == 0 && !statement.writes.mark_everything &&
                              client_.backend.versions.unchanged_since(plan.definitions, statement.planned_at);
  if (matched_no_row || changed_nothing(plan, verdict)) {
    if (client_.commits.withdraw(statement.writes.number)) statement.writes = {};
  } else if (!client_.backend.versions.unchanged_since(plan.user_code, statement.planned_at)) {
    // A statement that waited for a migration's lock runs the views and routines that the migration left.
    statement.writes.mark_everything = true;
    client_.commits.reached_anywhere();
    lose_settings();
    client_.server.settings_changed();
  }
}

}  // namespace cistern::policy
