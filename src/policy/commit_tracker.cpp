#include "policy/commit_tracker.hpp"

#include <algorithm>
#include <array>

namespace cistern::policy {

invalidation::WriteSet write_set_of(const sql::Plan& plan, const sql::Values& values, invalidation::Stamp planned,
                                    bool doubtful) {
  invalidation::WriteSet writes{.change = plan.change};
  writes.tables.insert(plan.table_writes.begin(), plan.table_writes.end());
  writes.redefines.insert(plan.redefines.begin(), plan.redefines.end());
  if (!plan.table_writes.empty()) {
    std::vector<invalidation::Tag> rows;
    sql::write_tags(plan, values, rows);
    writes.rows.insert(rows.begin(), rows.end());
  }
  // A schema change that writes no rows redefines what it rests on, so only an earlier one can put it in doubt.
  if (!plan.change || !plan.table_writes.empty()) {
    writes.definitions.insert(plan.definitions.begin(), plan.definitions.end());
    writes.planned = planned;
  }
  if (doubtful) {
    writes.widen_to_all_rows();
    if (writes.change) {
      writes.change->anything = true;
      writes.redefines.insert(invalidation::all_definitions);
    }
  }
  return writes;
}

CommitTracker::~CommitTracker() {
  seal(false);
  invalidation::Hold hold;
  for (const auto& commit : sealed_) {
    if (!commit) continue;
    announce(*commit, server_connection_);
    hold.absorb(std::move(commit->rows));
    hold.absorb(std::move(commit->definitions));
  }
  if (!hold.empty()) backend_.catalog.outlive(server_connection_, database_, std::move(hold));
}

bool CommitTracker::commit_unanswered() const {
  return open_ || std::ranges::any_of(sealed_, [](const auto& commit) { return commit != nullptr; });
}

bool CommitTracker::redefines(std::span<const invalidation::Tag> definitions) const {
  return std::ranges::any_of(definitions, [&](invalidation::Tag tag) { return uncommitted_.redefines.contains(tag); });
}

void CommitTracker::send(const WriteSet& writes, bool may_commit, std::unique_ptr<Intent> intent) {
  if (!writes.empty()) add_uncommitted(writes);
  if (open_) {
    hold(*open_, writes);
  } else if (may_commit && !uncommitted_.empty()) {
    hold(started(open_), uncommitted_);
  }
  if (open_ && intent) open_->intents.push_back(std::move(intent));
}

void CommitTracker::reached_anywhere() {
  WriteSet anything;
  anything.widen_to_all_rows();
  add_uncommitted(anything);
  const auto widen = [&](std::unique_ptr<Commit>& commit) { hold(started(commit), anything); };
  std::ranges::for_each(sealed_, widen);
  if (open_ || sealed_.empty()) widen(open_);
}

void CommitTracker::add_uncommitted(const WriteSet& writes) {
  uncommitted_.merge(writes);
  if (!any_database_ && writes.tables.contains(invalidation::all_rows)) any_database_.emplace(backend_.used_databases);
}

void CommitTracker::forget_reach_if_settled() {
  if (uncommitted_.empty() && !commit_unanswered()) any_database_.reset();
}

CommitTracker::Commit& CommitTracker::started(std::unique_ptr<Commit>& commit) const {
  if (commit) return *commit;
  commit = std::make_unique<Commit>();
  if (backend_.fleet != nullptr) commit->known = backend_.fleet->position();
  return *commit;
}

std::optional<Notice> CommitTracker::would_hold(const WriteSet& writes, bool may_commit) const {
  if (!open_ && !may_commit) return std::nullopt;
  WriteSet all = writes;
  if (!open_) all.merge(uncommitted_);
  if (all.empty()) return std::nullopt;
  Notice notice = notice_of(all, backend_.fleet->position());
  if (!backend_.versions.unchanged_since(all.definitions.sequence(), all.planned))
    notice.tags.push_back(invalidation::all_rows);
  return notice;
}

Notice CommitTracker::notice_of(const WriteSet& writes, Position known) const {
  return {{writes.marks().begin(), writes.marks().end()},
          writes.definitions.sequence(),
          known,
          writes.redefines.sequence(),
          writes.change,
          database_};
}

Notice CommitTracker::notice_of(const Commit& commit) const {
  Notice notice = notice_of(commit.writes, commit.known);
  if (std::ranges::binary_search(commit.rows.tags(), invalidation::all_rows)) notice.tags = {invalidation::all_rows};
  return notice;
}

// `server_connection` is given for a commit that has no answer. The feed is left to mark that one again.
void CommitTracker::announce(const Commit& commit, std::optional<std::uint64_t> server_connection) {
  const std::uint64_t id = server_connection ? 0 : commit.id;
  if (backend_.fleet == nullptr && id == 0) return;
  Notice notice = notice_of(commit);
  notice.server_connection = server_connection;
  notice.commit_id = id;
  backend_.carried.add(notice);
  if (backend_.fleet != nullptr) backend_.fleet->announce(std::move(notice));
}

void CommitTracker::seal(bool transaction_may_go_on) {
  sealed_.push_back(std::move(open_));
  if (!transaction_may_go_on) transaction_ended();
}

void CommitTracker::answered() {
  if (sealed_.empty()) return;
  const std::unique_ptr<Commit> commit = std::move(sealed_.front());
  sealed_.erase(sealed_.begin());
  if (!commit) return;
  widen_if_redefined(*commit, commit->writes);
  announce(*commit, {});
  forget_reach_if_settled();
  if (commit->writes.change) {
    backend_.catalog.reload(database_, std::move(*commit->writes.change), std::move(commit->definitions));
  }
}

void CommitTracker::hold(Commit& commit, const WriteSet& writes) {
  commit.writes.merge(writes);
  commit.definitions.add(backend_.versions, writes.redefines.sequence());
  commit.rows.add(backend_.versions,
                  commit.writes.grain == WriteSet::Grain::tables ? commit.writes.marks() : writes.marks());
  widen_if_redefined(commit, writes);
}

void CommitTracker::widen_if_redefined(Commit& commit, const WriteSet& writes) {
  if (!backend_.versions.unchanged_since(writes.definitions.sequence(), writes.planned)) {
    commit.rows.add(backend_.versions, std::array{invalidation::all_rows});
  }
}

}  // namespace cistern::policy
