// The jobs that have been admitted and not finished, so that they can be listed and found by id.
// Thread-safe.
#pragma once

#include <list>
#include <mutex>
#include <vector>

#include "core/activity.h"
#include "server/engine/schedule/job_queue.h"

namespace linalgd {

// Random, so that it says nothing of how many jobs others have sent.
std::string NewJobId();

// It has none of the client's own text. The plan's steps must not be changing.
JobInfo Describe(const Task& task, bool with_steps, Clock::time_point now);

class LiveJobs {
 public:
  void Add(const JobHandle& task);
  // Before its plan is dropped. It need not have been added.
  void Remove(Task& task);

  JobHandle Find(const Viewer& viewer, const std::string& id) const;
  // As Activity::jobs.
  std::vector<JobInfo> List(const Viewer& viewer, const JobQueue& queue) const;

 private:
  mutable std::mutex mutex_;
  std::list<JobHandle> tasks_;  // Oldest first.
};

}  // namespace linalgd
