// The cores, memory and descriptors that this process may use: the machine's, or its container's if
// lower.
#pragma once

#include <cstdint>
#include <filesystem>

namespace linalgd {

struct HostLimits {
  int cores = 1;
  int64_t memory_bytes = 0;
  int64_t descriptors = 1024;
};

// It first raises the limit on descriptors as far as it may.
HostLimits MachineLimits();

// `machine`, lowered by the process's cgroup (v1 or v2) and its ancestors. Tests move `root`.
HostLimits WithinCgroup(HostLimits machine, const std::filesystem::path& root = "/");

}  // namespace linalgd
