// The command line, split up but not yet interpreted.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

namespace cistern::config {

struct Flags {
  bool check = false;
  std::string notice;                                      // The answer to --help or --version.
  std::map<std::string, std::string, std::less<>> values;  // By an option's key, or "config".
};

// `arguments` leaves out the program's name. Throws `rules::Mistake`.
Flags parse_flags(const std::vector<std::string>& arguments);

}  // namespace cistern::config
