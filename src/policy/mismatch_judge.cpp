#include "policy/mismatch_judge.hpp"

#include <algorithm>
#include <array>

#include "analysis/evictions.hpp"
#include "policy/backend.hpp"

namespace cistern::policy {
namespace {

// A commit is visible a moment before its writer can report it.
constexpr std::chrono::milliseconds reporting_time{500};
constexpr std::chrono::seconds longest_wait{10};

bool has_heard_of_writes(const Backend& backend, const Suspect& suspect) {
  const std::shared_ptr<const catalog::Published> catalog = suspect.catalog.lock();
  if (!catalog) return false;
  const catalog::Freshness& freshness = catalog->freshness();
  const cache::Instant until = suspect.mismatch.last_seen + reporting_time;
  return (freshness.feed != catalog::FeedState::required || freshness.followed() >= until) &&
         (backend.fleet == nullptr || backend.fleet->has_heard_until(until));
}

bool is_explained(const Backend& backend, const Suspect& suspect) {
  return !backend.versions.unchanged_since(suspect.tags, suspect.since);
}

void evict_tables(Backend& backend, const Suspect& suspect) {
  const std::shared_ptr<const catalog::Published> catalog = suspect.catalog.lock();
  const std::shared_ptr<const catalog::Schema> schema = catalog ? catalog->schema() : nullptr;
  if (!schema) return;
  const analysis::Plan& plan = suspect.planned->plan;
  invalidation::Hold hold(backend.versions, analysis::whole_table_tags(plan, *schema));
  // Such a rule heeds only definitions, which FLUSH CACHE TABLE marks too.
  if (!std::ranges::all_of(backend.rules.current()->rules(), &rules::Rule::invalidate)) {
    for (const std::string& table : plan.base_tables)
      hold.add(backend.versions, std::array{invalidation::definition_tag(table.substr(table.find('.') + 1))});
  }
  backend.versions.attribute(hold.tags(), invalidation::Writer::verify);
  if (backend.fleet != nullptr)
    backend.fleet->announce({.tags = {hold.tags().begin(), hold.tags().end()}, .known = backend.fleet->position()});
}

void decide(Backend& backend, Suspect suspect) {
  if (is_explained(backend, suspect)) return;
  // At expiry the TTL has kept its promise, and the other entries' will too.
  if (suspect.mismatch.found_by == stats::FoundBy::verify) evict_tables(backend, suspect);
  backend.mismatches.add(std::move(suspect.mismatch));
}

}  // namespace

void MismatchJudge::submit(Backend& backend, Suspect suspect) {
  if (is_explained(backend, suspect)) return;
  if (has_heard_of_writes(backend, suspect)) return decide(backend, std::move(suspect));
  const std::scoped_lock lock(mutex_);
  if (waiting_.size() < max_waiting) waiting_.push_back(std::move(suspect));
}

void MismatchJudge::poll(Backend& backend, cache::Instant now) {
  std::deque<Suspect> due;
  {
    const std::scoped_lock lock(mutex_);
    for (Suspect& suspect : std::exchange(waiting_, {})) {
      if (has_heard_of_writes(backend, suspect)) {
        due.push_back(std::move(suspect));
      } else if (now - suspect.mismatch.last_seen < longest_wait) {
        waiting_.push_back(std::move(suspect));
      }
    }
  }
  for (Suspect& suspect : due) decide(backend, std::move(suspect));
}

}  // namespace cistern::policy
