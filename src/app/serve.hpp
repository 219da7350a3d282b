#pragma once

#include "config/settings.hpp"
#include "rules/rule_book.hpp"

namespace cistern::app {

// Runs the proxy until SIGINT or SIGTERM, and returns the process's exit code.
int serve(const config::Settings& settings, rules::RuleBook& rules);

}  // namespace cistern::app
