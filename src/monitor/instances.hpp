// What an instance says of itself, and what it concludes from what others say.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "monitor/presence.hpp"

namespace cistern::monitor {

// Nothing stands for every database of the server.
using Databases = std::optional<std::set<std::string, std::less<>>>;

struct Instance {
  std::string name;               // Random. Its own broken connection may linger on the server.
  std::uint64_t fleet_epoch = 0;  // Zero outside a fleet.
  Databases databases;
  std::vector<std::string> sought;  // The names of members that may have died.

  // Who it is comes first, so that nobody sees its databases without its fleet.
  [[nodiscard]] std::vector<Fact> facts() const;
  [[nodiscard]] Facts questions() const;
  // Whether one of `others` is outside this one's fleet and uses one of `wanted`.
  [[nodiscard]] bool has_unheard_writer(const Databases& wanted, const std::vector<Facts>& others) const;
};

bool is_among(const std::string& name, const std::vector<Facts>& others);

}  // namespace cistern::monitor
