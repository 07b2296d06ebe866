#include "server/app/host_limits.h"

#include <unistd.h>

#include <fstream>
#include <map>

#include "gtest/gtest.h"

namespace linalgd {
namespace {

using Limits = std::pair<int, int64_t>;

Limits Under(const std::string& membership, std::map<std::string, std::string> files) {
  const auto root = std::filesystem::temp_directory_path() / ("cgroup" + std::to_string(getpid()));
  files["../../../proc/self/cgroup"] = membership;
  for (const auto& [name, text] : files) {
    const std::filesystem::path file = (root / "sys/fs/cgroup" / name).lexically_normal();
    create_directories(file.parent_path());
    std::ofstream(file) << text << "\n";
  }
  const HostLimits limits = WithinCgroup({.cores = 64, .memory_bytes = 9000}, root);
  remove_all(root);
  return {limits.cores, limits.memory_bytes};
}

TEST(HostLimits, FollowCgroupV2AndItsAncestors) {
  EXPECT_EQ(Under("0::/", {{"cpu.max", "max 100000"}, {"memory.max", "max"}}), Limits(64, 9000));
  EXPECT_EQ(Under("0::/", {{"cpu.max", "50000 100000"}, {"memory.max", "4096"}}), Limits(1, 4096));
  EXPECT_EQ(Under("0::/pod/app", {{"pod/cpu.max", "200000 100000"}, {"pod/app/memory.max", "100"}}),
            Limits(2, 100));
}

TEST(HostLimits, FollowCgroupV1) {
  const std::string membership = "4:cpu,cpuacct:/docker/abc\n3:memory:/docker/abc";
  EXPECT_EQ(Under(membership, {{"cpu,cpuacct/cpu.cfs_quota_us", "-1"},
                               {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                               {"memory/memory.limit_in_bytes", "9223372036854771712"}}),
            Limits(64, 9000));
  EXPECT_EQ(Under(membership, {{"cpu,cpuacct/cpu.cfs_quota_us", "250000"},
                               {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
                               {"memory/memory.limit_in_bytes", "512"}}),
            Limits(2, 512));
}

}  // namespace
}  // namespace linalgd
