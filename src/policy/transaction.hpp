// What is known of a session's transaction. A statement takes effect here when it is sent, and is forgotten only when
// the server has answered everything, so in a pipeline every doubt sends a read to the database.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "analysis/plan.hpp"
#include "cache/entry.hpp"
#include "policy/server_status.hpp"
#include "policy/state.hpp"

namespace cistern::policy {

// The isolation level of one transaction.
class TransactionLevel {
 public:
  // Once it is unknown, it stays so.
  void choose(sql::Isolation level) {
    if (source_ == Source::unknown) return;
    source_ = Source::chosen;
    level_ = level;
  }
  void lose_track() { source_ = Source::unknown; }

  [[nodiscard]] bool is_chosen() const { return source_ == Source::chosen; }
  [[nodiscard]] bool is_unknown() const { return source_ == Source::unknown; }
  [[nodiscard]] sql::Isolation in(const State& state) const { return is_chosen() ? level_ : state.isolation; }

 private:
  enum class Source : std::uint8_t { session_default, chosen, unknown };

  Source source_ = Source::session_default;
  sql::Isolation level_{};
};

// The part that both engines share. Each has a subclass.
class Transaction {
 public:
  // How a read may use a snapshot.
  struct Read {
    bool shares_transaction = false;  // With other statements of the same implicit one.
    bool allow_repeatable_read = false;
    bool sees_all_commits = false;  // Of Cistern's, before they happen.
  };

  // MySQL's under REPEATABLE READ.
  enum class Snapshot : std::uint8_t {
    unknown,      // The server may have taken it, or not yet.
    own,          // Cistern began the transaction with it.
    taken,        // By a read of Cistern's.
    unavailable,  // The client asked for it on purpose, or that read failed.
  };

  Transaction() = default;
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  virtual ~Transaction() = default;

  [[nodiscard]] const ServerStatus& status() const { return status_; }
  [[nodiscard]] bool may_be_open() const {
    return !status_.is_surely_idle() || !status_.autocommit || unanswered_ == Unanswered::begin;
  }
  // Whether a write that is sent now cannot commit by itself.
  [[nodiscard]] bool surely_open() const { return may_be_open() && status_.certain && unanswered_ == Unanswered::none; }
  [[nodiscard]] bool wrote() const { return so_far_.wrote; }
  // Whether it may hold locks that another session's query is waiting for.
  [[nodiscard]] bool ran_statements() const { return so_far_.ran; }
  [[nodiscard]] bool prepared_statements() const { return so_far_.prepared; }
  // Whether only hits may have read in it, so that the server still takes it for unused. A statement that failed may
  // not have come to read.
  [[nodiscard]] bool read_only_by_hits() const { return reads_.by_hits && (!reads_.by_server || !status_.certain); }
  // A moment before the snapshot that a read sent at `now` would use.
  [[nodiscard]] cache::SnapshotTime snapshot(const State& state, cache::SnapshotTime now) const;

  // Why a read cannot use the cache now.
  [[nodiscard]] virtual analysis::Reason refusal(const State& state, Read read) const = 0;
  // Whether the server would treat this statement differently in a transaction that has read.
  [[nodiscard]] virtual bool depends_on_earlier_reads(const analysis::Effects& effects) const = 0;
  // Whether a `SessionStatement` can be answered without the server. `is_deferred`: the transaction's BEGIN is.
  [[nodiscard]] virtual bool may_skip(const analysis::Plan& plan, const State& state, bool is_deferred) const = 0;
  [[nodiscard]] virtual bool may_skip_preparation(const analysis::Plan& plan, const State& state) const = 0;
  // Whether a query of Cistern's before a write would go unnoticed, and see the row that the write will.
  [[nodiscard]] virtual bool allows_read_before_write(const State& state) const = 0;
  // Whether a read that has no `refusal` may be given only what the transaction's snapshot holds.
  [[nodiscard]] virtual bool keeps_snapshot(const State& /*state*/, Read /*read*/) const { return false; }
  // Whether the server would begin a transaction with the next read.
  [[nodiscard]] virtual bool begins_implicitly() const { return false; }
  [[nodiscard]] Snapshot snapshot_state() const { return snapshot_; }
  // Whether the connection keeps something for a transaction that has not begun.
  [[nodiscard]] virtual bool awaits_begin() const { return false; }

  // Something is sent that may take a snapshot.
  void touch(cache::SnapshotTime now) { began_ = began_.value_or(now); }
  void prepared() { so_far_.prepared = true; }
  void hit() { reads_.by_hits = may_be_open(); }
  void caught_up() { so_far_.ran = reads_.by_server = true; }
  void set_snapshot(Snapshot snapshot) { snapshot_ = snapshot; }
  void sent(const analysis::Plan& plan, const State& state);
  // Cistern has answered it. Call `ready` afterwards.
  void skipped(const analysis::Plan& plan, const State& state);
  // Returns true if the statement ended the transaction, where the status will not show that.
  virtual bool succeeded(const analysis::Plan& /*plan*/) { return false; }
  // The server refused the last statement without running it.
  virtual void not_run() {}
  // `drained`: the server has nothing left to answer.
  virtual void ready(ServerStatus status, bool drained);

 protected:
  // Before the statement counts as sent.
  virtual void follow(const analysis::Effects& effects, const State& state) = 0;
  [[nodiscard]] virtual bool level_outlives_transaction() const { return false; }

  [[nodiscard]] bool bars_reads() const { return so_far_.barred_reads; }
  [[nodiscard]] analysis::Reason refusal_at(sql::Isolation level, Read read) const;
  // The session's level may change, while the running transaction keeps the one that it began with.
  void keep_level_through(const analysis::Effects& effects, const State& state);
  void end();

  TransactionLevel level_;
  std::optional<cache::SnapshotTime> began_;
  Snapshot snapshot_ = Snapshot::unknown;

 private:
  // The strongest kind of statement that the server has yet to answer.
  enum class Unanswered : std::uint8_t { none, end, begin };
  struct Activity {
    bool prepared = false;
    bool ran = false;
    bool wrote = false;
    bool barred_reads = false;
  };
  // Unlike `Activity`, it starts afresh where one transaction is chained to the next.
  struct Reads {
    bool by_hits = false;
    bool by_server = false;
  };

  ServerStatus status_;
  Unanswered unanswered_ = Unanswered::none;
  Activity so_far_;
  Reads reads_;
};

}  // namespace cistern::policy
