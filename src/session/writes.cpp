#include "session/writes.hpp"

#include <algorithm>
#include <array>

namespace cistern::session {
namespace {

constexpr std::size_t max_row_tags = 4096;
constexpr std::size_t max_changed_names = 1024;

void merge_change(catalog::Change& into, const catalog::Change& change) {
  into.privileges = into.privileges || change.privileges;
  into.anything = into.anything || change.anything || into.names.size() + change.names.size() > max_changed_names;
  if (!into.anything) into.names.insert(into.names.end(), change.names.begin(), change.names.end());
}

}  // namespace

WriteSet WriteSet::of(const sql::Plan& plan, const sql::Values& values, cache::Stamp planned, bool doubtful) {
  WriteSet writes{.change = plan.change};
  writes.tables.insert(plan.table_writes.begin(), plan.table_writes.end());
  writes.redefines.insert(plan.redefines.begin(), plan.redefines.end());
  if (!plan.table_writes.empty()) {
    std::vector<cache::Tag> rows;
    sql::write_tags(plan, values, rows);
    writes.rows.insert(rows.begin(), rows.end());
  }
  // A schema change that writes no rows redefines what it rests on, so only an earlier one can put it in doubt.
  if (!plan.change || !plan.table_writes.empty()) {
    writes.definitions.insert(plan.definitions.begin(), plan.definitions.end());
    writes.planned = planned;
  }
  if (doubtful) {
    writes.tables.insert(cache::all_rows);
    writes.rows.insert(cache::all_rows);
    if (writes.change) {
      writes.change->anything = true;
      writes.redefines.insert(cache::all_definitions);
    }
  }
  return writes;
}

void WriteSet::merge(const WriteSet& other) {
  by_table = by_table || other.by_table || rows.size() + other.rows.size() > max_row_tags;
  if (!by_table) rows.insert(other.rows.begin(), other.rows.end());
  tables.insert(other.tables.begin(), other.tables.end());
  definitions.insert(other.definitions.begin(), other.definitions.end());
  planned = std::min(planned, other.planned);
  redefines.insert(other.redefines.begin(), other.redefines.end());
  if (other.change) merge_change(change ? *change : change.emplace(), *other.change);
}

Writes::~Writes() {
  seal(false);
  cache::Hold hold;
  for (const auto& commit : sealed_) {
    if (!commit) continue;
    announce(*commit, server_connection_);
    hold.absorb(std::move(commit->rows));
    hold.absorb(std::move(commit->definitions));
  }
  if (!hold.empty()) backend_.catalog.outlive(server_connection_, database_, std::move(hold));
}

bool Writes::commit_unanswered() const {
  return open_ || std::ranges::any_of(sealed_, [](const auto& commit) { return commit != nullptr; });
}

bool Writes::redefines(std::span<const cache::Tag> definitions) const {
  return std::ranges::any_of(definitions, [&](cache::Tag tag) { return uncommitted_.redefines.contains(tag); });
}

void Writes::send(const WriteSet& writes, bool may_commit, std::shared_ptr<void> intent) {
  if (!writes.empty()) uncommitted_.merge(writes);
  if (open_) {
    hold(*open_, writes);
  } else if (may_commit && !uncommitted_.empty()) {
    hold(started(open_), uncommitted_);
  }
  if (open_ && intent) open_->intents.push_back(std::move(intent));
}

void Writes::reached_anywhere() {
  const WriteSet anything{.rows = {cache::all_rows}, .tables = {cache::all_rows}};
  uncommitted_.merge(anything);
  const auto widen = [&](std::unique_ptr<Commit>& commit) { hold(started(commit), anything); };
  std::ranges::for_each(sealed_, widen);
  if (open_ || sealed_.empty()) widen(open_);
}

Writes::Commit& Writes::started(std::unique_ptr<Commit>& commit) const {
  if (commit) return *commit;
  commit = std::make_unique<Commit>();
  if (backend_.fleet != nullptr) commit->known = backend_.fleet->position();
  return *commit;
}

std::optional<Notice> Writes::would_hold(const WriteSet& writes, bool may_commit) const {
  if (!open_ && !may_commit) return std::nullopt;
  WriteSet all = writes;
  if (!open_) all.merge(uncommitted_);
  if (all.empty()) return std::nullopt;
  Notice notice = notice_of(all, backend_.fleet->position());
  if (!backend_.versions.unchanged_since(all.definitions.sequence(), all.planned))
    notice.tags.push_back(cache::all_rows);
  return notice;
}

Notice Writes::notice_of(const WriteSet& writes, Position known) const {
  return {{writes.marks().begin(), writes.marks().end()},
          writes.definitions.sequence(),
          known,
          writes.redefines.sequence(),
          writes.change,
          database_};
}

Notice Writes::notice_of(const Commit& commit) const {
  Notice notice = notice_of(commit.writes, commit.known);
  if (std::ranges::binary_search(commit.rows.tags(), cache::all_rows)) notice.tags = {cache::all_rows};
  return notice;
}

// `server_connection` is given for a commit that has no answer. The feed is left to mark that one again.
void Writes::announce(const Commit& commit, std::optional<std::uint64_t> server_connection) {
  const std::uint64_t id = server_connection ? 0 : commit.id;
  if (backend_.fleet == nullptr && id == 0) return;
  Notice notice = notice_of(commit);
  notice.server_connection = server_connection;
  notice.commit_id = id;
  backend_.carried.add(notice);
  if (backend_.fleet != nullptr) backend_.fleet->announce(std::move(notice));
}

void Writes::seal(bool transaction_may_go_on) {
  sealed_.push_back(std::move(open_));
  if (!transaction_may_go_on) transaction_ended();
}

void Writes::answered() {
  if (sealed_.empty()) return;
  const std::unique_ptr<Commit> commit = std::move(sealed_.front());
  sealed_.erase(sealed_.begin());
  if (!commit) return;
  widen_if_redefined(*commit, commit->writes);
  announce(*commit, {});
  if (commit->writes.change) {
    backend_.catalog.reload(database_, std::move(*commit->writes.change), std::move(commit->definitions));
  }
}

void Writes::hold(Commit& commit, const WriteSet& writes) {
  commit.writes.merge(writes);
  commit.definitions.add(backend_.versions, writes.redefines.sequence());
  commit.rows.add(backend_.versions, commit.writes.by_table ? commit.writes.marks() : writes.marks());
  widen_if_redefined(commit, writes);
}

void Writes::widen_if_redefined(Commit& commit, const WriteSet& writes) {
  if (!backend_.versions.unchanged_since(writes.definitions.sequence(), writes.planned)) {
    commit.rows.add(backend_.versions, std::array{cache::all_rows});
  }
}

}  // namespace cistern::session
