// A scheduling policy with no thread, and a clock that the test moves.
#pragma once

#include "gtest/gtest.h"
#include "server/engine/schedule/policy.h"

namespace linalgd::test {

struct PolicyJob {
  std::string key = "a";
  Seconds own_time{1e-6};
  Seconds shared_time{};
  std::string tenant{kDefaultTenant};
  Priority priority = Priority::kNormal;
  bool reads_by_id = false;
};

class PolicyRig {
 public:
  static constexpr int kCpu = 0;

  PolicyRig(DeviceStreams streams, int max_batch, Clock::duration max_batch_wait = {})
      : policy({streams}, max_batch, max_batch_wait, nullptr) {}

  JobHandle Add(const PolicyJob& job) {
    const auto task = std::make_shared<Task>();
    task->id = absl::StrCat(++jobs_);
    task->caller = std::make_shared<Caller>(Caller{&tenants.Named(job.tenant)});
    task->priority = job.priority;
    task->op_label = "chain";
    task->plan = {.steps = {{}},
                  .batch_key = job.key,
                  .reads_by_id = job.reads_by_id,
                  .own_time = job.own_time,
                  .shared_time = job.shared_time};
    policy.Add(task, now);
    return task;
  }

  Pass* Next() {
    retry_at = Clock::time_point::max();
    return policy.Next(kCpu, now, retry_at);
  }
  // The jobs of the next pass, if there is one.
  std::vector<JobHandle> Take() {
    const Pass* const pass = Next();
    return pass != nullptr ? pass->tasks : std::vector<JobHandle>();
  }

  Tenants tenants{{std::make_shared<Budget>(1), std::make_shared<Budget>(1)}};
  SchedulingPolicy policy;
  Clock::time_point now{std::chrono::hours(1)};
  Clock::time_point retry_at;

 private:
  int jobs_ = 0;
};

}  // namespace linalgd::test
