#pragma once

#include <chrono>
#include <string>

#include "admin/backend_status.hpp"

namespace cistern::app {

// Says in the log, once for each change, why a backend's hits have stopped and what bounds its outside writes.
class StatusLog {
 public:
  explicit StatusLog(const admin::Monitors& monitors) : monitors_(monitors) {}

  // Call a few times a second.
  void poll(cache::Instant now);

 private:
  const admin::Monitors& monitors_;
  policy::StopCause seen_ = policy::StopCause::none;
  cache::Instant seen_since_;
  policy::StopCause logged_ = policy::StopCause::none;
  std::string bound_logged_;
};

}  // namespace cistern::app
