#pragma once

#include "admin/rule_manager.hpp"
#include "fleet/hub.hpp"

namespace cistern::app {

// Carries the consoles' rule changes between this instance and the fleet.
class RuleSharing {
 public:
  RuleSharing(admin::RuleManager& rule_manager, fleet::Hub& hub) : rule_manager_(rule_manager), hub_(hub) {}

  // Call a few times a second. It waits for Redis.
  void exchange();

 private:
  admin::RuleManager& rule_manager_;
  fleet::Hub& hub_;
  std::chrono::steady_clock::time_point next_look_;
  std::string version_;
};

}  // namespace cistern::app
