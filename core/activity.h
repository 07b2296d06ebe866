// What one server is doing, and for whom. Plain values.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job.h"

namespace linalgd {

struct JobInfo {
  std::string id;
  std::string tenant;
  std::string state;  // "uploading", "loading", "queued", "running", "paused" or "finishing".
  Priority priority = Priority::kNormal;
  std::string peer;
  std::string trace_id;
  std::string steps;  // For people, as in "matmul(float32[3,4], float32[4])".
  Seconds age{};
  Seconds device_time{};  // How long its batch has run, without pauses.
};

struct TenantInfo {
  std::string name;
  int weight = 1;
  Seconds device_time{};      // Since the server started,
  int64_t jobs_answered = 0;  // and likewise.
  int64_t jobs_admitted = 0;  // Those not yet answered.
  int64_t store_bytes = 0;
  std::optional<int64_t> store_limit;
  int64_t disk_bytes = 0;
  std::optional<int64_t> disk_limit;
  int64_t jobs_turned_away = 0;  // Those answered with QUEUE_FULL.
};

struct Activity {
  std::vector<JobInfo> jobs;  // Those that have run longest, and then the oldest.
  std::vector<TenantInfo> tenants;
};

}  // namespace linalgd
