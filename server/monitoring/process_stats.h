// This process's use of the machine, for the standard process_* series.
#pragma once

#include <cstdint>

namespace linalgd {

struct ProcessStats {
  double cpu_seconds = 0;
  double start_time_seconds = 0;  // Since the Unix epoch.
  int64_t resident_bytes = 0;
  int64_t virtual_bytes = 0;
  int64_t open_fds = 0;
  int64_t max_fds = 0;
  int64_t threads = 0;
};

ProcessStats ReadProcessStats();

}  // namespace linalgd
