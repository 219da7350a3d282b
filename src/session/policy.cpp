#include "session/policy.hpp"

#include <algorithm>
#include <random>
#include <utility>

namespace cistern::session {
namespace {

using sql::Reason;

// Long enough for a reload after DDL, so that the next statement is planned exactly and evicts nothing else.
constexpr std::chrono::milliseconds catalog_wait{200};
constexpr std::chrono::seconds intent_wait{2};
constexpr std::size_t max_sql_prepared = 256;
constexpr std::size_t max_sql_prepared_size = std::size_t{64} << 10U;

std::uint64_t random_salt() {
  thread_local std::mt19937_64 generator(
      [](std::random_device device) { return (std::uint64_t{device()} << 32U) | device(); }({}));
  return generator();
}

bool is_cacheable(const sql::Plan& plan) {
  return plan.bypass == Reason::none || plan.bypass == Reason::volatile_value;
}

// The definitions that decide which code a statement runs. A name that the catalog lacks may be a new view.
std::span<const cache::Tag> code_behind(const sql::Plan& plan) {
  return plan.has_unresolved_name ? plan.definitions : plan.user_code;
}

// A probe is a SELECT, and replaces what these ask for.
bool asks_about_last_statement(const Statement& statement) {
  const auto asks = [](const sql::Plan& plan) {
    return plan.effects.reads_diagnostics || plan.effects.reads_found_rows;
  };
  if (!asks(statement.planned->plan)) return false;
  if (!statement.needs_syntax || statement.syntax.encoding != sql::Encoding::unsafe) return true;
  // Text that cannot be read without a probe counts as asking for everything.
  sql::Context likely{.syntax = statement.syntax, .find_prepared = [](std::string_view) { return std::nullopt; }};
  likely.syntax.encoding = sql::Encoding::utf8;
  return asks(sql::analyse(statement.text, likely));
}

}  // namespace

Policy::Policy(Desk& desk, const cache::Waker& waker, const Identity& identity, sql::Syntax syntax,
               cache::Stamp login_began, Loan* loan)
    : desk_(desk),
      backend_(desk.backend),
      waker_(waker),
      loan_(loan),
      database_(identity.database),
      cancel_key_(identity.cancel_key),
      state_(backend_.name, identity, syntax),
      transaction_(backend_.engine),
      writes_(backend_, identity.database, identity.server_connection),
      catalog_{backend_.catalog.watch(identity.database)},
      started_(desk.now),
      login_began_(login_began),
      privileges_read_(backend_.versions.now()),
      private_salt_(random_salt()) {}

void Policy::welcome(const Welcome& welcome) { state_.probed(welcome.state, welcome.began, false); }

std::uint64_t Policy::sharing_key(Statement& statement) {
  const sql::Plan& plan = this->plan(statement);
  const State& state = *state_.current();
  if (!state.known || !state_.knowable() || statement.unread != Reason::none || plan.has_unresolved_name ||
      is_doubtful(plan, backend_.versions.now()) || writes_.redefines(plan.definitions)) {
    return 0;
  }
  return cache::hash(statement.text, cache::hash(state.scope, state.meaning + plan.columns_hash));
}

void Policy::read(Statement& statement, std::string_view text) const {
  const auto is_touchy = [](char c) { return c == '\\' || static_cast<unsigned char>(c) >= 0x80; };
  statement.text = text;
  statement.syntax = state_.current()->syntax;
  statement.needs_syntax = !state_.syntax_is_certain() && std::ranges::any_of(text, is_touchy);
  statement.unread = Reason::none;
  statement.origin.reset();
  statement.planned.reset();
  if (statement.needs_syntax && backend_.engine == Engine::postgres) statement.unread = Reason::unknown_state;
  sql::scan(text, statement.syntax, statement.scan);
}

const sql::Plan& Policy::plan(Statement& statement) {
  follow_catalog();
  // MySQL resolves a prepared statement's names as it did when it prepared it.
  const auto& state = statement.origin && backend_.engine == Engine::mysql && !keeps_meaning(statement)
                          ? statement.origin->state
                          : state_.current();
  const auto find_prepared = [this](std::string_view name) {
    const auto found = prepared_.find(name);
    return found == prepared_.end() ? std::nullopt : std::optional(found->second);
  };
  if (!statement.planned || statement.planned_in != state || !desk_.planner.is_current(*statement.planned, catalog_)) {
    statement.planned = desk_.planner.plan(statement, *state, catalog_, find_prepared);
    statement.planned_in = state;
  }
  if (transaction_.wrote() && writes_.redefines(code_behind(statement.planned->plan)))
    statement.planned = desk_.planner.analyse(statement, *state, catalog_, find_prepared, true);
  return statement.planned->plan;
}

Action Policy::prepare(Statement& statement, bool pipelined) {
  if (attempt_.waiting(desk_.now)) return Action::wait;
  const cache::Birth now = begin_offer();
  const sql::Plan& plan = this->plan(statement);
  if (await_catalog(plan, now.stamp, true)) return Action::wait;
  // Rules may change while the statement lives, so its origin matters whatever they say now.
  if (wants_probe(statement, plan.is_read || (loan_ != nullptr && backend_.engine == Engine::mysql)))
    return pipelined ? Action::drain : with_server(Action::probe);
  if (const Action action = with_server(Action::relay); action != Action::relay) return action;
  pin_origin(statement);
  withdraw();
  return Action::relay;
}

void Policy::pin_origin(Statement& statement) {
  const sql::Plan& plan = statement.planned->plan;
  const bool unsure = !plan.is_read || plan.has_unresolved_name || plan.bypass == Reason::catalog_unavailable ||
                      (plan.wants_state && !statement.planned_in->known) || transaction_.wrote() ||
                      is_doubtful(plan, backend_.versions.now());
  statement.origin =
      Origin{statement.planned_in, unsure ? private_salt_ + desk_.now.time_since_epoch().count() : plan.columns_hash};
}

Decision Policy::decide(Statement& statement, const Request& request) {
  if (attempt_.cancelled()) {
    withdraw();
    return {Action::cancel};
  }
  if (attempt_.waiting(desk_.now)) return {Action::wait};
  const cache::Birth now = begin_offer();
  const sql::Plan& plan = this->plan(statement);
  if (await_catalog(plan, now.stamp, false)) return {Action::wait};
  const bool needs_begun = (plan.effects.sets_transaction && !plan.effects.plain_begin) ||
                           (plan.effects.sets_savepoint && backend_.engine == Engine::mysql);
  if (needs_begun && transaction_.read_unseen()) {
    if (request.pipelined) return {Action::drain};
    if (const Action action = with_server(Action::relay); action != Action::relay) return {action};
    transaction_.caught_up();
    return {Action::catch_up};
  }

  Reason reason = refusal(statement, request, now.stamp);
  // Which rule matches may depend on the state.
  const bool undecided = !state_.current()->known && (reason == Reason::no_rule || reason == Reason::rule_says_no) &&
                         !statement.planned->rules->rules().empty();
  const bool rehearses = reason == Reason::no_rule && backend_.shadow != nullptr;
  const bool routes =
      loan_ != nullptr && statement.planned->rule && statement.planned->rule->to_replica && is_cacheable(plan);
  if (wants_probe(statement, reason == Reason::none || rehearses || routes || (undecided && is_cacheable(plan)))) {
    return {request.pipelined ? Action::drain : with_server(Action::probe)};
  }
  if (reason != Reason::transaction_failed && !keeps_meaning(statement)) statement.origin->outdated = true;
  if (rehearses) rehearse(statement, request, now);
  if (reason == Reason::none) reason = refusal_by_state(statement);
  if (reason == Reason::none) return look_up(statement, request, now);
  return relay(statement, request, now, reason);
}

void Policy::withdraw() {
  if (!attempt_.probed && !attempt_.listing && !attempt_.stopped_feeds) return;
  if (attempt_.arrived)
    desk_.recorder.latencies().waiting.add(
        std::chrono::duration_cast<std::chrono::microseconds>(desk_.now - *attempt_.arrived).count());
  attempt_ = {};
}

cache::Birth Policy::begin_offer() {
  const cache::Birth now{backend_.versions.now(), desk_.now};
  attempt_.signal.reset();
  // New schemas and grants change what PostgreSQL's search path comes to, and a new configuration its settings.
  // With a loan, the next connection will be a new login.
  if ((backend_.engine == Engine::postgres || loan_ != nullptr) && !attempt_.probed &&
      !backend_.versions.unchanged_since(cache::all_definitions, state_.read_at())) {
    state_.forget();
  }
  return now;
}

Action Policy::with_server(Action wanted, const Statement* statement, bool replica_will_do) {
  if (loan_ == nullptr) return wanted;
  switch (loan_->obtain(statement, replica_will_do)) {
    case Loan::Outcome::ready: break;
    // Only so that it can be cancelled: the pool has the deadline.
    case Loan::Outcome::waiting: start_waiting({}); return Action::wait;
    case Loan::Outcome::refused: withdraw(); return Action::refuse;
  }
  writes_.move_to(loan_->line()->server_connection);
  return wanted;
}

bool Policy::suits_replica(const Statement& statement, const Request& request) const {
  const Planned& planned = *statement.planned;
  return planned.rule && planned.rule->to_replica && is_cacheable(planned.plan) && !transaction_.may_be_open() &&
         !request.shares_transaction && !request.pipelined && request.refusal == Reason::none &&
         state_.current()->isolation != sql::Isolation::serializable && state_.current()->known;
}

void Policy::follow_catalog() {
  const std::uint64_t generation = catalog_.published->generation();
  if (catalog_generation_ == generation) return;
  catalog_generation_ = generation;
  const std::shared_ptr<const catalog::Schema> schema = catalog_.published->schema();
  catalog_.schema = schema;
  if (!schema || backend_.engine != Engine::mysql) return;
  const auto era = std::ranges::find_if(schema->privilege_eras, [&](const catalog::PrivilegeEra& candidate) {
    return cache::Stamp{candidate.from} <= login_began_ && privileges_read_ <= cache::Stamp{candidate.until};
  });
  privileges_ = era == schema->privilege_eras.end() ? private_salt_ : era->privileges;
  // Lines from earlier eras are not lent.
  if (loan_ != nullptr && !schema->privilege_eras.empty() && schema->privilege_eras.back().until == UINT64_MAX)
    privileges_ = schema->privilege_eras.back().privileges;
}

bool Policy::is_doubtful(const sql::Plan& plan, cache::Stamp stamp) const {
  return !backend_.versions.unchanged_since(plan.definitions, stamp);
}

bool Policy::await_catalog(const sql::Plan& plan, cache::Stamp stamp, bool preparing) {
  const bool could_improve =
      plan.has_unresolved_name || plan.bypass == Reason::catalog_unavailable || is_doubtful(plan, stamp);
  const bool uses_catalog = plan.effects.uses_tables || plan.change;
  if (!could_improve || !uses_catalog || attempt_.waited_for_catalog || transaction_.wrote()) return false;
  // A statement would keep entries of its own, or a session would be pinned or never hit again.
  const bool lasts = preparing || plan.effects.state == sql::StateChange::unknowable ||
                     (loan_ != nullptr && plan.effects.ties == sql::Tie::unknown_code);
  // Such a reload may take long, and there is no entry left to spare.
  if (!lasts && backend_.versions.is_held(cache::all_definitions)) return false;

  std::chrono::milliseconds limit = catalog_wait;
  if (lasts && !catalog_.published->schema())
    limit = std::max(limit, std::chrono::ceil<std::chrono::milliseconds>(started_ + first_catalog_wait - desk_.now));
  attempt_.waited_for_catalog =
      await(limit, [&](auto done) { return backend_.catalog.await_load(database_, std::move(done)); });
  return attempt_.waited_for_catalog;
}

bool Policy::await(std::chrono::milliseconds limit, const std::function<bool(std::function<void()>)>& ask) {
  auto signal = std::make_shared<std::atomic<bool>>(false);
  const bool due = ask([signal, wake = waker_] {
    *signal = true;
    wake();
  });
  if (!due) return false;
  attempt_.signal = std::move(signal);
  start_waiting(limit);
  return true;
}

// PostgreSQL refuses to drop a database that has a replication slot in use.
bool Policy::await_feeds_end(const sql::Effects& effects) {
  if (!effects.drops_database || std::exchange(attempt_.stopped_feeds, true)) return false;
  return await(intent_wait, [&](auto done) { return backend_.stop_feeds(*effects.drops_database, std::move(done)); });
}

bool Policy::await_intent(const Statement& statement, const Request& request, cache::Stamp stamp) {
  if (backend_.fleet == nullptr || !backend_.fleet->strict() || attempt_.intent) return false;
  const std::optional<WriteSet> writes = writes_of(statement, request, stamp);
  std::optional<Notice> notice =
      writes ? writes_.would_hold(*writes, may_commit(statement.planned->plan)) : std::nullopt;
  return notice && await(intent_wait, [&](auto done) {
           attempt_.intent = backend_.fleet->intend(std::move(*notice), std::move(done));
           return true;
         });
}

bool Policy::wants_probe(const Statement& statement, bool may_cache) {
  const sql::Plan& plan = statement.planned->plan;
  const bool known = state_.current()->known;
  if (may_cache && known && transaction_.status().certain && has_settings(plan)) return false;
  if (asks_about_last_statement(statement) || attempt_.probed || !state_.can_probe() ||
      transaction_.status().transaction == ServerStatus::Transaction::failed) {
    return false;
  }
  if (may_cache) return state_.want(plan.settings);
  if (known) return false;
  // A probe takes a snapshot, which is harmless only before a statement that takes one itself.
  const bool takes_snapshot = plan.is_read || (!plan.table_writes.empty() && !plan.change);
  const bool has_meaning_to_keep = statement.origin && !statement.origin->outdated &&
                                   (backend_.engine == Engine::mysql ? is_cacheable(plan) || loan_ != nullptr
                                                                     : is_cacheable(plan) && plan.has_string_literals);
  return statement.needs_syntax || has_meaning_to_keep ||
         (plan.wants_state && (takes_snapshot || backend_.engine == Engine::mysql));
}

void Policy::start_waiting(std::chrono::milliseconds limit) {
  attempt_.arrived = attempt_.arrived.value_or(desk_.now);
  attempt_.deadline = desk_.now + limit;
  if (!attempt_.listing) attempt_.listing = std::make_unique<Waiters::Listing>(backend_.waiters, cancel_key_, waker_);
}

Decision Policy::relay(Statement& statement, const Request& request, cache::Birth now, Reason reason,
                       std::unique_ptr<Fill> fill) {
  const sql::Plan& plan = statement.planned->plan;
  const sql::Effects& effects = plan.effects;
  if (!fill) {
    if (background_ != nullptr) return decline(reason);
    const Action action = with_server(Action::relay, &statement, loan_ != nullptr && suits_replica(statement, request));
    if (action != Action::relay) return {action};
    if (await_feeds_end(effects) || await_intent(statement, request, now.stamp)) return {Action::wait};
  }
  if (loan_ != nullptr) loan_->sent(plan);
  ++statements_;
  std::shared_ptr<void> intent = std::move(attempt_.intent);
  withdraw();
  batch_open_ = true;
  unanswered_work_ += effects.uses_tables ? 1 : 0;
  transaction_.touch(now);
  transaction_.sent(plan, *state_.current());

  if (const auto writes = writes_of(statement, request, now.stamp)) {
    if (writes->tables.contains(cache::all_rows)) backend_.used_databases.add_all(now.time);
    writes_.send(*writes, may_commit(plan), std::move(intent));
  }
  state_.sent(effects);
  state_unanswered_ = state_unanswered_ || effects.state != sql::StateChange::none;
  follow_prepared(plan, false);
  const std::uint64_t key = plan.is_read && backend_.shadow != nullptr ? hash_values(statement, request) : 0;
  return {Action::relay, nullptr, {statement.planned, std::move(fill), reason, now.time, key, now.stamp}};
}

// Absent for a statement that neither writes nor commits.
std::optional<WriteSet> Policy::writes_of(const Statement& statement, const Request& request,
                                          cache::Stamp stamp) const {
  const sql::Plan& plan = statement.planned->plan;
  const bool writes_known = !plan.table_writes.empty() || plan.change;
  // A view or a routine that is being replaced may write after all.
  const std::vector<cache::Tag>& basis = writes_known ? plan.definitions : plan.user_code;
  // DDL that runs nothing may follow other DDL on its table.
  const bool is_unconfirmed = !basis.empty() && desk_.now > catalog_.published->freshness().catalog_until.load();
  const bool doubtful = is_unconfirmed || !backend_.versions.unchanged_since(basis, stamp) ||
                        writes_.redefines(plan.change && plan.table_writes.empty() ? plan.user_code : basis);
  if (writes_known || doubtful) {
    const sql::Values values{statement.text, statement.scan.literals, request.parameters};
    return WriteSet::of(plan, values, stamp, doubtful);
  }
  return plan.effects.may_commit ? std::optional(WriteSet()) : std::nullopt;
}

void Policy::follow_prepared(const sql::Plan& plan, bool succeeded) {
  if (plan.change && plan.change->anything && plan.effects.state != sql::StateChange::none) prepared_.clear();
  for (const sql::NamedStatement& named : plan.effects.prepares) {
    forget_prepared(named.name);
    if (succeeded && named.text && named.text->size() <= max_sql_prepared_size && prepared_.size() < max_sql_prepared) {
      prepared_.emplace(named.name, *named.text);
    }
  }
  for (const std::string& name : plan.effects.deallocates) {
    if (name.empty()) prepared_.clear();
    forget_prepared(name);
  }
}

void Policy::forget_prepared(std::string_view name) {
  if (const auto found = prepared_.find(name); found != prepared_.end()) prepared_.erase(found);
}

std::string Policy::start_probe() {
  attempt_.probed = true;
  probe_sent_ = backend_.versions.now();
  batch_open_ = true;
  transaction_.touch({probe_sent_, desk_.now});
  return state_.probe_query();
}

void Policy::probed(std::span<const std::string> row) { state_.probed(row, probe_sent_, transaction_.may_be_open()); }

void Policy::sent_preparation() {
  batch_open_ = true;
  transaction_.touch({backend_.versions.now(), desk_.now});
  transaction_.prepared();
}

void Policy::seal() {
  batch_open_ = false;
  writes_.seal(transaction_.may_be_open());
}

void Policy::answered(Ticket& ticket, bool succeeded) {
  const sql::Plan& plan = ticket.planned->plan;
  unanswered_work_ -= plan.effects.uses_tables ? 1 : 0;
  // In a pipeline the server starts on a statement when it has finished the one before.
  const auto took = desk_.now - std::max(ticket.sent, std::exchange(last_answered_, desk_.now));
  ticket.traffic.microseconds = std::chrono::duration_cast<std::chrono::microseconds>(took).count();
  if (ticket.fill) {
    ticket.fill->facts().rows = ticket.traffic.rows;
    ticket.fill->facts().microseconds = std::min<std::uint64_t>(ticket.traffic.microseconds, UINT32_MAX);
    ticket.reason = ticket.fill->finish(succeeded);
  }
  count_answer(ticket, succeeded);
  if (background_ != nullptr) {
    const bool stored = ticket.reason == Reason::none || ticket.reason == Reason::result_empty;
    background_->ending = {stored ? Ending::Kind::done : Ending::Kind::failed,
                           std::string(sql::explain(ticket.reason).name)};
  }
  if (!backend_.versions.unchanged_since(plan.user_code, ticket.planned_at)) ran_replaced_code();
  if (loan_ != nullptr) loan_->answered(plan, succeeded);
  if (!succeeded) return;
  follow_prepared(plan, true);
  if (transaction_.succeeded(plan)) writes_.transaction_ended();
  if (plan.effects.kills) backend_.waiters.cancel(std::to_string(*plan.effects.kills));
}

// A statement that waited for a migration's lock runs the views and routines that the migration left.
void Policy::ran_replaced_code() {
  writes_.reached_anywhere();
  state_.sent({.state = sql::StateChange::settings});
  if (loan_ != nullptr) loan_->settings_changed();
}

void Policy::ready(ServerStatus status) {
  writes_.answered();
  const bool drained = !batch_open_ && !writes_.batch_unanswered();
  const bool ended = status.certain && status.transaction == ServerStatus::Transaction::idle;
  if (drained && ended) writes_.transaction_ended();
  transaction_.ready(status, drained);
  state_.ready(ended, drained);
  if (std::exchange(state_unanswered_, false) && backend_.engine == Engine::mysql) state_changed();
}

bool Policy::is_followed() const {
  return backend_.feed != config::FeedMode::off && catalog_.published->freshness().feed == catalog::FeedState::required;
}

bool Policy::wants_transaction_id() const {
  if (!writes_.commits_rows() || !is_followed()) return false;
  const std::shared_ptr<const catalog::Schema> schema = catalog_.published->schema();
  return schema && schema->tells_transaction_ids;
}

void Policy::commit_identified(CommitKey key, std::uint64_t number) {
  if (!writes_.oldest_commits() || !is_followed()) return;
  if (const auto schema = catalog_.published->schema())
    writes_.identify_oldest(backend_.commit_id(key, number, *schema));
}

void Policy::state_changed() {
  state_.forget();
  privileges_read_ = backend_.versions.now();
  catalog_generation_.reset();
}

}  // namespace cistern::session
