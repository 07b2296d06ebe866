// Lets threads share a SchedulingPolicy: workers sleep here, and are woken when it may have a batch
// for them. Thread-safe. The methods are the policy's.
#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "server/engine/schedule/policy.h"

namespace linalgd {

class JobQueue {
 public:
  JobQueue(int accelerators, SchedulingPolicy policy)
      : policy_(std::move(policy)), wake_(accelerators + 1) {}

  void Push(JobHandle task);
  // Waits for a batch that suits the device. Empty once the queue is closed or the device is down.
  std::vector<JobHandle> Take(int device);
  void EndPass(int device, const Task& first);
  bool HasIdleWorker(int device);

  bool Remove(const JobHandle& task);
  std::vector<JobHandle> RemoveExpiredBy(Clock::time_point time);

  void MarkDown(int device);
  bool IsUp(int device) const;
  void StopWaitingForBatches();
  void Close();

 private:
  void WakeAll();

  mutable std::mutex mutex_;
  SchedulingPolicy policy_;
  std::vector<std::condition_variable> wake_;  // For each device.
  bool closed_ = false;
};

}  // namespace linalgd
