#pragma once

#include "policy/transaction.hpp"

namespace cistern::policy {

// PostgreSQL reports the status after every batch, and a level lasts exactly as long as its transaction.
class PostgresTransaction final : public Transaction {
 public:
  [[nodiscard]] analysis::Reason refusal(const State& state, Read read) const override;
  [[nodiscard]] bool depends_on_earlier_reads(const analysis::Effects& effects) const override {
    return effects.sets_transaction && !effects.plain_begin;
  }
  [[nodiscard]] bool may_skip(const analysis::Plan& plan, const State& state, bool is_deferred) const override;
  [[nodiscard]] bool may_skip_preparation(const analysis::Plan& plan, const State& state) const override;
  // Under an older snapshot, the write fails if the row has changed since.
  [[nodiscard]] bool allows_read_before_write(const State& /*state*/) const override {
    return status().certain && !status().has_failed() && (surely_open() || !may_be_open());
  }

 private:
  void follow(const analysis::Effects& effects, const State& state) override;
};

}  // namespace cistern::policy
