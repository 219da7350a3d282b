#pragma once

#include <cstdint>

namespace cistern {

// A family of servers that share a wire protocol and a dialect. MariaDB counts as `mysql`.
enum class Engine : std::uint8_t { postgres, mysql };

}  // namespace cistern
