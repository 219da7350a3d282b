#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include "sql/scan.hpp"

namespace cistern::sql {

// The value of ProxySQL's `/* cache_ttl=MILLISECONDS */`. The same words inside a string do not count.
std::optional<std::chrono::milliseconds> hinted_ttl(std::string_view text, const Syntax& syntax);

}  // namespace cistern::sql
