// Tries a backend's server as the monitor, for `cistern check`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/settings.hpp"

namespace cistern::catalog {

struct Finding {
  enum class Level : std::uint8_t { ok, warning, fault };

  Level level = Level::ok;
  std::string text;  // When not ok, it says what to fix.
};

// Blocks for a few seconds at most on a server that does not answer.
std::vector<Finding> inspect(const config::Backend& backend);

}  // namespace cistern::catalog
