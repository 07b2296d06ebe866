// Holds the jobs that wait for a worker, and decides what runs next, where, and what gives way to
// it. It has no lock, no thread and no clock: its caller serialises the calls and says what time it
// is.
//
// A device runs as many batches as it has streams. Each is charged for the time that it holds one,
// and FairShare says whose turn is next. A long batch pauses for work that is due before it. As it
// may be slow to do so, or unable, a device's spare streams also let such work start beside it: one
// short batch at once, and one long batch if the other has been stuck for a while.
#pragma once

#include <functional>
#include <list>
#include <optional>
#include <unordered_map>
#include <vector>

#include "server/engine/schedule/history.h"
#include "server/engine/schedule/lane.h"

namespace linalgd {

struct DeviceStreams {
  int streams = 1;
  int spare = 0;
};

class SchedulingPolicy {
 public:
  // Whether an accelerator already has copies of all a plan's resident inputs.
  using HoldsInputs = std::function<bool(int device, const Plan&)>;

  // The last device is the CPU, which takes the jobs that no accelerator in service can run.
  SchedulingPolicy(const std::vector<DeviceStreams>& devices, int max_batch,
                   Clock::duration max_batch_wait, HoldsInputs holds);

  void Add(JobHandle task, Clock::time_point now);
  bool Remove(const JobHandle& task);  // False if it is not queued.
  std::vector<JobHandle> RemoveExpiredBy(Clock::time_point time);

  // What the device is to run now: a new pass, or a paused one that goes on. If there is none,
  // `retry_at` is lowered to when a batch will have waited long enough for company. Other answers
  // change with time too, so ask every few hundredths of a second.
  Pass* Next(int device, Clock::time_point now, Clock::time_point& retry_at);
  // Whether Next would return one.
  bool HasNext(int device, Clock::time_point now, Clock::time_point& retry_at);
  // The pass could pause here. If it should, it has now been paused.
  bool Offer(Pass& pass, Clock::time_point now);
  // The device has done the pass's work, though its worker is still busy with it.
  void EndLaunches(Pass& pass, Clock::time_point now);
  void End(Pass& pass, Clock::time_point now);
  // Lets paused passes go on out of turn: those that nobody waits for any more, so that they can
  // stop, and those of a device that is down. With `all`, every one, and none pauses again.
  std::vector<Pass*> WakeToStop(Clock::time_point now, bool all = false);

  // What ran while the task waited, from when it was queued until `end`.
  std::vector<Occupant> WaitedBehind(const Task& task, Clock::time_point end) const;

  int free_streams(int device) const { return devices_[device].streams - devices_[device].running; }
  void MarkDown(int device);
  bool IsUp(int device) const { return (down_ & Only(device)) == 0; }
  void StopWaitingForBatches() { max_batch_wait_ = {}; }
  bool empty() const { return !cpu_shares_.has_waiting() && !accelerator_shares_.has_waiting(); }

 private:
  struct DeviceState : DeviceStreams {
    // Two spare streams are for starting beside others, and the rest are for pausing.
    int max_running() const { return streams + std::min(spare, 2); }
    int max_paused() const { return std::max(spare - 2, 0); }

    int running = 0;
    int paused = 0;
    std::list<Pass> passes;
  };
  // A lane's next work for a device: one of the two is set.
  struct Choice {
    Pass* paused = nullptr;
    std::optional<Lane::Queues::iterator> queue;
    Lane* lane = nullptr;
  };

  FairShare& SharesOf(int device) { return device == cpu_ ? cpu_shares_ : accelerator_shares_; }
  Lane& LaneOf(const Task& task);
  void Link(JobHandle task, Lane& lane);
  void Unlink(Task& task);
  void Advance(Clock::time_point now);

  DeviceSet Takers(const Task& task) const;
  bool AwaitsPass(const Lane& lane, const BatchQueue& queue, int device,
                  Clock::time_point now) const;
  bool MayStartBeside(const Lane& lane, int device, Clock::time_point now) const;
  Choice Choose(int device, int paused, Clock::time_point now, Clock::time_point& retry_at,
                absl::FunctionRef<bool(const Lane&)> allowed);
  Choice ChooseNext(int device, Clock::time_point now, Clock::time_point& retry_at);
  bool ShouldPause(const Pass& pass, Clock::time_point now);

  std::vector<std::pair<Lane*, BatchQueue*>> Sources(Lane& lane, BatchQueue& queue);
  void Fill(Pass& pass, Lane& lane, BatchQueue& queue);
  void Run(Pass& pass, Clock::time_point now);
  void Resume(Pass& pass, Clock::time_point now);

  const int cpu_;
  const size_t max_batch_;
  const HoldsInputs holds_;
  Clock::duration max_batch_wait_;
  FairShare cpu_shares_;
  FairShare accelerator_shares_;
  std::unordered_map<const FairShare::Account*, Lane> lanes_;
  std::vector<DeviceState> devices_;
  History history_;
  DeviceSet down_ = 0;
  int64_t queued_jobs_ = 0;
  bool stopping_ = false;
};

}  // namespace linalgd
