// A session's writes, from the statement to the stamp.
//
// Tags are held from before the message that can commit them is sent until the server has answered it, and are
// stamped before the client hears. A *batch* is what the server answers at once: one command on MySQL, and everything
// up to a Sync or a Query on PostgreSQL.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/plan.hpp"
#include "invalidation/row_change.hpp"
#include "invalidation/write_set.hpp"
#include "policy/backend.hpp"

namespace cistern::policy {

// `planned` precedes the catalog that the plan came from. `doubtful`: that catalog is being replaced.
invalidation::WriteSet write_set_of(const analysis::Plan& plan, const analysis::Values& values,
                                    std::span<const invalidation::ListedColumn> old_values, invalidation::Stamp planned,
                                    bool doubtful);

class CommitTracker {
 public:
  using WriteSet = invalidation::WriteSet;

  CommitTracker(Backend& backend, std::string database) : backend_(backend), database_(std::move(database)) {}
  CommitTracker(const CommitTracker&) = delete;
  CommitTracker& operator=(const CommitTracker&) = delete;
  // A commit that is still unanswered stays held until its connection has left the server.
  ~CommitTracker();

  // Before sending anything: the server's id for the connection.
  void move_to(std::uint64_t server_connection) { server_connection_ = server_connection; }
  [[nodiscard]] bool commit_unanswered() const;
  // Whether the open transaction has changed one of these.
  [[nodiscard]] bool redefines(std::span<const invalidation::Tag> definitions) const;
  [[nodiscard]] bool batch_unanswered() const { return !sealed_.empty(); }

  // Before sending a statement. `may_commit`: it may commit its own writes and the transaction's earlier ones.
  // `intent` lives until the commit has been announced.
  // Returns a number for `withdraw`.
  std::uint64_t send(const WriteSet& writes, bool may_commit, std::unique_ptr<Intent> intent);
  // That statement changed nothing. Returns false if a later one has been sent, after which it still counts.
  bool withdraw(std::uint64_t number);
  [[nodiscard]] const WriteSet& uncommitted() const { return uncommitted_; }
  // What that would hold, if anything.
  [[nodiscard]] std::optional<Notice> would_hold(const WriteSet& writes, bool may_commit) const;
  // Has the fleet's lease cover these too, until they are committed or rolled back. Null if there is nothing to cover.
  LeaseUse* extend_lease(const WriteSet& writes);
  [[nodiscard]] std::size_t leased_tags() const { return leased_.size(); }
  // A statement that has been sent turns out to be able to write any row.
  void reached_anywhere();
  void seal(bool transaction_may_go_on);
  // Whether the open batch may commit rows.
  [[nodiscard]] bool commits_rows() const { return open_ && !open_->writes.tables.empty(); }
  // Whether the oldest unanswered batch may commit anything.
  [[nodiscard]] bool oldest_commits() const { return (sealed_.empty() ? open_ : sealed_.front()) != nullptr; }
  // A change feed will show that batch's commit under this id.
  void identify_oldest(std::uint64_t commit_id) { (sealed_.empty() ? open_ : sealed_.front())->id = commit_id; }
  // The server has answered the oldest sealed batch.
  void answered();
  // The statement being sent may end the transaction, and its writes are held if it commits them.
  void expect_end() { end_ = End::expected; }
  // The server has answered everything. A transaction that has ended unexpectedly is taken to have committed.
  void server_shows(bool transaction_is_open);
  void transaction_ended();

 private:
  struct Commit {
    WriteSet writes;
    invalidation::Hold rows;
    invalidation::Hold definitions;
    invalidation::Hold doubt;  // `all_rows`, while a definition that the writes rest on may be changing.
    bool is_narrowed = false;  // It holds more than `writes` needs.
    PremiseWatch::Ticket watch;
    Position known;
    std::uint64_t id = 0;
    std::vector<std::unique_ptr<Intent>> intents;
  };

  // What the last `send` changed.
  struct Undo {
    WriteSet uncommitted;
    Commit* commit = nullptr;
    WriteSet commit_writes;
  };
  enum class End : std::uint8_t { unexpected, expected };

  [[nodiscard]] Notice notice_of(const WriteSet& writes, Position known) const;
  [[nodiscard]] Notice notice_of(const Commit& commit) const;
  void announce(const Commit& commit, std::optional<std::uint64_t> server_connection);

  void add_uncommitted(const WriteSet& writes);
  void forget_reach_if_settled();
  Commit& started(std::unique_ptr<Commit>& commit) const;
  void hold(Commit& commit, const WriteSet& writes);
  [[nodiscard]] bool may_reach_further(const WriteSet& writes) const;
  void widen_to_tables(Commit& commit);
  void settle_holds(Commit& commit);
  void before_release(Commit& commit);

  Backend& backend_;
  std::string database_;
  std::uint64_t server_connection_ = 0;
  WriteSet uncommitted_;
  End end_ = End::unexpected;
  std::uint64_t sends_ = 0;
  std::optional<Undo> undo_;
  std::optional<UsedDatabases::AnyDatabase> any_database_;
  WriteSet::Tags leased_;
  std::unique_ptr<LeaseUse> lease_;
  std::unique_ptr<Commit> open_;                 // Null for a batch that commits nothing.
  std::vector<std::unique_ptr<Commit>> sealed_;  // Oldest first.
};

}  // namespace cistern::policy
