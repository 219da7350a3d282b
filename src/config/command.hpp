// What the program was asked to do, from its flags, its variables and its configuration file.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "config/cgroup.hpp"
#include "config/settings.hpp"

namespace cistern::config {

enum class Action : std::uint8_t { serve, check, print };

struct Command {
  Action action = Action::serve;
  Settings settings;
  std::string text;  // What to print.
};

// Like `getenv`.
using Environment = std::function<const char*(const char*)>;

// `arguments` leaves out the program's name. Throws `rules::Mistake`, which names the flag, variable or line.
Command parse_command(const std::vector<std::string>& arguments, const Environment& environment,
                      const CgroupLimits& limits = {});

}  // namespace cistern::config
