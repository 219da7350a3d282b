#pragma once

#include <array>
#include <cstdint>

#include "sql/plan.hpp"

namespace cistern::observe {

enum class Outcome : std::uint8_t {
  hit,
  merged,  // Answered by another client's query.
  miss,    // Ran, and was stored.
  bypass,
};

struct Totals {
  std::array<std::uint64_t, 4> by_outcome{};
  std::array<std::uint64_t, sql::reason_count> by_reason{};

  Totals& operator+=(const Totals& other);
};

// Counts what became of one thread's statements.
class Recorder {
 public:
  void record(Outcome outcome) { ++totals_.by_outcome[static_cast<std::size_t>(outcome)]; }
  // Also logs the reason at debug level.
  void record_bypass(const sql::Plan& plan, sql::Reason reason);

  [[nodiscard]] const Totals& totals() const { return totals_; }

 private:
  Totals totals_;
};

void log_totals(const Totals& totals);

}  // namespace cistern::observe
