#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace cistern::config {

struct CgroupLimits {
  std::optional<std::size_t> memory;
  std::optional<unsigned> cores;  // Rounded up.
};

// The tightest of this process's group and those above it, in either version of cgroups.
CgroupLimits read_cgroup_limits(const std::filesystem::path& root = "/");

}  // namespace cistern::config
