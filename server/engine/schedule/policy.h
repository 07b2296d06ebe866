// Holds the jobs that wait for a worker, and decides what runs next and where. It has no lock, no
// thread and no clock: its caller serialises the calls and says what time it is.
//
// Jobs with one batch key wait in one batch queue. Batch queues are grouped into size classes by
// the size of their jobs. The classes get equal shares of the work done, and a class's batch queues
// take turns. So a small job waits only for the batches in flight, however many large jobs are
// queued and however they differ.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/engine/schedule/task.h"

namespace linalgd {

class SchedulingPolicy {
 public:
  // Whether an accelerator already has copies of all a plan's resident inputs.
  using HoldsInputs = std::function<bool(int device, const Plan&)>;

  // Devices 0 to `accelerators` - 1 are accelerators. The next is the CPU, which takes the jobs
  // that no accelerator in service can run.
  SchedulingPolicy(int accelerators, int max_batch, Clock::duration max_batch_wait,
                   HoldsInputs holds);

  // Returns the device whose idle worker should look for work, if there is one.
  std::optional<int> Add(JobHandle task, Clock::time_point now);

  // The device's next batch. If there is none yet, `retry_at` is lowered to when time alone may
  // make one ready. Pass its first task to EndPass as soon as the device has finished with it.
  std::vector<JobHandle> Take(int device, Clock::time_point now, Clock::time_point& retry_at);
  bool EndPass(int device, const Task& first);  // True if jobs may have been waiting for that.

  bool Remove(const JobHandle& task);  // False if it is not queued.
  std::vector<JobHandle> RemoveExpiredBy(Clock::time_point time);

  int& idle_workers(int device) { return devices_[device].idle_workers; }
  void MarkDown(int device) { down_ |= Only(device); }
  bool IsUp(int device) const { return (down_ & Only(device)) == 0; }
  void StopWaitingForBatches() { max_batch_wait_ = {}; }
  bool empty() const { return size_ == 0; }

 private:
  struct BatchQueue {
    std::string key;
    std::list<JobHandle> tasks;
  };
  using Turns = std::list<BatchQueue>;
  struct SizeClass {
    Turns turns;
    std::unordered_map<std::string, Turns::iterator> by_key;
    // Work done, on a scale shared by all classes; the one furthest behind goes next.
    double served = 0;
  };
  struct Pass {
    std::string key;
    size_t jobs;
  };
  struct DeviceState {
    int idle_workers = 0;
    std::map<const Task*, Pass> long_passes;  // Those under way, by their first tasks.
  };

  DeviceSet Takers(const Task& task) const;
  bool AwaitsPass(const BatchQueue& queue, int device) const;
  std::vector<JobHandle> TakeFrom(SizeClass& size_class, Turns::iterator queue);
  void Unlink(Task& task, SizeClass& size_class, Turns::iterator queue);
  void Unlink(Task& task);

  const int cpu_;
  const size_t max_batch_;
  const HoldsInputs holds_;
  Clock::duration max_batch_wait_;
  std::map<int, SizeClass> size_classes_;  // Small jobs first.
  std::vector<DeviceState> devices_;
  DeviceSet down_ = 0;
  double served_ = 0;  // That of the class last chosen.
  int64_t size_ = 0;
};

}  // namespace linalgd
