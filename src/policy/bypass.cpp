#include "policy/bypass.hpp"

#include <algorithm>

namespace cistern::policy {
namespace {

using sql::Reason;

bool has_settings(const State& state, const sql::Plan& plan) {
  return std::ranges::all_of(plan.settings, [&](const std::string& name) { return state.setting(name) != nullptr; });
}

// A probe is a SELECT, and would replace what such a statement asks for.
bool asks_about_last_statement(const Statement& statement) {
  const auto asks = [](const sql::Plan& plan) {
    return plan.effects.reads_diagnostics || plan.effects.reads_found_rows;
  };
  if (!asks(statement.planned->plan)) return false;
  if (!statement.needs_syntax || statement.syntax.encoding != sql::Encoding::unsafe) return true;
  // Text that cannot be read without a probe counts as asking for everything, so try the likely encoding.
  sql::Context likely{.syntax = statement.syntax, .find_prepared = [](std::string_view) { return std::nullopt; }};
  likely.syntax.encoding = sql::Encoding::utf8;
  return asks(sql::analyse(statement.text, likely));
}

// Whether the state is needed to tell that a prepared statement still means what it did.
bool has_meaning_to_keep(const ClientState& client, const Statement& statement) {
  if (!statement.origin || statement.origin->outdated) return false;
  const sql::Plan& plan = statement.planned->plan;
  if (client.backend.engine == Engine::postgres) return is_cacheable(plan) && plan.has_string_literals;
  return is_cacheable(plan) || client.server.needs_prepare_state();
}

}  // namespace

Reason bypass_under(const ClientState& client, const Offer& offer, const rules::Rule& rule) {
  if (offer.request.refusal != Reason::none) return offer.request.refusal;
  if (!client.tracker.knowable()) return Reason::unknown_state;
  if (client.is_doubtful(offer.plan(), offer.now.stamp)) return Reason::schema_changing;
  // After an error on MySQL, the probe will show whether the transaction is still there.
  if (!client.transaction->status().certain && !client.attempt.has_done(Attempt::Step::probe)) return Reason::none;
  return client.transaction->refusal(client.state(), {offer.request.shares_transaction, rule.allow_repeatable_read});
}

Reason bypass_by_state(const ClientState& client, const Statement& statement) {
  const State& state = client.state();
  if (!state.known || !state.cacheable) return Reason::unknown_state;
  if (!client.transaction->status().certain || !has_settings(state, statement.planned->plan))
    return Reason::unknown_state;
  return keeps_meaning(client, statement) ? Reason::none : Reason::prepared_in_other_state;
}

bool keeps_meaning(const ClientState& client, const Statement& statement) {
  if (!statement.origin) return true;
  // PostgreSQL fixes only the value of a literal.
  if (client.backend.engine == Engine::postgres && !statement.planned->plan.has_string_literals) return true;
  const State& now = client.state();
  const State& then = *statement.origin->state;
  return !statement.origin->outdated && now.known && then.known && now.meaning == then.meaning;
}

bool needs_probe(ClientState& client, const Statement& statement, bool may_cache) {
  const sql::Plan& plan = statement.planned->plan;
  const State& state = client.state();
  const ServerStatus& status = client.transaction->status();
  if (may_cache && state.known && status.certain && has_settings(state, plan)) return false;
  if (status.has_failed() || client.attempt.has_done(Attempt::Step::probe) || !client.tracker.can_probe()) return false;
  if (asks_about_last_statement(statement)) return false;
  if (may_cache) return client.tracker.want(plan.settings);
  if (state.known) return false;
  if (statement.needs_syntax || has_meaning_to_keep(client, statement)) return true;
  // On PostgreSQL a probe takes a snapshot, which is harmless only before a statement that takes one itself.
  const bool takes_snapshot = plan.is_read || sql::writes_only_rows(plan);
  return plan.wants_state && (takes_snapshot || client.backend.engine == Engine::mysql);
}

}  // namespace cistern::policy
