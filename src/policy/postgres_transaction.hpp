#pragma once

#include "policy/transaction.hpp"

namespace cistern::policy {

// PostgreSQL reports the status after every batch, and a level lasts exactly as long as its transaction.
class PostgresTransaction final : public Transaction {
 public:
  [[nodiscard]] sql::Reason refusal(const State& state, Read read) const override;
  [[nodiscard]] bool depends_on_earlier_reads(const sql::Effects& effects) const override {
    return effects.sets_transaction && !effects.plain_begin;
  }

 private:
  void follow(const sql::Effects& effects, const State& state) override;
};

}  // namespace cistern::policy
