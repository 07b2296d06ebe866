#include "server/engine/job_queue.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/duration.h"

namespace linalgd {
namespace {

// Beyond this a batch gains nothing, and it only makes others wait.
constexpr int64_t kMaxBatchWork = 32 << 20;

// While a device is reading a shared input this large, the jobs that arrive for it wait until they
// are as many as that pass has. Otherwise the first would start a whole pass for itself alone;
// waiting for more leaves the second stream idle.
constexpr int64_t kLongPassBytes = 4 << 20;

// A long pass takes a multiple of this where it can. That fills the kernels' vectors, and what it
// leaves saves the next pass from starting nearly empty.
constexpr size_t kPassJobs = 16;

constexpr DeviceSet Only(int device) { return DeviceSet{1} << device; }

int64_t Work(const Plan& plan) { return plan.own_work + plan.shared_work; }

// Everything under 256 KiB shares the first lane, and each later lane spans a factor of 8.
int LaneOf(const Plan& plan) {
  return (static_cast<int>(std::bit_width(static_cast<uint64_t>(Work(plan)) >> 18)) + 2) / 3;
}

}  // namespace

JobQueue::JobQueue(int accelerators, int max_batch, Clock::duration max_batch_wait,
                   HoldsInputs holds)
    : cpu_(accelerators),
      max_batch_(max_batch),
      holds_(std::move(holds)),
      max_batch_wait_(max_batch_wait),
      sleepers_(accelerators + 1),
      passes_(accelerators + 1) {}

// A job goes to an idle device that holds its inputs. If all those are busy, any device may take
// it and copy them, which is how a hot tensor spreads.
DeviceSet JobQueue::Takers(const Task& task) const {
  const DeviceSet able = task.accelerators & ~down_;
  if (able == 0) return Only(cpu_);
  DeviceSet idle_holders = 0;
  for (int device = 0; device < cpu_; ++device) {
    const bool idle = sleepers_[device].count > 0 && passes_[device].empty();
    if ((able & Only(device)) != 0 && idle && holds_(device, task.plan)) {
      idle_holders |= Only(device);
    }
  }
  return idle_holders != 0 ? idle_holders : able;
}

bool JobQueue::AwaitsPass(const Line& line, int device) const {
  const bool full = line.tasks.size() >= max_batch_ ||
                    std::ssize(line.tasks) * line.tasks.front()->plan.own_work >= kMaxBatchWork;
  return !full && std::ranges::any_of(passes_[device], [&](const auto& pass) {
    return pass.first->line == line.key && line.tasks.size() < pass.second;
  });
}

void JobQueue::Push(JobHandle task) {
  // Jobs that differ in where they can run, or in who runs them, must not share a line.
  const std::string& key = task->line = std::move(task->plan.batch_key);
  absl::StrAppend(&task->line, task->accelerators, task->brief ? "b" : "");
  std::unique_lock lock(mutex_);
  Lane& lane = lanes_[LaneOf(task->plan)];
  if (lane.turns.empty()) lane.served = std::max(lane.served, served_);
  auto [found, added] = lane.by_key.try_emplace(key);
  if (added) found->second = lane.turns.insert(lane.turns.end(), {.key = key});
  std::list<JobHandle>& tasks = found->second->tasks;
  task->queued = Clock::now();
  task->place = tasks.insert(tasks.end(), task);
  ++size_;
  if (task->brief) return;

  const DeviceSet takers = Takers(*task);
  Sleepers* idlest = nullptr;
  for (int device = 0; device <= cpu_; ++device) {
    if ((takers & Only(device)) == 0 || AwaitsPass(*found->second, device)) continue;
    if (sleepers_[device].count > (idlest ? idlest->count : 0)) idlest = &sleepers_[device];
  }
  lock.unlock();
  if (idlest != nullptr) idlest->wake.notify_one();
}

std::vector<JobHandle> JobQueue::Take(int device) {
  std::unique_lock lock(mutex_);
  Sleepers& own = sleepers_[device];
  ++own.count;
  std::vector<JobHandle> batch;
  while (!closed_ && (down_ & Only(device)) == 0) {
    Clock::time_point retry_at = Clock::time_point::max();
    batch = TryTake(device, retry_at);
    if (!batch.empty()) break;
    own.wake.wait_until(lock, Waitable(retry_at));
  }
  --own.count;
  if (!batch.empty() && batch[0]->plan.shared_work >= kLongPassBytes) {
    passes_[device][batch[0].get()] = batch.size();
  }
  // What is left may have been waiting for this worker.
  if (size_ > 0) {
    for (Sleepers& others : sleepers_) others.wake.notify_one();
  }
  return batch;
}

std::vector<JobHandle> JobQueue::TakeBrief() {
  const std::lock_guard lock(mutex_);
  if (size_ == 0 || closed_ || sleepers_[cpu_].count == 0) return {};
  Lane& lane = lanes_.begin()->second;  // The smallest jobs.
  const auto line = std::ranges::find_if(
      lane.turns, [](const Line& other) { return other.tasks.front()->brief; });
  return line != lane.turns.end() ? TakeFrom(lane, line) : std::vector<JobHandle>{};
}

void JobQueue::EndPass(int device, const Task& first) {
  const std::lock_guard lock(mutex_);
  if (passes_[device].erase(&first) > 0 && size_ > 0) sleepers_[device].wake.notify_one();
}

std::vector<JobHandle> JobQueue::TryTake(int device, Clock::time_point& retry_at) {
  const auto ready = [&](const Line& line) {
    const Task& head = *line.tasks.front();
    if ((Takers(head) & Only(device)) == 0) return false;
    if (AwaitsPass(line, device)) return false;
    if (max_batch_wait_.count() == 0 || head.plan.steps.empty()) return true;
    const Clock::time_point due = head.queued + max_batch_wait_;
    retry_at = std::min(retry_at, due);
    return line.tasks.size() >= max_batch_ || due <= Clock::now();
  };
  Lane* chosen = nullptr;
  std::list<Line>::iterator chosen_line;
  for (auto& [size_class, lane] : lanes_) {
    if (chosen != nullptr && lane.served >= chosen->served) continue;
    if (const auto line = std::ranges::find_if(lane.turns, ready); line != lane.turns.end()) {
      chosen = &lane;
      chosen_line = line;
    }
  }
  return chosen != nullptr ? TakeFrom(*chosen, chosen_line) : std::vector<JobHandle>{};
}

std::vector<JobHandle> JobQueue::TakeFrom(Lane& lane, std::list<Line>::iterator line) {
  std::vector<JobHandle> batch;
  int64_t work = 0;
  const Plan& head = line->tasks.front()->plan;
  // Uploads and downloads have no launch to share.
  size_t most = head.steps.empty() ? 1 : std::min(max_batch_, line->tasks.size());
  if (head.shared_work >= kLongPassBytes && max_batch_wait_.count() == 0 && most > kPassJobs &&
      most < max_batch_)
    most -= most % kPassJobs;
  for (const JobHandle& task : line->tasks) {
    if (!batch.empty() && (batch.size() == most || work + task->plan.own_work > kMaxBatchWork))
      break;
    work += task->plan.own_work;
    batch.push_back(task);
  }
  served_ = std::max(served_, lane.served);
  lane.served = served_ + static_cast<double>(work + head.shared_work);
  lane.turns.splice(lane.turns.end(), lane.turns, line);
  for (const JobHandle& task : batch) Unlink(*task, lane, line);
  return batch;
}

void JobQueue::Unlink(Task& task, Lane& lane, std::list<Line>::iterator line) {
  line->tasks.erase(std::exchange(task.place, std::nullopt).value());
  --size_;
  if (line->tasks.empty()) {
    lane.by_key.erase(line->key);
    lane.turns.erase(line);
  }
}

void JobQueue::Unlink(Task& task) {
  Lane& lane = lanes_.at(LaneOf(task.plan));
  Unlink(task, lane, lane.by_key.at(task.line));
}

bool JobQueue::Remove(const JobHandle& task) {
  const std::lock_guard lock(mutex_);
  if (!task->place) return false;
  Unlink(*task);
  // The line's new head may suit another device.
  if (size_ > 0 && cpu_ > 0) WakeAll();
  return true;
}

std::vector<JobHandle> JobQueue::RemoveExpiredBy(Clock::time_point time) {
  const std::lock_guard lock(mutex_);
  std::vector<JobHandle> expired;
  for (const auto& [size_class, lane] : lanes_) {
    for (const Line& line : lane.turns) {
      std::ranges::copy_if(line.tasks, std::back_inserter(expired),
                           [&](const JobHandle& task) { return task->interest.deadline <= time; });
    }
  }
  for (const JobHandle& task : expired) Unlink(*task);
  if (size_ > 0 && !expired.empty()) WakeAll();
  return expired;
}

void JobQueue::MarkDown(int device) {
  const std::lock_guard lock(mutex_);
  down_ |= Only(device);
  WakeAll();
}

bool JobQueue::IsUp(int device) const {
  const std::lock_guard lock(mutex_);
  return (down_ & Only(device)) == 0;
}

void JobQueue::StopWaitingForBatches() {
  const std::lock_guard lock(mutex_);
  max_batch_wait_ = {};
  WakeAll();
}

void JobQueue::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  WakeAll();
}

void JobQueue::WakeAll() {
  for (Sleepers& sleepers : sleepers_) sleepers.wake.notify_all();
}

}  // namespace linalgd
