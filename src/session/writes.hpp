// A session's writes, from the statement to the stamp.
//
// Tags are held from before the message that can commit them is sent until the server has answered it, and are
// stamped before the client hears. A *batch* is what the server answers at once: one command on MySQL, and everything
// up to a Sync or a Query on PostgreSQL.
#pragma once

#include <boost/container/flat_set.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "session/backend.hpp"
#include "sql/plan.hpp"

namespace cistern::session {

struct WriteSet {
  using Tags = boost::container::flat_set<cache::Tag, std::less<>, std::vector<cache::Tag>>;

  // `planned` precedes the catalog that the plan came from. `doubtful`: that catalog is being replaced.
  static WriteSet of(const sql::Plan& plan, const sql::Values& values, cache::Stamp planned, bool doubtful);

  [[nodiscard]] bool empty() const { return tables.empty() && !change; }
  [[nodiscard]] std::span<const cache::Tag> marks() const { return by_table ? tables.sequence() : rows.sequence(); }
  void merge(const WriteSet& other);

  Tags rows;
  Tags tables;  // Covers `rows`, and stands in for them once there are too many.
  bool by_table = false;
  Tags definitions;  // If one changes after `planned`, the writes may reach further than these tags.
  cache::Stamp planned{UINT64_MAX};
  std::optional<catalog::Change> change;
  Tags redefines;
};

class Writes {
 public:
  Writes(Backend& backend, std::string database, std::uint64_t server_connection)
      : backend_(backend), database_(std::move(database)), server_connection_(server_connection) {}
  Writes(const Writes&) = delete;
  Writes& operator=(const Writes&) = delete;
  // A commit that is still unanswered stays held until its connection has left the server.
  ~Writes();

  void move_to(std::uint64_t server_connection) { server_connection_ = server_connection; }
  [[nodiscard]] bool commit_unanswered() const;
  // Whether the open transaction has changed one of these.
  [[nodiscard]] bool redefines(std::span<const cache::Tag> definitions) const;
  [[nodiscard]] bool batch_unanswered() const { return !sealed_.empty(); }

  // Before sending a statement. `may_commit`: it may commit its own writes and the transaction's earlier ones.
  // `intent` lives until the commit has been announced.
  void send(const WriteSet& writes, bool may_commit, std::shared_ptr<void> intent);
  // What that would hold, if anything.
  [[nodiscard]] std::optional<Notice> would_hold(const WriteSet& writes, bool may_commit) const;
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
  void transaction_ended() {
    if (!uncommitted_.empty()) uncommitted_ = {};
  }

 private:
  struct Commit {
    WriteSet writes;
    cache::Hold rows;
    cache::Hold definitions;
    Position known;
    std::uint64_t id = 0;
    std::vector<std::shared_ptr<void>> intents;
  };

  [[nodiscard]] Notice notice_of(const WriteSet& writes, Position known) const;
  [[nodiscard]] Notice notice_of(const Commit& commit) const;
  void announce(const Commit& commit, std::optional<std::uint64_t> server_connection);

  Commit& started(std::unique_ptr<Commit>& commit) const;
  void hold(Commit& commit, const WriteSet& writes);
  void widen_if_redefined(Commit& commit, const WriteSet& writes);

  Backend& backend_;
  std::string database_;
  std::uint64_t server_connection_;
  WriteSet uncommitted_;
  std::unique_ptr<Commit> open_;                 // Null for a batch that commits nothing.
  std::vector<std::unique_ptr<Commit>> sealed_;  // Oldest first.
};

}  // namespace cistern::session
