#pragma once

#include "policy/transaction.hpp"

namespace cistern::policy {

// MySQL begins a transaction only at its first use of a table, keeps SET TRANSACTION for the next one, and reports no
// status with an error.
class MysqlTransaction final : public Transaction {
 public:
  [[nodiscard]] sql::Reason refusal(const State& state, Read read) const override;
  [[nodiscard]] bool depends_on_earlier_reads(const sql::Effects& effects) const override {
    return (effects.sets_transaction && !effects.plain_begin) || effects.sets_savepoint;
  }
  [[nodiscard]] bool awaits_begin() const override { return level_outlives_transaction() || early_savepoint_; }
  bool succeeded(const sql::Plan& plan) override;
  void ready(ServerStatus status, bool drained) override;

 private:
  enum class LevelFor : std::uint8_t { this_transaction, next_transaction };

  void follow(const sql::Effects& effects, const State& state) override;
  [[nodiscard]] bool level_outlives_transaction() const override { return level_for_ == LevelFor::next_transaction; }
  void follow_use_of_level(const sql::Plan& plan);

  LevelFor level_for_ = LevelFor::this_transaction;
  // A savepoint from before the server began the transaction. Beginning it, to catch up on a hit, would drop that.
  bool early_savepoint_ = false;
  bool tables_locked_ = false;
};

}  // namespace cistern::policy
