#include "changes/commit_filter.hpp"

#include <algorithm>

#include "analysis/findings.hpp"

namespace cistern::changes {
namespace {

// Another member has logged a commit within about this long of the server's logging it.
constexpr std::chrono::milliseconds acknowledgement_time{20};
constexpr std::size_t max_reported = 1024;

std::vector<const catalog::Relation*> unpredicted_tables(const Commit& commit,
                                                         const std::vector<invalidation::Tag>& predicted) {
  const auto has = [&](invalidation::Tag tag) { return std::ranges::binary_search(predicted, tag); };
  std::vector<const catalog::Relation*> missed;
  if (has(invalidation::all_rows) || has(invalidation::all_definitions)) return missed;
  for (const catalog::Relation* table : commit.marks.logged_tables()) {
    if (analysis::is_cacheable(*table) && !has(invalidation::any_row_tag(table->id)) &&
        !has(invalidation::definition_tag(table->name.name)) &&
        !has(invalidation::definition_tag(table->name.schema, table->name.name)))
      missed.push_back(table);
  }
  return missed;
}

}  // namespace

void CommitFilter::add(Commit commit, Clock::time_point now) { waiting_.push_back({std::move(commit), now}); }

std::size_t CommitFilter::release(Clock::time_point now, std::vector<Commit>& outside) {
  std::size_t mispredicted = 0;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Verdict verdict = judge(waiting_.front(), now);
    if (verdict == Verdict::undecided) break;
    if (verdict != Verdict::carried) outside.push_back(std::move(waiting_.front().commit));
    mispredicted += verdict == Verdict::mispredicted ? 1 : 0;
  }
  return mispredicted;
}

CommitFilter::Verdict CommitFilter::judge(const Waiting& waiting, Clock::time_point now) {
  const Commit& commit = waiting.commit;
  if (commit.keys.empty() || !commit.marks.schema()) return Verdict::outside;
  // A session records its commit before it lets go of the tags, so this is asked first.
  const bool is_in_doubt = now < waiting.arrived + longest_doubt && may_be_claimed_soon(waiting);
  for (const auto& [key, number] : commit.keys) {
    const auto predicted = backend_.carried.find(backend_.commit_id(key, number, *commit.marks.schema()));
    if (!predicted) continue;
    const std::vector<const catalog::Relation*> missed = unpredicted_tables(commit, *predicted);
    if (missed.empty()) return Verdict::carried;
    // A connection is known from its earlier commits, which may have been to other tables.
    if (is_in_doubt) return Verdict::undecided;
    for (const catalog::Relation* table : missed) {
      if (reported_.size() < max_reported && reported_.insert(table->id).second)
        surprises_.push_back(table->name.schema + '.' + table->name.name);
    }
    return Verdict::mispredicted;
  }
  return is_in_doubt ? Verdict::undecided : Verdict::outside;
}

bool CommitFilter::may_be_claimed_soon(const Waiting& waiting) const {
  if (backend_.fleet != nullptr && !backend_.fleet->has_heard_until(waiting.arrived + acknowledgement_time))
    return true;
  const auto is_held = [this](invalidation::Tag tag) { return backend_.versions.is_held(tag); };
  const policy::Notice notice = waiting.commit.marks.finish(waiting.commit.marks.schema());
  return is_held(invalidation::all_rows) || is_held(invalidation::all_definitions) ||
         std::ranges::any_of(notice.tags, is_held) || std::ranges::any_of(notice.redefines, is_held);
}

}  // namespace cistern::changes
