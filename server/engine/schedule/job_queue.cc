#include "server/engine/schedule/job_queue.h"

#include "core/duration.h"

namespace linalgd {

void JobQueue::Push(JobHandle task) {
  std::unique_lock lock(mutex_);
  const std::optional<int> idle = policy_.Add(std::move(task), Clock::now());
  lock.unlock();
  if (idle) wake_[*idle].notify_one();
}

std::vector<JobHandle> JobQueue::Take(int device) {
  std::unique_lock lock(mutex_);
  ++policy_.idle_workers(device);
  std::vector<JobHandle> batch;
  while (!closed_ && policy_.IsUp(device)) {
    Clock::time_point retry_at = Clock::time_point::max();
    batch = policy_.Take(device, Clock::now(), retry_at);
    if (!batch.empty()) break;
    wake_[device].wait_until(lock, Waitable(retry_at));
  }
  --policy_.idle_workers(device);
  // What is left may have been waiting for this worker.
  if (!policy_.empty()) {
    for (std::condition_variable& others : wake_) others.notify_one();
  }
  return batch;
}

void JobQueue::EndPass(int device, const Task& first) {
  const std::lock_guard lock(mutex_);
  if (policy_.EndPass(device, first)) wake_[device].notify_one();
}

bool JobQueue::HasIdleWorker(int device) {
  const std::lock_guard lock(mutex_);
  return !closed_ && policy_.idle_workers(device) > 0;
}

bool JobQueue::Remove(const JobHandle& task) {
  const std::lock_guard lock(mutex_);
  if (!policy_.Remove(task)) return false;
  // Its batch queue's new head may suit another device.
  if (!policy_.empty() && wake_.size() > 1) WakeAll();
  return true;
}

std::vector<JobHandle> JobQueue::RemoveExpiredBy(Clock::time_point time) {
  const std::lock_guard lock(mutex_);
  std::vector<JobHandle> expired = policy_.RemoveExpiredBy(time);
  if (!policy_.empty() && !expired.empty()) WakeAll();
  return expired;
}

void JobQueue::MarkDown(int device) {
  const std::lock_guard lock(mutex_);
  policy_.MarkDown(device);
  WakeAll();
}

bool JobQueue::IsUp(int device) const {
  const std::lock_guard lock(mutex_);
  return policy_.IsUp(device);
}

void JobQueue::StopWaitingForBatches() {
  const std::lock_guard lock(mutex_);
  policy_.StopWaitingForBatches();
  WakeAll();
}

void JobQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  WakeAll();
}

void JobQueue::WakeAll() {
  for (std::condition_variable& wake : wake_) wake.notify_all();
}

}  // namespace linalgd
