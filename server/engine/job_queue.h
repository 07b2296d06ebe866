// Jobs waiting for a worker, and the choice of what runs next and where. Thread-safe.
//
// Jobs with one batch key wait in one line. Lines are grouped into lanes by the size of their jobs;
// lanes get equal shares of the work done, and a lane's lines take turns. So a small job waits for
// the batches in flight, however many large jobs are queued and however they differ.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/engine/task.h"

namespace linalgd {

class JobQueue {
 public:
  // Whether an accelerator already has copies of all a plan's resident inputs.
  using HoldsInputs = std::function<bool(int device, const Plan&)>;

  // Devices 0 to `accelerators` - 1 are accelerators. The next is the CPU, which takes the jobs
  // that no accelerator in service can run.
  JobQueue(int accelerators, int max_batch, Clock::duration max_batch_wait, HoldsInputs holds);

  void Push(JobHandle task);
  // Waits for a batch that suits the device. Empty once the queue is closed or the device is down.
  // Pass its first task to EndPass as soon as the device has finished with it.
  std::vector<JobHandle> Take(int device);
  void EndPass(int device, const Task& first);

  // A batch of brief tasks for the CPU, without waiting. Empty if there is none, or if no worker of
  // the CPU is idle.
  std::vector<JobHandle> TakeBrief();

  bool Remove(const JobHandle& task);  // False if it is not queued.
  std::vector<JobHandle> RemoveExpiredBy(Clock::time_point time);

  void MarkDown(int device);
  bool IsUp(int device) const;
  void StopWaitingForBatches();
  void Close();

 private:
  struct Line {
    std::string key;
    std::list<JobHandle> tasks;
  };
  struct Lane {
    std::list<Line> turns;
    std::unordered_map<std::string, std::list<Line>::iterator> by_key;
    // Work done, on a clock shared by all lanes; the lane furthest behind goes next.
    double served = 0;
  };
  struct Sleepers {
    std::condition_variable wake;
    int count = 0;
  };

  DeviceSet Takers(const Task& task) const;
  bool AwaitsPass(const Line& line, int device) const;
  std::vector<JobHandle> TryTake(int device, Clock::time_point& retry_at);
  std::vector<JobHandle> TakeFrom(Lane& lane, std::list<Line>::iterator line);
  void Unlink(Task& task, Lane& lane, std::list<Line>::iterator line);
  void Unlink(Task& task);
  void WakeAll();

  const int cpu_;
  const size_t max_batch_;
  const HoldsInputs holds_;
  mutable std::mutex mutex_;
  Clock::duration max_batch_wait_;
  std::map<int, Lane> lanes_;      // Small jobs first.
  std::deque<Sleepers> sleepers_;  // For each device.
  // For each device, the long passes under way: each one's first task, and its number of jobs.
  std::vector<std::map<const Task*, size_t>> passes_;
  DeviceSet down_ = 0;
  double served_ = 0;  // That of the lane last chosen.
  int64_t size_ = 0;
  bool closed_ = false;
};

}  // namespace linalgd
