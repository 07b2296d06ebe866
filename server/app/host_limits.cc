#include "server/app/host_limits.h"

#include <sched.h>
#include <unistd.h>

#include <sys/resource.h>
#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace linalgd {
namespace {

// The file's number at `position`, or 0 if there is none. "max" and -1 mean no limit.
int64_t ReadNumber(const std::filesystem::path& file, int position = 0) {
  std::ifstream in(file);
  int64_t number = 0;
  for (int i = 0; i <= position; ++i) in >> number;
  return in ? std::max<int64_t>(number, 0) : 0;
}

void ApplyLimitsIn(const std::filesystem::path& group, HostLimits& limits) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    const int64_t bytes = ReadNumber(group / file);
    if (bytes > 0) limits.memory_bytes = std::min(limits.memory_bytes, bytes);
  }
  const int64_t quota = ReadNumber(group / "cpu.max") + ReadNumber(group / "cpu.cfs_quota_us");
  const int64_t period = ReadNumber(group / "cpu.max", 1) + ReadNumber(group / "cpu.cfs_period_us");
  // Rounded down: a thread more than the quota gets every thread throttled.
  if (quota > 0 && period > 0) {
    limits.cores = static_cast<int>(std::clamp<int64_t>(quota / period, 1, limits.cores));
  }
}

}  // namespace

HostLimits MachineLimits() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  const rlimit raised{.rlim_cur = files.rlim_max, .rlim_max = files.rlim_max};
  if (setrlimit(RLIMIT_NOFILE, &raised) == 0) files = raised;

  cpu_set_t allowed;
  const bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
  return {known ? CPU_COUNT(&allowed) : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)),
          sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), static_cast<int64_t>(files.rlim_cur)};
}

HostLimits WithinCgroup(HostLimits machine, const std::filesystem::path& root) {
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // "4:cpu,cpuacct:/path" in v1, and "0::/path" in v2.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    std::filesystem::path group = root / "sys/fs/cgroup" / fields[1];
    ApplyLimitsIn(group, machine);
    for (const auto& part : std::filesystem::path(fields[2]).relative_path()) {
      ApplyLimitsIn(group /= part, machine);
    }
  }
  return machine;
}

}  // namespace linalgd
