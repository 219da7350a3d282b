#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cistern::redis {

using Command = std::vector<std::string>;

struct Reply {
  bool failed = false;  // Redis's own error, or a lost link. `text` says which.
  std::string text;
  std::int64_t number = 0;
  std::vector<Reply> items;

  // An empty reply if there is no such item.
  const Reply& operator[](std::size_t index) const;
};

// Lua source, and the name by which Redis knows it.
struct Script {
  explicit Script(std::string_view text);

  std::string source;
  std::string sha1;
};

}  // namespace cistern::redis
