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
  session::StopCause seen_ = session::StopCause::none;
  cache::Instant seen_since_;
  session::StopCause logged_ = session::StopCause::none;
  std::string bound_logged_;
};

}  // namespace cistern::app
