#include "server/engine/schedule/job_queue.h"

#include <algorithm>

#include "core/duration.h"

namespace linalgd {
namespace {

// An offer takes the queue's lock.
constexpr std::chrono::milliseconds kOfferPeriod{2};

}  // namespace

std::vector<JobHandle> Worker::Take() {
  std::unique_lock lock(queue_.mutex_);
  SchedulingPolicy& policy = queue_.policy_;
  JobQueue::Sleepers& sleepers = queue_.devices_[device_];
  Clock::time_point now = Clock::now();
  if (pass_ != nullptr) policy.End(*std::exchange(pass_, nullptr), now);
  while (!queue_.closed_ && policy.IsUp(device_)) {
    sleeps_until_ = Clock::time_point::max();
    Pass* const pass = policy.Next(device_, now, sleeps_until_);
    if (pass != nullptr && pass->worker != nullptr) {
      pass->worker->wake_.notify_one();
    } else if (pass != nullptr) {
      pass_ = pass;
      pass->worker = this;
      next_offer_ = now + kOfferPeriod;
      paused_time_ = {};
      // What is left may have been waiting for this worker.
      queue_.WakeOne(now);
      return pass->tasks;
    } else {
      sleepers.idle.push_back(this);
      if (queue_.devices_.size() > 1) queue_.WakeOne(now);
      wake_.wait_until(lock, Waitable(sleeps_until_), [this] { return woken_; });
      if (std::exchange(woken_, false)) {
        --sleepers.woken;
      } else {
        std::erase(sleepers.idle, this);
      }
      now = Clock::now();
    }
  }
  return {};
}

void Worker::EndLaunches() {
  const std::lock_guard lock(queue_.mutex_);
  const Clock::time_point now = Clock::now();
  queue_.policy_.EndLaunches(*pass_, now);
  queue_.WakeOne(now);
}

bool Worker::MustPause() {
  if (Clock::now() < next_offer_) return false;
  const std::lock_guard lock(queue_.mutex_);
  const Clock::time_point now = Clock::now();
  next_offer_ = now + kOfferPeriod;
  const bool paused = queue_.policy_.Offer(*pass_, now);
  queue_.WakeOne(now);
  return paused;
}

Clock::duration Worker::Pause() {
  const Clock::time_point start = Clock::now();
  std::unique_lock lock(queue_.mutex_);
  wake_.wait(lock, [this] { return !pass_->paused; });
  const Clock::time_point now = Clock::now();
  next_offer_ = now + kOfferPeriod;
  paused_time_ += now - start;
  return now - start;
}

// Of the devices that have something to do, the one with most streams free. Its worker then wakes
// the next.
void JobQueue::WakeOne(Clock::time_point now) {
  if (policy_.empty()) return;
  Sleepers* idlest = nullptr;
  int most_free = 0;
  for (int device = 0; device < std::ssize(devices_); ++device) {
    Sleepers& sleepers = devices_[device];
    const int free = policy_.free_streams(device) - sleepers.woken;
    if (sleepers.idle.empty() || (sleepers.woken > 0 && free <= 0)) continue;
    if (idlest != nullptr && free <= most_free) continue;
    Clock::time_point retry_at = Clock::time_point::max();
    // A batch that waits for company needs some worker to wake in time for it.
    if (policy_.HasNext(device, now, retry_at) ||
        std::ranges::all_of(sleepers.idle,
                            [&](Worker* idle) { return retry_at < idle->sleeps_until_; })) {
      idlest = &sleepers;
      most_free = free;
    }
  }
  if (idlest != nullptr) Wake(*idlest);
}

void JobQueue::Wake(Sleepers& sleepers) {
  Worker& worker = *sleepers.idle.back();
  sleepers.idle.pop_back();
  ++sleepers.woken;
  worker.woken_ = true;
  worker.wake_.notify_one();
}

void JobQueue::Push(JobHandle task) {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  policy_.Add(std::move(task), now);
  WakeOne(now);
}

bool JobQueue::HasFreeStream(int device) const {
  const std::lock_guard lock(mutex_);
  return !closed_ && policy_.free_streams(device) > 0;
}

bool JobQueue::Remove(const JobHandle& task) {
  const std::lock_guard lock(mutex_);
  if (!policy_.Remove(task)) return false;
  // Its batch queue's new head may suit another device.
  WakeOne(Clock::now());
  return true;
}

std::vector<JobHandle> JobQueue::RemoveExpiredBy(Clock::time_point time) {
  const std::lock_guard lock(mutex_);
  return policy_.RemoveExpiredBy(time);
}

void JobQueue::Review() {
  const std::lock_guard lock(mutex_);
  ReviewLocked();
}

void JobQueue::ReviewLocked() {
  const Clock::time_point now = Clock::now();
  for (Pass* pass : policy_.WakeToStop(now, /*all=*/closed_)) pass->worker->wake_.notify_one();
  for (int device = 0; device < std::ssize(devices_); ++device) {
    while ((closed_ || !policy_.IsUp(device)) && !devices_[device].idle.empty())
      Wake(devices_[device]);
  }
  WakeOne(now);
}

Clock::duration JobQueue::RunTime(const Task& task) const {
  const std::lock_guard lock(mutex_);
  return task.pass != nullptr ? task.pass->run_time : Clock::duration();
}

std::vector<Occupant> JobQueue::WaitedBehind(const Task& task, Clock::time_point end) const {
  const std::lock_guard lock(mutex_);
  return policy_.WaitedBehind(task, end);
}

void JobQueue::MarkDown(int device) {
  const std::lock_guard lock(mutex_);
  policy_.MarkDown(device);
  ReviewLocked();
}

bool JobQueue::IsUp(int device) const {
  const std::lock_guard lock(mutex_);
  return policy_.IsUp(device);
}

void JobQueue::StopWaitingForBatches() {
  const std::lock_guard lock(mutex_);
  policy_.StopWaitingForBatches();
  ReviewLocked();
}

void JobQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  ReviewLocked();
}

}  // namespace linalgd
