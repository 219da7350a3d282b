// The part of `Policy` that keeps clients from waiting when an entry expires, or when the database is gone.
#include <algorithm>

#include "session/policy.hpp"

namespace cistern::session {

using observe::Outcome;
using std::chrono::milliseconds;

// Absent where another session could not be put in this one's state.
std::optional<Recipe> Policy::recipe_for(const Statement& statement, const Request& request,
                                         milliseconds max_age) const {
  constexpr std::size_t max_recipe_size = std::size_t{64} << 10U;
  if (loan_ == nullptr || background_ || !loan_->can_lose() ||
      statement.text.size() + request.wire[2].size() + request.wire[3].size() > max_recipe_size)
    return std::nullopt;
  Recipe recipe{loan_->want().profile->account,     loan_->want().settings,
                std::string(statement.text),        {},
                request.parameters.size(),          max_age,
                statement.planned->plan.digest_text};
  // A read outside a transaction gives the same, and leaves no snapshot behind.
  if (recipe.settings && recipe.settings->contains("autocommit")) {
    Settings settings = *recipe.settings;
    settings.erase("autocommit");
    recipe.settings = settings.empty() ? nullptr : std::make_shared<const Settings>(std::move(settings));
  }
  std::ranges::copy(request.wire, recipe.wire.begin());
  return recipe;
}

// On the first hit of each entry, so a key that nobody reads any more is let go.
void Policy::plan_renewal(const Statement& statement, const Request& request, const cache::Entry& entry) {
  const rules::Rule& rule = *statement.planned->rule;
  if (loan_ == nullptr || background_ || !loan_->can_lose() || !entry.claim_renewal()) return;
  // The new result must be there before the old expires. The key and the moment spread entries that came together.
  const milliseconds took(entry.facts().microseconds / 1000);
  const auto jitter = static_cast<std::int64_t>(
      (key_hash_ + static_cast<std::uint64_t>(entry.birth().time.time_since_epoch().count())) % 100);
  const milliseconds ahead = (rule.ttl / 10) + (rule.ttl * jitter / 1000) + (took * 3 / 2) + milliseconds(50);
  const milliseconds age = std::max(rule.ttl - ahead, rule.ttl / 4);
  if (std::optional<Recipe> recipe = recipe_for(statement, request, age / 2)) {
    backend_.refresher->renew(key_hash_, std::move(*recipe), entry.birth().time + age, &entry, rule.invalidate);
  }
}

bool Policy::may_revalidate(const cache::Entry& entry, const Planned& planned) const {
  const rules::Rule& rule = *planned.rule;
  return !background_ && rule.stale_while_revalidate.count() > 0 &&
         can_serve(entry, planned, rule.ttl + rule.stale_while_revalidate);
}

// Returns false if it is for this client to run the query.
bool Policy::revalidate(const Statement& statement, const Request& request, const cache::Entry& entry) {
  if (loan_ == nullptr || !loan_->can_lose()) return false;
  if (entry.is_being_revalidated()) return true;
  std::optional<Recipe> recipe = recipe_for(statement, request, statement.planned->rule->ttl);
  if (recipe && entry.claim_revalidation()) backend_.refresher->revalidate(key_hash_, std::move(*recipe));
  return recipe.has_value();
}

// A commit that was cut off by the outage has been acknowledged to nobody, so it does not count.
bool Policy::outlasts_outage(const cache::Entry& entry, const Planned& planned) const {
  const rules::Rule& rule = *planned.rule;
  return loan_ != nullptr && !background_ && desk_.now - entry.birth().time < rule.stale_if_error &&
         !cache::was_written(entry, backend_.versions, rule.invalidate) &&
         backend_.versions.unchanged_since(planned.flushes, entry.birth().stamp);
}

// The query runs in a session of its own, so that the client's survives if the server dies in the middle of it.
std::optional<Decision> Policy::guard_against_outage(Statement& statement, const Request& request, cache::Birth now,
                                                     const cache::Entry& entry) {
  if (loan_->transport().server_is_down() || (attempt_.delegated && attempt_.delegated->kind == Ending::Kind::outage)) {
    return serve(statement, request, now, entry, Outcome::stale);
  }
  // The result that it waited for may be past a short TTL already.
  const auto waited = std::chrono::ceil<milliseconds>(now.time - attempt_.arrived.value_or(now.time));
  if (attempt_.delegated && can_serve(entry, *statement.planned, statement.planned->rule->ttl + waited))
    return serve(statement, request, now, entry, Outcome::merged);
  if (attempt_.delegated || request.pipelined || transaction_.ran_statements()) return std::nullopt;
  std::optional<Recipe> recipe = recipe_for(statement, request, statement.planned->rule->ttl);
  if (!recipe) return std::nullopt;
  attempt_.delegated = std::make_shared<Ending>(Ending{Ending::Kind::postponed});
  await(fill_wait(), [&](auto done) {
    loan_->transport().run_in_background(std::move(*recipe),
                                         [result = attempt_.delegated, done = std::move(done)](const Ending& ending) {
                                           *result = ending;
                                           done();
                                         });
    return true;
  });
  return Decision{Action::wait};
}

// A background session sends nothing but a fill.
Decision Policy::decline(sql::Reason reason) {
  using enum sql::Reason;
  const bool passing = reason == write_in_progress || reason == schema_changing || reason == not_current ||
                       reason == catalog_unavailable || reason == waited_too_long;
  const Ending::Kind otherwise =
      reason == no_rule || reason == rule_says_no ? Ending::Kind::done : Ending::Kind::failed;
  background_->ending = {passing ? Ending::Kind::postponed : otherwise, std::string(sql::explain(reason).name)};
  withdraw();
  return {Action::cancel};
}

}  // namespace cistern::session
