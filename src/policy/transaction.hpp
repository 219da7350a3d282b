// What is known of a session's transaction. A statement takes effect here when it is sent, and is forgotten only when
// the server has answered everything, so in a pipeline every doubt sends a read to the database.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "cache/entry.hpp"
#include "policy/state.hpp"
#include "sql/plan.hpp"

namespace cistern::policy {

struct ServerStatus {
  enum class Transaction : std::uint8_t { idle, open, failed };

  Transaction transaction = Transaction::idle;
  bool autocommit = true;
  bool certain = true;  // MySQL's errors carry no status, and may have ended the transaction.

  [[nodiscard]] bool is_surely_idle() const { return certain && transaction == Transaction::idle; }
  [[nodiscard]] bool has_failed() const { return transaction == Transaction::failed; }
};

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
  // Whether only hits have read in it, so that the server still takes it for unused.
  [[nodiscard]] bool read_only_by_hits() const { return reads_.by_hits && !reads_.by_server; }
  // A moment before the snapshot that a read sent at `now` would use.
  [[nodiscard]] cache::SnapshotTime snapshot(const State& state, cache::SnapshotTime now) const;

  // Why a read cannot use the cache now.
  [[nodiscard]] virtual sql::Reason refusal(const State& state, Read read) const = 0;
  // Whether the server would treat this statement differently in a transaction that has read.
  [[nodiscard]] virtual bool depends_on_earlier_reads(const sql::Effects& effects) const = 0;
  // Whether the connection keeps something for a transaction that has not begun.
  [[nodiscard]] virtual bool awaits_begin() const { return false; }

  // Something is sent that may take a snapshot.
  void touch(cache::SnapshotTime now) { began_ = began_.value_or(now); }
  void prepared() { so_far_.prepared = true; }
  void hit() { reads_.by_hits = may_be_open(); }
  void caught_up() { so_far_.ran = reads_.by_server = true; }
  void sent(const sql::Plan& plan, const State& state);
  // Returns true if the statement ended the transaction, where the status will not show that.
  virtual bool succeeded(const sql::Plan& /*plan*/) { return false; }
  // `drained`: the server has nothing left to answer.
  virtual void ready(ServerStatus status, bool drained);

 protected:
  // Before the statement counts as sent.
  virtual void follow(const sql::Effects& effects, const State& state) = 0;
  [[nodiscard]] virtual bool level_outlives_transaction() const { return false; }

  [[nodiscard]] sql::Reason refusal_at(sql::Isolation level, Read read) const;
  // The session's level may change, while the running transaction keeps the one that it began with.
  void keep_level_through(const sql::Effects& effects, const State& state);
  void end();

  TransactionLevel level_;
  std::optional<cache::SnapshotTime> began_;

 private:
  // The strongest kind of statement that the server has yet to answer.
  enum class Unanswered : std::uint8_t { none, end, begin };
  struct Activity {
    bool prepared = false;
    bool ran = false;
    bool wrote = false;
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
