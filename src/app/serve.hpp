#pragma once

#include "admin/rule_manager.hpp"
#include "config/rotation.hpp"
#include "config/settings.hpp"

namespace cistern::app {

// Runs the proxy until SIGINT or SIGTERM, and returns the process's exit code.
int serve(const config::Settings& settings, admin::RuleManager& rules, config::Rotation::Reread reread);

}  // namespace cistern::app
