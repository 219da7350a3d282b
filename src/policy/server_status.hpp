#pragma once

#include <cstdint>

namespace cistern::policy {

struct ServerStatus {
  enum class Transaction : std::uint8_t { idle, open, failed };

  Transaction transaction = Transaction::idle;
  bool autocommit = true;
  bool certain = true;  // MySQL's errors carry no status, and may have ended the transaction.

  [[nodiscard]] bool is_surely_idle() const { return certain && transaction == Transaction::idle; }
  [[nodiscard]] bool has_failed() const { return transaction == Transaction::failed; }
};

}  // namespace cistern::policy
