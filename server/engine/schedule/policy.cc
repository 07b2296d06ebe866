#include "server/engine/schedule/policy.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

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

int64_t Work(const Plan& plan) { return plan.own_work + plan.shared_work; }

// Everything under 256 KiB is in the first class, and each later one spans a factor of 8.
int SizeClassOf(const Plan& plan) {
  return (static_cast<int>(std::bit_width(static_cast<uint64_t>(Work(plan)) >> 18)) + 2) / 3;
}

}  // namespace

SchedulingPolicy::SchedulingPolicy(int accelerators, int max_batch, Clock::duration max_batch_wait,
                                   HoldsInputs holds)
    : cpu_(accelerators),
      max_batch_(max_batch),
      holds_(std::move(holds)),
      max_batch_wait_(max_batch_wait),
      devices_(accelerators + 1) {}

// A job goes to an idle device that holds its inputs. If all those are busy, any device may take
// it and copy them, which is how a hot tensor spreads.
DeviceSet SchedulingPolicy::Takers(const Task& task) const {
  const DeviceSet able = task.accelerators & ~down_;
  if (able == 0) return Only(cpu_);
  DeviceSet idle_holders = 0;
  for (int device = 0; device < cpu_; ++device) {
    const bool idle = devices_[device].idle_workers > 0 && devices_[device].long_passes.empty();
    if ((able & Only(device)) != 0 && idle && holds_(device, task.plan))
      idle_holders |= Only(device);
  }
  return idle_holders != 0 ? idle_holders : able;
}

bool SchedulingPolicy::AwaitsPass(const BatchQueue& queue, int device) const {
  const bool full = queue.tasks.size() >= max_batch_ ||
                    std::ssize(queue.tasks) * queue.tasks.front()->plan.own_work >= kMaxBatchWork;
  return !full && std::ranges::any_of(devices_[device].long_passes, [&](const auto& entry) {
    return entry.second.key == queue.key && queue.tasks.size() < entry.second.jobs;
  });
}

std::optional<int> SchedulingPolicy::Add(JobHandle task, Clock::time_point now) {
  // Jobs that differ in where they can run must not share a batch queue.
  std::string& key = task->plan.batch_key;
  if (task->accelerators != 0) absl::StrAppend(&key, task->accelerators);

  SizeClass& size_class = size_classes_[SizeClassOf(task->plan)];
  if (size_class.turns.empty()) size_class.served = std::max(size_class.served, served_);
  auto [found, added] = size_class.by_key.try_emplace(key);
  if (added) found->second = size_class.turns.insert(size_class.turns.end(), {.key = key});
  BatchQueue& queue = *found->second;
  task->queued = now;
  task->place = queue.tasks.insert(queue.tasks.end(), task);
  ++size_;

  const DeviceSet takers = Takers(*task);
  std::optional<int> idlest;
  for (int device = 0; device <= cpu_; ++device) {
    if ((takers & Only(device)) == 0 || AwaitsPass(queue, device)) continue;
    if (idle_workers(device) > (idlest ? idle_workers(*idlest) : 0)) idlest = device;
  }
  return idlest;
}

std::vector<JobHandle> SchedulingPolicy::Take(int device, Clock::time_point now,
                                              Clock::time_point& retry_at) {
  const auto ready = [&](const BatchQueue& queue) {
    const Task& head = *queue.tasks.front();
    if ((Takers(head) & Only(device)) == 0 || AwaitsPass(queue, device)) return false;
    if (max_batch_wait_.count() == 0 || head.plan.steps.empty()) return true;
    const Clock::time_point due = head.queued + max_batch_wait_;
    retry_at = std::min(retry_at, due);
    return queue.tasks.size() >= max_batch_ || due <= now;
  };
  SizeClass* chosen = nullptr;
  Turns::iterator chosen_queue;
  for (auto& [order, size_class] : size_classes_) {
    if (chosen != nullptr && size_class.served >= chosen->served) continue;
    const auto queue = std::ranges::find_if(size_class.turns, ready);
    if (queue == size_class.turns.end()) continue;
    chosen = &size_class;
    chosen_queue = queue;
  }
  if (chosen == nullptr) return {};

  std::vector<JobHandle> batch = TakeFrom(*chosen, chosen_queue);
  if (const Task& first = *batch.front(); first.plan.shared_work >= kLongPassBytes)
    devices_[device].long_passes[&first] = {first.plan.batch_key, batch.size()};
  return batch;
}

bool SchedulingPolicy::EndPass(int device, const Task& first) {
  return devices_[device].long_passes.erase(&first) > 0 && !empty();
}

std::vector<JobHandle> SchedulingPolicy::TakeFrom(SizeClass& size_class, Turns::iterator queue) {
  std::vector<JobHandle> batch;
  int64_t work = 0;
  const Plan& head = queue->tasks.front()->plan;
  // Uploads and downloads have no launch to share.
  size_t most = head.steps.empty() ? 1 : std::min(max_batch_, queue->tasks.size());
  if (head.shared_work >= kLongPassBytes && max_batch_wait_.count() == 0 && most > kPassJobs &&
      most < max_batch_)
    most -= most % kPassJobs;
  for (const JobHandle& task : queue->tasks) {
    if (!batch.empty() && (batch.size() == most || work + task->plan.own_work > kMaxBatchWork))
      break;
    work += task->plan.own_work;
    batch.push_back(task);
  }

  served_ = std::max(served_, size_class.served);
  size_class.served = served_ + static_cast<double>(work + head.shared_work);
  size_class.turns.splice(size_class.turns.end(), size_class.turns, queue);
  for (const JobHandle& task : batch) Unlink(*task, size_class, queue);
  return batch;
}

void SchedulingPolicy::Unlink(Task& task, SizeClass& size_class, Turns::iterator queue) {
  queue->tasks.erase(std::exchange(task.place, std::nullopt).value());
  --size_;
  if (queue->tasks.empty()) {
    size_class.by_key.erase(queue->key);
    size_class.turns.erase(queue);
  }
}

void SchedulingPolicy::Unlink(Task& task) {
  SizeClass& size_class = size_classes_.at(SizeClassOf(task.plan));
  Unlink(task, size_class, size_class.by_key.at(task.plan.batch_key));
}

bool SchedulingPolicy::Remove(const JobHandle& task) {
  if (!task->place) return false;
  Unlink(*task);
  return true;
}

std::vector<JobHandle> SchedulingPolicy::RemoveExpiredBy(Clock::time_point time) {
  std::vector<JobHandle> expired;
  for (const auto& [order, size_class] : size_classes_) {
    for (const BatchQueue& queue : size_class.turns) {
      std::ranges::copy_if(queue.tasks, std::back_inserter(expired), [&](const JobHandle& task) {
        return task->cancel_token.deadline <= time;
      });
    }
  }
  for (const JobHandle& task : expired) Unlink(*task);
  return expired;
}

}  // namespace linalgd
