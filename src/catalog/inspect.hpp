// Tries a backend's server as the monitor, for `cistern check`.
#pragma once

#include <string>
#include <vector>

#include "config/settings.hpp"

namespace cistern::catalog {

struct Finding {
  bool ok = true;
  std::string text;  // When not ok, it says what to fix.
};

// Blocks for a few seconds at most on a server that does not answer.
std::vector<Finding> inspect(const config::Backend& backend);

}  // namespace cistern::catalog
