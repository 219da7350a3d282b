#include "policy/commit_tracker.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "analysis/row_tags.hpp"

namespace cistern::policy {

invalidation::WriteSet write_set_of(const analysis::Plan& plan, const analysis::Values& values,
                                    std::span<const invalidation::ListedColumn> old_values, invalidation::Stamp planned,
                                    bool doubtful) {
  invalidation::WriteSet writes{.change = plan.change, .first_writer = invalidation::Writer{plan.digest}};
  writes.tables.insert(plan.table_writes.begin(), plan.table_writes.end());
  writes.redefines.insert(plan.redefines.begin(), plan.redefines.end());
  if (!plan.table_writes.empty()) {
    std::vector<invalidation::Tag> rows;
    analysis::write_tags(plan, values, old_values, rows);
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
    commit->rows.absorb(std::move(commit->doubt));
    if (!commit->writes.premises.empty()) widen_to_tables(*commit);
    before_release(*commit);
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

std::uint64_t CommitTracker::send(const WriteSet& writes, bool may_commit, std::unique_ptr<Intent> intent) {
  undo_.reset();
  if (!writes.empty()) {
    undo_ = {uncommitted_, nullptr, open_ ? open_->writes : uncommitted_};
    add_uncommitted(writes);
  }
  if (open_) {
    hold(*open_, writes);
  } else if (may_commit && !uncommitted_.empty()) {
    hold(started(open_), uncommitted_);
  }
  if (open_ && intent) open_->intents.push_back(std::move(intent));
  if (undo_) undo_->commit = open_.get();
  return ++sends_;
}

bool CommitTracker::withdraw(std::uint64_t number) {
  if (number != sends_ || !undo_) return false;
  uncommitted_ = std::move(undo_->uncommitted);
  if (undo_->commit != nullptr) {
    undo_->commit->writes = std::move(undo_->commit_writes);
    undo_->commit->is_narrowed = true;
  }
  undo_.reset();
  forget_reach_if_settled();
  return true;
}

void CommitTracker::server_shows(bool transaction_is_open) {
  const End end = std::exchange(end_, End::unexpected);
  if (transaction_is_open) return;
  if (end == End::unexpected && !uncommitted_.empty()) {
    send({}, true, nullptr);
    seal(true);
    answered();
  }
  transaction_ended();
}

void CommitTracker::transaction_ended() {
  if (uncommitted_.empty()) return;
  uncommitted_ = {};
  if (undo_) undo_->uncommitted = {};
  forget_reach_if_settled();
}

void CommitTracker::reached_anywhere() {
  undo_.reset();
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
  if (!uncommitted_.empty() || commit_unanswered()) return;
  any_database_.reset();
  lease_.reset();
  leased_.clear();
}

LeaseUse* CommitTracker::extend_lease(const WriteSet& writes) {
  if (writes.empty() && uncommitted_.empty()) return nullptr;
  for (const WriteSet* each : {&writes, &std::as_const(uncommitted_)}) {
    leased_.insert(each->tables.begin(), each->tables.end());
    if (each->change || may_reach_further(*each)) leased_.insert(invalidation::all_rows);
    if (each->change) leased_.insert(invalidation::all_definitions);
  }
  lease_ = backend_.fleet->lease(leased_.sequence());
  return lease_.get();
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
  if (may_reach_further(all)) notice.tags.push_back(invalidation::all_rows);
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
  // Should memory run out here, it still counts as unanswered.
  if (Commit* const oldest = sealed_.front().get()) {
    if (undo_ && undo_->commit == oldest) undo_.reset();
    settle_holds(*oldest);
    if (!oldest->writes.empty()) announce(*oldest, {});
  }
  const std::unique_ptr<Commit> commit = std::move(sealed_.front());
  sealed_.erase(sealed_.begin());
  if (!commit) return;
  forget_reach_if_settled();
  if (commit->writes.change) {
    backend_.catalog.reload(database_, std::move(*commit->writes.change), std::move(commit->definitions));
  }
}

void CommitTracker::hold(Commit& commit, const WriteSet& writes) {
  commit.writes.merge(writes);
  if (commit.watch) {
    // A watch covers only what the commit had when it began.
    if (!writes.empty()) widen_to_tables(commit);
  } else if (!writes.premises.empty()) {
    // In this order, either the watch or the check sees a commit that moves the row.
    commit.watch = backend_.premises.watch(commit.writes);
    if (!backend_.versions.unchanged_since(writes.premises.sequence(), writes.learnt)) widen_to_tables(commit);
  }
  commit.definitions.add(backend_.versions, writes.redefines.sequence());
  commit.rows.add(backend_.versions,
                  commit.writes.grain == WriteSet::Grain::tables ? commit.writes.marks() : writes.marks());
  if (may_reach_further(writes)) commit.doubt.add(backend_.versions, std::array{invalidation::all_rows});
}

bool CommitTracker::may_reach_further(const WriteSet& writes) const {
  return !backend_.versions.unchanged_since(writes.definitions.sequence(), writes.planned);
}

void CommitTracker::widen_to_tables(Commit& commit) {
  commit.writes.grain = WriteSet::Grain::tables;
  commit.rows.add(backend_.versions, commit.writes.marks());
}

// Leaves it holding just what it has to stamp.
void CommitTracker::settle_holds(Commit& commit) {
  if (commit.is_narrowed) {
    std::exchange(commit.rows, {backend_.versions, commit.writes.marks()}).cancel();
    std::exchange(commit.definitions, {backend_.versions, commit.writes.redefines.sequence()}).cancel();
  }
  if (may_reach_further(commit.writes)) commit.rows.add(backend_.versions, std::array{invalidation::all_rows});
  commit.doubt.cancel();
  // A change feed marks without holding. A commit that is still held will be stamped after this one is visible.
  const auto is_unstamped = [&](invalidation::Tag tag) {
    return backend_.versions.unstamped_since(tag, commit.writes.learnt);
  };
  if (!std::ranges::all_of(commit.writes.premises, is_unstamped)) widen_to_tables(commit);
  before_release(commit);
}

void CommitTracker::before_release(Commit& commit) {
  backend_.premises.releasing(commit.rows.tags(), commit.watch, backend_.versions);
  for (const invalidation::Tag tag : commit.rows.tags()) backend_.versions.attribute(tag, commit.writes.writer_of(tag));
}

}  // namespace cistern::policy
