// Lets threads share a SchedulingPolicy: workers sleep here, idle or paused, and are woken when it
// has a pass for them. Thread-safe. Most methods are the policy's.
#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

#include "server/engine/schedule/policy.h"

namespace linalgd {

class JobQueue;

// One thread's place at the queue. Only that thread uses it.
class Worker final : public Turn {
 public:
  Worker(JobQueue& queue, int device) : queue_(queue), device_(device) {}

  // Ends its last pass, and waits for the next. Empty once the queue is closed or the device is
  // down.
  std::vector<JobHandle> Take();
  void EndLaunches();
  bool MustPause() override;
  Clock::duration Pause() override;

  Clock::duration paused_time() const { return paused_time_; }  // Since Take.

 private:
  friend class JobQueue;

  JobQueue& queue_;
  const int device_;
  Clock::time_point next_offer_;
  Clock::duration paused_time_{};
  // The queue's lock guards these.
  Pass* pass_ = nullptr;
  Clock::time_point sleeps_until_;
  bool woken_ = false;
  std::condition_variable wake_;
};

class JobQueue {
 public:
  JobQueue(size_t devices, SchedulingPolicy policy)
      : policy_(std::move(policy)), devices_(devices) {}

  void Push(JobHandle task);
  bool HasFreeStream(int device) const;

  bool Remove(const JobHandle& task);
  std::vector<JobHandle> RemoveExpiredBy(Clock::time_point time);
  // Call it every few hundredths of a second, and after cancelling a job that has started.
  void Review();

  Clock::duration RunTime(const Task& task) const;
  std::vector<Occupant> WaitedBehind(const Task& task, Clock::time_point end) const;

  void MarkDown(int device);
  bool IsUp(int device) const;
  void StopWaitingForBatches();
  // Paused passes go on to their ends.
  void Close();

 private:
  friend class Worker;

  struct Sleepers {
    std::vector<Worker*> idle;  // The last has the warmest caches.
    int woken = 0;              // Those that have yet to look for work.
  };

  void WakeOne(Clock::time_point now);
  void Wake(Sleepers& sleepers);
  void ReviewLocked();

  mutable std::mutex mutex_;
  SchedulingPolicy policy_;
  std::vector<Sleepers> devices_;
  bool closed_ = false;
};

}  // namespace linalgd
