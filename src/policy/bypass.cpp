#include "policy/bypass.hpp"

#include <algorithm>

#include "policy/visibility.hpp"

namespace cistern::policy {
namespace {

using analysis::Reason;

bool has_settings(ClientState& client, const analysis::Plan& plan) {
  const auto is_known = [&](const std::string& name) { return client.tracker.setting(name) != nullptr; };
  return plan.settings.empty() || std::ranges::all_of(plan.settings, is_known);
}

// A probe is a SELECT, and would replace what such a statement asks for.
bool asks_about_last_statement(const Statement& statement) {
  const auto asks = [](const analysis::Plan& plan) {
    return plan.effects.reads_diagnostics || plan.effects.reads_found_rows;
  };
  if (!asks(statement.planned->plan)) return false;
  if (!statement.needs_syntax || statement.syntax.encoding != sql::Encoding::unsafe) return true;
  // Text that cannot be read without a probe counts as asking for everything, so try the likely encoding.
  analysis::Context likely{.syntax = statement.syntax, .find_prepared = [](std::string_view) { return std::nullopt; }};
  likely.syntax.encoding = sql::Encoding::utf8;
  return asks(analysis::analyse(statement.text, likely));
}

// Whether the state is needed to tell that a prepared statement still means what it did.
bool has_meaning_to_keep(const ClientState& client, const Statement& statement) {
  if (!statement.origin || statement.origin->outdated) return false;
  const analysis::Plan& plan = statement.planned->plan;
  if (client.backend.engine == Engine::postgres) return is_cacheable(plan) && plan.has_string_literals;
  return is_cacheable(plan) || client.server.needs_prepare_state();
}

}  // namespace

Reason bypass_under(const ClientState& client, const Offer& offer, const rules::Rule& rule) {
  if (offer.request.refusal != Reason::none) return offer.request.refusal;
  if (!client.tracker.knowable()) return Reason::unknown_state;
  if (client.is_doubtful(offer.plan(), offer.now.stamp)) return Reason::schema_changing;
  if (client.transaction->wrote() && client.commits.uncommitted().change) return Reason::transaction_wrote;
  // After an error on MySQL, the probe will show whether the transaction is still there.
  if (!client.transaction->status().certain && !client.attempt.has_done(Attempt::Step::probe)) return Reason::none;
  return client.transaction->refusal(client.state(), read_of(client, offer, rule));
}

Reason bypass_by_state(ClientState& client, const Statement& statement) {
  const State& state = client.state();
  if (!state.known || !state.cacheable) return Reason::unknown_state;
  if (!client.transaction->status().certain || !has_settings(client, statement.planned->plan))
    return Reason::unknown_state;
  const bool has_old_plans =
      statement.planned->plan.effects.leaves_plans && client.tracker.routine_plans_fit() != SessionPlans::Fit::suits;
  return keeps_meaning(client, statement) && !has_old_plans ? Reason::none : Reason::prepared_in_other_state;
}

bool keeps_meaning(const ClientState& client, const Statement& statement) {
  if (!statement.origin) return true;
  // PostgreSQL fixes only the value of a literal.
  if (client.backend.engine == Engine::postgres && !statement.planned->plan.has_string_literals) return true;
  const State& now = client.state();
  const State& then = *statement.origin->state;
  return !statement.origin->outdated && now.known && then.known && now.meaning == then.meaning;
}

bool needs_new_plans(const ClientState& client, const Statement& statement) {
  return statement.planned->plan.effects.leaves_plans && client.state().known &&
         client.tracker.routine_plans_fit() == SessionPlans::Fit::doubtful &&
         !client.attempt.has_done(Attempt::Step::discard_plans);
}

bool needs_probe(ClientState& client, const Statement& statement, bool may_cache) {
  const analysis::Plan& plan = statement.planned->plan;
  const State& state = client.state();
  const ServerStatus& status = client.transaction->status();
  if (may_cache && state.known && status.certain && has_settings(client, plan)) return false;
  if (status.has_failed() || client.attempt.has_done(Attempt::Step::probe) || !client.tracker.can_probe()) return false;
  if (asks_about_last_statement(statement)) return false;
  if (may_cache) return client.tracker.want(plan.settings);
  if (state.known) return false;
  // Later sessions can skip it only if it is known where it started from.
  if (plan.session.kind != analysis::SessionStatement::Kind::other && client.tracker.awaits_login_state() &&
      !statement.planned->rules->rules().empty() && !client.transaction->surely_open())
    return true;
  if (statement.needs_syntax || has_meaning_to_keep(client, statement)) return true;
  // On PostgreSQL a probe takes a snapshot, which is harmless only before a statement that takes one itself.
  const bool takes_snapshot = plan.is_read || analysis::writes_only_rows(plan) ||
                              (plan.change && plan.bypass == Reason::not_a_read && !plan.effects.sets_transaction);
  return plan.wants_state && (takes_snapshot || client.backend.engine == Engine::mysql);
}

}  // namespace cistern::policy
