#pragma once

#include <algorithm>
#include <chrono>

#include "catalog/freshness.hpp"
#include "catalog/socket_wait.hpp"

namespace cistern::monitor {

struct Timing {
  std::chrono::milliseconds poll = std::chrono::seconds(1);
  std::chrono::milliseconds grace = catalog::check_grace;
  // How long a PostgreSQL database without users keeps the monitor's connection, and how long it is still polled.
  std::chrono::milliseconds connection_linger{300};
  std::chrono::milliseconds watch_linger = std::chrono::hours(12);
  std::size_t max_databases = 2048;
  // The URL's database is polled for ever, and a login costs more than a poll. PostgreSQL waits 5 s for a connection to
  // leave a database that is being copied or dropped.
  std::chrono::milliseconds idle_visit{2500};
  // How long storing waits at start-up for reads that call functions, since the end of each drops every entry.
  std::chrono::milliseconds call_grace{100};
};

// Spaces polls so that they take at most a fiftieth of the time, or a fifth where that would put one off for long.
class PollPace {
 public:
  // The lesser of the last two costs counts, so that one stall does not blind the monitor for long.
  void record(catalog::Clock::duration cost) {
    cost_ = std::min(cost, last_);
    last_ = cost;
  }
  [[nodiscard]] catalog::Clock::duration pause(catalog::Clock::duration least) const {
    return hurried_pause(std::clamp<catalog::Clock::duration>(cost_ * 49, least, least + longest_delay));
  }
  // While changes are suspected, they may take a fifth.
  [[nodiscard]] catalog::Clock::duration hurried_pause(catalog::Clock::duration least) const {
    return std::max(least, cost_ * 4);
  }

 private:
  static constexpr std::chrono::seconds longest_delay{1};

  catalog::Clock::duration cost_{};
  catalog::Clock::duration last_{};
};

// Doubles from 10 ms with each attempt, up to `most`.
inline catalog::Clock::duration backoff(unsigned attempts, catalog::Clock::duration most) {
  return std::min<catalog::Clock::duration>(std::chrono::milliseconds(10U << std::min(attempts, 12U)), most);
}

}  // namespace cistern::monitor
