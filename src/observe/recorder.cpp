#include "observe/recorder.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <functional>

namespace cistern::observe {

Totals& Totals::operator+=(const Totals& other) {
  std::ranges::transform(by_outcome, other.by_outcome, by_outcome.begin(), std::plus());
  std::ranges::transform(by_reason, other.by_reason, by_reason.begin(), std::plus());
  return *this;
}

void Recorder::record_bypass(const sql::Plan& plan, sql::Reason reason) {
  record(Outcome::bypass);
  ++totals_.by_reason[static_cast<std::size_t>(reason)];
  spdlog::debug("bypass {}: digest {:016x} {:?}", sql::explain(reason).name, plan.digest, plan.digest_text);
}

void log_totals(const Totals& totals) {
  const auto& [hits, merged, misses, bypasses] = totals.by_outcome;
  spdlog::info("{} hits, {} merged waits, {} misses, {} bypasses", hits, merged, misses, bypasses);
  for (std::size_t reason = 0; reason < sql::reason_count; ++reason) {
    if (totals.by_reason[reason] == 0) continue;
    spdlog::info("bypass {}: {}", sql::explain(static_cast<sql::Reason>(reason)).name, totals.by_reason[reason]);
  }
}

}  // namespace cistern::observe
