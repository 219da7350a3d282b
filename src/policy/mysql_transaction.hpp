#pragma once

#include <tuple>

#include "policy/transaction.hpp"

namespace cistern::policy {

// MySQL begins a transaction only at its first use of a table, keeps SET TRANSACTION for the next one, and reports no
// status with an error.
class MysqlTransaction final : public Transaction {
 public:
  [[nodiscard]] analysis::Reason refusal(const State& state, Read read) const override;
  [[nodiscard]] bool depends_on_earlier_reads(const analysis::Effects& effects) const override {
    return (effects.sets_transaction && !effects.plain_begin) || effects.sets_savepoint || effects.reads_transaction;
  }
  [[nodiscard]] bool awaits_begin() const override { return level_outlives_transaction() || early_savepoint_; }
  [[nodiscard]] bool may_skip(const analysis::Plan& plan, const State& state, bool is_deferred) const override;
  [[nodiscard]] bool may_skip_preparation(const analysis::Plan& /*plan*/, const State& /*state*/) const override {
    return !tables_locked_ && !bars_reads();
  }
  // In a transaction a read would take the snapshot early, or see an old one.
  [[nodiscard]] bool allows_read_before_write(const State& state) const override {
    return !may_be_open() && holds_nothing() && !awaits_begin() && !level_.is_unknown() &&
           level_.in(state) != sql::Isolation::read_uncommitted;
  }
  [[nodiscard]] bool keeps_snapshot(const State& state, Read read) const override {
    return !read.allow_repeatable_read && may_be_open() && level_.in(state) == sql::Isolation::repeatable_read;
  }
  [[nodiscard]] bool begins_implicitly() const override { return !status().autocommit && holds_nothing(); }
  bool succeeded(const analysis::Plan& plan) override;
  void not_run() override { std::tie(level_, level_for_) = before_last_; }
  void ready(ServerStatus status, bool drained) override;

 private:
  enum class LevelFor : std::uint8_t { this_transaction, next_transaction };

  void follow(const analysis::Effects& effects, const State& state) override;
  [[nodiscard]] bool level_outlives_transaction() const override { return level_for_ == LevelFor::next_transaction; }
  [[nodiscard]] bool holds_nothing() const { return status().is_surely_idle() && !holds_locks_ && !tables_locked_; }
  void doubt_snapshot() { snapshot_ = snapshot_ == Snapshot::unavailable ? snapshot_ : Snapshot::unknown; }
  void follow_use_of_level(const analysis::Plan& plan);

  LevelFor level_for_ = LevelFor::this_transaction;
  std::pair<TransactionLevel, LevelFor> before_last_;
  // A savepoint from before the server began the transaction. Beginning it, to catch up on a hit, would drop that.
  bool early_savepoint_ = false;
  bool tables_locked_ = false;
  // Without autocommit, a table that is not transactional stays locked against DDL, and the status does not show it.
  bool holds_locks_ = false;
};

}  // namespace cistern::policy
