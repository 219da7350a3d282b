// What is known of a session's transaction. A statement takes effect here when it is sent, and is forgotten only when
// the server has answered everything, so in a pipeline every doubt falls on the side of the database.
#pragma once

#include <cstdint>
#include <optional>

#include "cache/entry.hpp"
#include "session/state.hpp"
#include "sql/plan.hpp"

namespace cistern::session {

struct ServerStatus {
  enum class Transaction : std::uint8_t { idle, open, failed };
  Transaction transaction = Transaction::idle;
  bool autocommit = true;
  bool certain = true;  // MySQL's errors carry no status, and may have ended the transaction.
};

class Transaction {
 public:
  explicit Transaction(Engine engine) : engine_(engine) {}

  [[nodiscard]] const ServerStatus& status() const { return status_; }
  [[nodiscard]] bool may_be_open() const {
    return status_.transaction != ServerStatus::Transaction::idle || !status_.autocommit || !status_.certain ||
           begin_unanswered_;
  }
  // Whether a write that is sent now cannot commit by itself.
  [[nodiscard]] bool surely_open() const { return may_be_open() && status_.certain && !boundary_unanswered_; }
  // Whether the server keeps a choice for the next one.
  [[nodiscard]] bool is_foreseen() const { return for_next_transaction_ || early_savepoint_; }
  [[nodiscard]] bool wrote() const { return wrote_; }
  // Whether it may hold locks that another session's query is waiting for.
  [[nodiscard]] bool ran_statements() const { return ran_statements_; }
  [[nodiscard]] bool prepared_statements() const { return prepared_statements_; }
  // Whether only hits have read in it, so that the server still takes it for unused.
  [[nodiscard]] bool read_unseen() const { return had_hit_ && !seen_by_server_; }

  // Why a read cannot use the cache now. `shared`: other statements run in the same implicit transaction.
  [[nodiscard]] sql::Reason refusal(const State& state, bool shared, bool allow_repeatable_read) const;
  // A moment before the snapshot that a read sent at `now` would use.
  [[nodiscard]] cache::Birth snapshot(const State& state, cache::Birth now) const;

  void touch(cache::Birth now) { began_ = began_.value_or(now); }
  void prepared() { prepared_statements_ = true; }
  void hit() { had_hit_ = may_be_open(); }
  void caught_up() { ran_statements_ = seen_by_server_ = true; }
  void sent(const sql::Plan& plan, const State& state);
  // Returns true if the statement ended the transaction, as far as the status will not show.
  bool succeeded(const sql::Plan& plan);
  void ready(ServerStatus status, bool drained);

 private:
  void follow_isolation(const sql::Effects& effects, const State& state);
  void end();

  Engine engine_;
  ServerStatus status_;
  std::optional<cache::Birth> began_;
  std::optional<sql::Isolation> isolation_;  // When it is not the session's.
  bool isolation_hidden_ = false;
  bool for_next_transaction_ = false;  // MySQL's SET TRANSACTION waits for one.
  bool begin_unanswered_ = false;
  bool boundary_unanswered_ = false;
  bool wrote_ = false;
  bool ran_statements_ = false;
  bool seen_by_server_ = false;  // Unlike `ran_statements_`, it starts afresh where one transaction runs into the next.
  bool prepared_statements_ = false;
  bool early_savepoint_ = false;  // MySQL has it, but has not begun, and catching up on a hit would drop it.
  bool had_hit_ = false;
  bool tables_locked_ = false;
};

}  // namespace cistern::session
