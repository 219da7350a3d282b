#pragma once

#include <atomic>
#include <cstdint>

namespace cistern::catalog {

// What the monitor's connections have sent, to all servers.
inline std::atomic<std::uint64_t> monitor_statements{0};

}  // namespace cistern::catalog
