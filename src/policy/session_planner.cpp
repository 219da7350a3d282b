#include "policy/session_planner.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "policy/bypass.hpp"
#include "protocol/hash.hpp"

namespace cistern::policy {
namespace {

// Long enough for a reload after DDL, so that the next statement is planned exactly and evicts nothing else.
constexpr std::chrono::milliseconds catalog_wait{200};
constexpr std::size_t max_sql_prepared = 256;
constexpr std::size_t max_sql_prepared_size = std::size_t{64} << 10U;

// The definitions that decide which code a statement runs. A name that the catalog lacks may be a new view.
std::span<const invalidation::Tag> code_behind(const analysis::Plan& plan) {
  return plan.has_unresolved_name ? plan.definitions : plan.user_code;
}

// For a statement that is to share entries with no other.
std::uint64_t unique_columns(const ClientState& client) {
  return client.salt + client.worker.now.time_since_epoch().count();
}

}  // namespace

Statement& SessionPlanner::read(std::string_view text) const {
  const auto depends_on_syntax = [](char c) { return c == '\\' || static_cast<unsigned char>(c) >= 0x80; };
  client_.tracker.recall();
  using enum RecentStatements::Reading;
  RecentStatements& recent = client_.worker.statements;
  Attempt& attempt = client_.attempt;
  Statement& statement =
      recent.scanned(text, client_.state().syntax, attempt.has_done(Attempt::Step::scan) ? again : first);
  if (!recent.is_kept(statement)) attempt.set_done(Attempt::Step::scan);
  statement.needs_syntax = !client_.tracker.syntax_is_certain() && std::ranges::any_of(text, depends_on_syntax);
  const bool is_unreadable = statement.needs_syntax && client_.backend.engine == Engine::postgres;
  const analysis::Reason unread = is_unreadable ? analysis::Reason::unknown_state : analysis::Reason::none;
  // It may have a plan from another session. `plan` checks all else that a plan depends on.
  if (std::exchange(statement.unread, unread) != unread) statement.planned.reset();
  return statement;
}

const analysis::Plan& SessionPlanner::plan(Statement& statement) {
  statement.planned_at = client_.backend.versions.now();
  follow_catalog();
  // MySQL resolves a prepared statement's names as it did when it prepared it.
  const bool uses_origin =
      statement.origin && client_.backend.engine == Engine::mysql && !keeps_meaning(client_, statement);
  const auto& state = uses_origin ? statement.origin->state : client_.tracker.current();
  const auto find_prepared = [this](std::string_view name) {
    const auto found = prepared_.find(name);
    return found == prepared_.end() ? std::nullopt : std::optional(found->second);
  };
  Planner& planner = client_.worker.planner;
  if (!statement.planned || statement.planned_in != state || !planner.is_current(*statement.planned, client_.catalog)) {
    statement.planned = planner.plan(statement, *state, client_.catalog, find_prepared);
    statement.planned_in = state;
  }
  if (client_.transaction->wrote() && client_.commits.redefines(code_behind(statement.planned->plan)))
    statement.planned = planner.analyse(statement, *state, client_.catalog, find_prepared, true);
  return statement.planned->plan;
}

bool SessionPlanner::wait_for_catalog(const analysis::Plan& plan, invalidation::Stamp stamp, Use use) {
  const bool could_improve = plan.has_unresolved_name || plan.bypass == analysis::Reason::catalog_unavailable ||
                             client_.is_doubtful(plan, stamp);
  if (!could_improve || (!plan.effects.uses_tables && !plan.change)) return false;
  Attempt& attempt = client_.attempt;
  if (attempt.has_done(Attempt::Step::wait_for_catalog) || client_.transaction->wrote()) return false;

  // A rough plan would keep the statement from sharing entries, the session from hitting, or its connection pinned.
  const bool has_lasting_cost =
      use == Use::prepare ||
      (plan.effects.state == analysis::StateChange::unknowable && client_.backend.engine == Engine::mysql) ||
      client_.server.would_pin_for_good(plan.effects);
  // A reload of everything may take long, and has evicted every entry that a better plan could have kept.
  if (!has_lasting_cost && client_.backend.versions.is_held(invalidation::all_definitions)) return false;

  std::chrono::milliseconds limit = catalog_wait;
  if (has_lasting_cost && !client_.catalog.published->schema()) {
    const auto left = started_ + first_catalog_wait - client_.worker.now;
    limit = std::max(limit, std::chrono::ceil<std::chrono::milliseconds>(left));
  }
  const bool waits = attempt.wait<waits::ForCatalog>(
      limit, [this](auto done) { return client_.backend.catalog.await_load(client_.database, std::move(done)); });
  attempt.set_done(Attempt::Step::wait_for_catalog, waits);
  return waits;
}

void SessionPlanner::record_origin(Statement& statement) const {
  assert(statement.planned);
  const analysis::Plan& plan = statement.planned->plan;
  const bool is_rough = plan.has_unresolved_name || plan.bypass == analysis::Reason::catalog_unavailable ||
                        (plan.wants_state && !statement.planned_in->known);
  const bool knows_columns =
      plan.is_read && !is_rough && !client_.transaction->wrote() && !client_.is_doubtful(plan, statement.planned_at);
  statement.origin =
      Origin{statement.planned_in, knows_columns ? plan.columns_hash : unique_columns(client_), statement.planned_at};
}

bool SessionPlanner::confirm_origin(Statement& statement) const {
  if (!statement.origin || !client_.is_doubtful(statement.planned->plan, statement.origin->planned_at)) return true;
  statement.origin->columns = unique_columns(client_);
  return false;
}

std::uint64_t SessionPlanner::sharing_key(Statement& statement) {
  const analysis::Plan& plan = this->plan(statement);
  const State& state = client_.state();
  if (!state.known || !client_.tracker.knowable()) return 0;
  if (statement.unread != analysis::Reason::none || plan.has_unresolved_name || plan.lacks_usage) return 0;
  // MySQL fixes the type of a user variable when it prepares the statement.
  if (plan.effects.reads_user_variables) return 0;
  if (client_.is_doubtful(plan, statement.planned_at) || client_.commits.redefines(plan.definitions)) return 0;
  return protocol::hash(statement.text, protocol::hash(state.scope, state.meaning + plan.columns_hash));
}

void SessionPlanner::sent(const analysis::Plan& plan) {
  // Code that is not understood may prepare anything.
  if (plan.change && plan.change->anything && plan.effects.state != analysis::StateChange::none) prepared_.clear();
  for (const analysis::NamedStatement& named : plan.effects.prepares) forget_prepared(named.name);
  forget_deallocated(plan.effects);
}

void SessionPlanner::succeeded(const analysis::Plan& plan) {
  sent(plan);
  for (const analysis::NamedStatement& named : plan.effects.prepares) {
    forget_prepared(named.name);
    if (named.text && named.text->size() <= max_sql_prepared_size && prepared_.size() < max_sql_prepared)
      prepared_.emplace(named.name, *named.text);
  }
  // The order within the text is not known, so a name that it also deallocates counts as gone.
  forget_deallocated(plan.effects);
}

void SessionPlanner::forget_deallocated(const analysis::Effects& effects) {
  for (const std::string& name : effects.deallocates) name.empty() ? prepared_.clear() : forget_prepared(name);
}

void SessionPlanner::forget_prepared(std::string_view name) {
  if (const auto found = prepared_.find(name); found != prepared_.end()) prepared_.erase(found);
}

void SessionPlanner::privileges_read() {
  client_.privileges.read_again(client_.backend.versions.now());
  catalog_generation_.reset();
}

void SessionPlanner::follow_catalog() {
  const std::uint64_t generation = client_.catalog.published->generation();
  if (catalog_generation_ == generation) return;
  catalog_generation_ = generation;
  const std::shared_ptr<const catalog::Schema> schema = client_.catalog.published->schema();
  client_.catalog.schema = schema;
  if (schema && client_.backend.engine == Engine::mysql) client_.privileges.update(*schema, client_.server);
}

}  // namespace cistern::policy
