#include "server/monitoring/process_stats.h"

#include <unistd.h>

#include <chrono>
#include <ctime>
#include <filesystem>
#include <fstream>

namespace linalgd {
namespace {

const std::chrono::duration<double> kStartTime =
    std::chrono::system_clock::now().time_since_epoch();

int64_t CountEntries(const char* folder) {
  std::error_code ignored;
  return std::distance(std::filesystem::directory_iterator(folder, ignored), {});
}

}  // namespace

ProcessStats ReadProcessStats() {
  int64_t virtual_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages;
  return {.cpu_seconds = static_cast<double>(std::clock()) / CLOCKS_PER_SEC,
          .start_time_seconds = kStartTime.count(),
          .resident_bytes = resident_pages * sysconf(_SC_PAGESIZE),
          .virtual_bytes = virtual_pages * sysconf(_SC_PAGESIZE),
          .open_fds = CountEntries("/proc/self/fd"),
          .max_fds = sysconf(_SC_OPEN_MAX),
          .threads = CountEntries("/proc/self/task")};
}

}  // namespace linalgd
