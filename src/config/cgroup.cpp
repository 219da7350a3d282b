#include "config/cgroup.hpp"

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <string>

namespace cistern::config {
namespace {

// Version 1 writes "no limit" as a huge number.
constexpr std::int64_t most_memory = std::int64_t{1} << 60U;

void tighten(CgroupLimits& limits, const std::filesystem::path& group) {
  for (const char* const name : {"memory.max", "memory.limit_in_bytes"}) {
    std::int64_t bytes = 0;
    std::ifstream(group / name) >> bytes;
    if (bytes > 0 && bytes < most_memory) limits.memory = std::min<std::size_t>(limits.memory.value_or(bytes), bytes);
  }
  std::int64_t quota = 0;
  std::int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (quota <= 0 || period <= 0) return;
  const auto cores = static_cast<unsigned>((quota + period - 1) / period);
  limits.cores = std::min(limits.cores.value_or(cores), cores);
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::filesystem::path& root) {
  CgroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    // A container may see its own group at the mount point, whatever the path says.
    std::filesystem::path group = root / "sys/fs/cgroup" / controllers;
    tighten(limits, group);
    for (const std::filesystem::path& step : std::filesystem::path(path).relative_path())
      tighten(limits, group /= step);
  }
  return limits;
}

}  // namespace cistern::config
