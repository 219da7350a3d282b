#pragma once

#include "admin/rule_keeper.hpp"
#include "fleet/hub.hpp"

namespace cistern::app {

// Carries the consoles' rule changes between this instance and the fleet.
class RuleSharing {
 public:
  RuleSharing(admin::RuleKeeper& keeper, fleet::Hub& hub) : keeper_(keeper), hub_(hub) {}

  // Call a few times a second. It waits for Redis.
  void exchange();

 private:
  admin::RuleKeeper& keeper_;
  fleet::Hub& hub_;
  std::string version_;
};

}  // namespace cistern::app
