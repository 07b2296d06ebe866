#include "server/engine/schedule/policy.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "server/engine/schedule/batching.h"

namespace linalgd {
namespace {

// A pass that is expected to take longer than this, or has, is long. Others are worth waiting for.
constexpr std::chrono::milliseconds kLongPass{5};
// A pass that has not offered to pause for this long is in a call that cannot.
constexpr std::chrono::milliseconds kStuck{100};
// A lane is lightly used if, within this window, it has been empty and has had at most one part in
// this many of a stream.
constexpr std::chrono::milliseconds kLightWindow{200};
constexpr int kLightShare = 10;

// A pass over a large input takes a multiple of this where it can. That fills the kernels' vectors,
// and what it leaves saves the next pass from starting nearly empty.
constexpr size_t kPassJobs = 16;

bool IsLong(const Pass& pass) { return pass.estimate > kLongPass || pass.run_time > kLongPass; }

Abandonment AbandonmentOf(const Pass& pass, Clock::time_point now) {
  Abandonment least = Abandonment::kCancelled;
  for (const JobHandle& task : pass.tasks) {
    if (task->cancel_token.cancelled()) continue;
    if (task->cancel_token.deadline > now) return Abandonment::kNone;
    least = Abandonment::kTimedOut;
  }
  return least;
}

void CountUse(Lane& lane, Clock::duration time, Clock::time_point now) {
  lane.rested_at = std::min(std::max(lane.rested_at, now - kLightWindow) + time * kLightShare,
                            now + kLightWindow);
}

bool IsLightlyUsed(const Lane& lane, Clock::time_point now) {
  return lane.rested_at <= now && now - lane.last_empty < kLightWindow;
}

void SetStage(const Pass& pass, Stage stage) {
  for (const JobHandle& task : pass.tasks) task->stage.store(stage, std::memory_order_relaxed);
}

}  // namespace

SchedulingPolicy::SchedulingPolicy(const std::vector<DeviceStreams>& devices, int max_batch,
                                   Clock::duration max_batch_wait, HoldsInputs holds)
    : cpu_(static_cast<int>(devices.size()) - 1),
      max_batch_(max_batch),
      holds_(std::move(holds)),
      max_batch_wait_(max_batch_wait) {
  for (const DeviceStreams& device : devices) devices_.push_back({device});
}

// --- The jobs that wait.

void SchedulingPolicy::Add(JobHandle task, Clock::time_point now) {
  Advance(now);
  // Jobs that differ in where they can run must not share a batch queue.
  if (task->accelerators != 0) absl::StrAppend(&task->plan.batch_key, task->accelerators);
  task->queued = now;
  task->jobs_ahead = queued_jobs_;
  task->stage.store(Stage::kQueued, std::memory_order_relaxed);
  Lane& lane = LaneOf(*task);
  if (lane.queues.empty()) lane.last_empty = now;
  Link(std::move(task), lane);
}

Lane& SchedulingPolicy::LaneOf(const Task& task) {
  Tenant& tenant = task.tenant();
  const bool for_cpu = (task.accelerators & ~down_) == 0;
  const int size_class = SizeClassOf(task.plan);
  FairShare::Account& account =
      (for_cpu ? cpu_shares_ : accelerator_shares_)
          .AccountFor(tenant.number, tenant.weight, task.priority, size_class);
  Lane& lane = lanes_[&account];
  if (lane.account == nullptr) lane = {&account, &tenant, task.priority, size_class, for_cpu};
  return lane;
}

void SchedulingPolicy::Link(JobHandle task, Lane& lane) {
  const std::string& key = task->plan.batch_key;
  auto [found, added] = lane.by_key.try_emplace(key);
  if (added) found->second = lane.queues.insert(lane.queues.end(), {.key = key});
  std::list<JobHandle>& tasks = found->second->tasks;
  Task& linked = *task;
  linked.lane = &lane;
  linked.place = tasks.insert(tasks.end(), std::move(task));
  FairShare::AddWaiting(*lane.account, 1);
  ++queued_jobs_;
}

// The caller has a handle of its own.
void SchedulingPolicy::Unlink(Task& task) {
  Lane& lane = *std::exchange(task.lane, nullptr);
  const auto found = lane.by_key.find(task.plan.batch_key);
  found->second->tasks.erase(task.place);
  if (found->second->tasks.empty()) {
    lane.queues.erase(found->second);
    lane.by_key.erase(found);
  }
  FairShare::AddWaiting(*lane.account, -1);
  --queued_jobs_;
}

bool SchedulingPolicy::Remove(const JobHandle& task) {
  if (task->lane == nullptr) return false;
  Unlink(*task);
  return true;
}

std::vector<JobHandle> SchedulingPolicy::RemoveExpiredBy(Clock::time_point time) {
  std::vector<JobHandle> expired;
  for (const auto& [account, lane] : lanes_) {
    for (const BatchQueue& queue : lane.queues) {
      std::ranges::copy_if(queue.tasks, std::back_inserter(expired), [&](const JobHandle& task) {
        return task->cancel_token.deadline <= time;
      });
    }
  }
  for (const JobHandle& task : expired) Unlink(*task);
  return expired;
}

void SchedulingPolicy::MarkDown(int device) {
  down_ |= Only(device);
  std::vector<JobHandle> stranded;
  for (const auto& [account, lane] : lanes_) {
    for (const BatchQueue& queue : lane.queues) {
      if (!lane.for_cpu && (queue.tasks.front()->accelerators & ~down_) == 0)
        stranded.insert(stranded.end(), queue.tasks.begin(), queue.tasks.end());
    }
  }
  for (const JobHandle& task : stranded) {
    Unlink(*task);
    Link(task, LaneOf(*task));
  }
}

// --- What goes next.

// A job goes to an idle device that holds its inputs. If all those are busy, any device may take
// it and copy them, which is how a hot tensor spreads.
DeviceSet SchedulingPolicy::Takers(const Task& task) const {
  const DeviceSet able = task.accelerators & ~down_;
  if (able == 0) return Only(cpu_);
  DeviceSet idle_holders = 0;
  for (int device = 0; device < cpu_; ++device) {
    const bool idle = free_streams(device) > 0 &&
                      std::ranges::all_of(devices_[device].passes,
                                          [](const Pass& pass) { return pass.shared_key.empty(); });
    if ((able & Only(device)) != 0 && idle && holds_(device, task.plan))
      idle_holders |= Only(device);
  }
  return idle_holders != 0 ? idle_holders : able;
}

// While a device is reading a large shared input, the jobs that arrive for it wait until they are
// as many as that pass has. Otherwise the first would start a whole pass for itself alone; waiting
// for more leaves the second stream idle. A pass that is far slower than expected is not waited
// for.
bool SchedulingPolicy::AwaitsPass(const Lane& lane, const BatchQueue& queue, int device,
                                  Clock::time_point now) const {
  const Plan& head = queue.tasks.front()->plan;
  const size_t jobs = queue.tasks.size();
  if (jobs >= max_batch_ || static_cast<double>(jobs) * head.own_time >= BatchAllowance(head))
    return false;
  return std::ranges::any_of(devices_[device].passes, [&](const Pass& pass) {
    return jobs < pass.tasks.size() && !pass.paused && pass.shared_key == queue.key &&
           pass.lane().size_class == lane.size_class &&
           now - pass.since < 2 * pass.estimate + kQuantum;
  });
}

// For a device whose streams are all busy.
bool SchedulingPolicy::MayStartBeside(const Lane& lane, int device, Clock::time_point now) const {
  const DeviceState& state = devices_[device];
  const bool is_short = lane.size_class <= kLastShortClass;
  if (state.running >= state.max_running() - (is_short ? 0 : 1)) return false;
  bool overtakes = false;
  bool follows_another = false;
  for (const Pass& pass : state.passes) {
    if (pass.paused) continue;
    if (is_short && !IsLong(pass)) return false;
    follows_another |= is_short && pass.started_beside && pass.lane().size_class <= kLastShortClass;
    overtakes |= (is_short || now - pass.last_offer >= kStuck) &&
                 FairShare::Precedes(*lane.account, *pass.lane().account, /*clearly=*/!is_short);
  }
  // A few short jobs need not be due, or their tenant's long ones would hold them up.
  if (is_short && IsLightlyUsed(lane, now)) return true;
  // If they could follow each other, no stream would ever come free for a long job.
  return overtakes && !follows_another && FairShare::LeadsItsTenant(*lane.account);
}

// `paused` is how many of the device's passes would be. Past its limit, no more start.
SchedulingPolicy::Choice SchedulingPolicy::Choose(int device, int paused, Clock::time_point now,
                                                  Clock::time_point& retry_at,
                                                  absl::FunctionRef<bool(const Lane&)> allowed) {
  const auto next_of = [&](Lane& lane) -> Choice {
    const auto pass = std::ranges::find(lane.paused, device, &Pass::device);
    if (pass != lane.paused.end()) return {.paused = *pass, .lane = &lane};
    if (paused > devices_[device].max_paused()) return {};
    const auto queue = std::ranges::find_if(lane.queues, [&](const BatchQueue& waiting) {
      const Task& head = *waiting.tasks.front();
      if ((Takers(head) & Only(device)) == 0 || AwaitsPass(lane, waiting, device, now))
        return false;
      if (max_batch_wait_.count() == 0 || head.plan.steps.empty()) return true;
      const Clock::time_point due = head.queued.value_or(now) + max_batch_wait_;
      if (waiting.tasks.size() >= max_batch_ || due <= now) return true;
      retry_at = std::min(retry_at, due);
      return false;
    });
    return queue != lane.queues.end() ? Choice{.queue = queue, .lane = &lane} : Choice();
  };
  Choice best;
  SharesOf(device).Search([&](const FairShare::Account& account) {
    Lane& lane = lanes_.at(&account);
    const Choice choice = allowed(lane) ? next_of(lane) : Choice();
    if (choice.lane != nullptr) best = choice;
    return choice.lane != nullptr;
  });
  return best;
}

SchedulingPolicy::Choice SchedulingPolicy::ChooseNext(int device, Clock::time_point now,
                                                      Clock::time_point& retry_at) {
  Advance(now);
  const DeviceState& state = devices_[device];
  if (!IsUp(device) || state.running + state.paused >= state.streams + state.spare) return {};
  return Choose(device, state.paused, now, retry_at, [&](const Lane& lane) {
    // Beyond the limit, one has paused only so that another can go on in its place.
    return state.running < state.streams || state.paused > state.max_paused() ||
           MayStartBeside(lane, device, now);
  });
}

bool SchedulingPolicy::HasNext(int device, Clock::time_point now, Clock::time_point& retry_at) {
  return ChooseNext(device, now, retry_at).lane != nullptr;
}

Pass* SchedulingPolicy::Next(int device, Clock::time_point now, Clock::time_point& retry_at) {
  const Choice choice = ChooseNext(device, now, retry_at);
  if (choice.paused != nullptr) Resume(*choice.paused, now);
  if (!choice.queue) return choice.paused;
  Pass& pass = devices_[device].passes.emplace_back(Pass{.device = device});
  Lane::Queues& queues = choice.lane->queues;
  queues.splice(queues.end(), queues, *choice.queue);
  Fill(pass, *choice.lane, **choice.queue);
  Run(pass, now);
  return &pass;
}

// --- Making a batch.

// The queue, and then those of other tenants that may join it without passing their shares.
std::vector<std::pair<Lane*, BatchQueue*>> SchedulingPolicy::Sources(Lane& lane,
                                                                     BatchQueue& queue) {
  std::vector<std::pair<Lane*, BatchQueue*>> sources = {{&lane, &queue}};
  if (queue.tasks.size() >= max_batch_ || std::ssize(queue.tasks) == queued_jobs_) return sources;
  for (auto& [account, other] : lanes_) {
    if (other.tenant == lane.tenant || other.for_cpu != lane.for_cpu ||
        other.priority != lane.priority || other.size_class != lane.size_class)
      continue;
    const auto found = other.by_key.find(queue.key);
    if (found != other.by_key.end() && FairShare::TenantIsDue(*account, *lane.account))
      sources.emplace_back(&other, &*found->second);
  }
  return sources;
}

void SchedulingPolicy::Fill(Pass& pass, Lane& lane, BatchQueue& queue) {
  const Plan& head = queue.tasks.front()->plan;
  const auto sources = Sources(lane, queue);
  size_t most = 0;
  for (const auto& [owner, source] : sources) most += source->tasks.size();
  // Uploads and downloads have no launch to share.
  most = head.steps.empty() ? 1 : std::min(max_batch_, most);
  if (SharesLargeInput(head)) {
    pass.shared_key = queue.key;
    if (max_batch_wait_.count() == 0 && most > kPassJobs && most < max_batch_)
      most -= most % kPassJobs;
  }

  Seconds own_time{};
  bool reads_by_id = false;
  for (const auto& [owner, source] : sources) {
    const size_t before = pass.tasks.size();
    for (const JobHandle& task : source->tasks) {
      const Plan& plan = task->plan;
      const bool fits =
          pass.tasks.size() < most && own_time + plan.own_time <= BatchAllowance(head);
      reads_by_id |= plan.reads_by_id;
      if (!pass.tasks.empty() && (!fits || (owner != &lane && reads_by_id))) break;
      own_time += plan.own_time;
      pass.tasks.push_back(task);
    }
    if (pass.tasks.size() > before) pass.parts.push_back({owner, pass.tasks.size() - before});
  }
  pass.estimate = own_time + head.shared_time;
  for (const JobHandle& task : pass.tasks) {
    Unlink(*task);
    task->pass = &pass;
  }
}

// --- Passes under way.

void SchedulingPolicy::Advance(Clock::time_point now) {
  for (DeviceState& device : devices_) {
    for (Pass& pass : device.passes) {
      if (pass.paused || now <= pass.charged_until) continue;
      const Clock::duration time = now - std::exchange(pass.charged_until, now);
      pass.run_time += time;
      for (const auto& [lane, jobs] : pass.parts) {
        const Clock::duration own = time * static_cast<int64_t>(jobs) / std::ssize(pass.tasks);
        FairShare::SetTenantWeight(*lane->account, lane->tenant->weight);
        FairShare::Charge(*lane->account, own);
        lane->tenant->Charge(own);
        CountUse(*lane, own, now);
      }
    }
  }
}

void SchedulingPolicy::Run(Pass& pass, Clock::time_point now) {
  pass.since = pass.charged_until = pass.last_offer = now;
  pass.started_beside = free_streams(pass.device) <= 0;
  ++devices_[pass.device].running;
  SetStage(pass, Stage::kRunning);
}

void SchedulingPolicy::Resume(Pass& pass, Clock::time_point now) {
  pass.paused = false;
  pass.lane().paused.remove(&pass);
  FairShare::AddWaiting(*pass.lane().account, -1);
  --devices_[pass.device].paused;
  Run(pass, now);
}

bool SchedulingPolicy::ShouldPause(const Pass& pass, Clock::time_point now) {
  const DeviceState& state = devices_[pass.device];
  const FairShare::Account& own = *pass.lane().account;
  if (state.running < state.streams) return false;
  // Something has started beside the others, and the one that is least due makes room for it.
  if (state.running > state.streams && state.paused < state.max_paused() &&
      std::ranges::none_of(
          state.passes,
          [&](const Pass& other) {
            return !other.paused && FairShare::Precedes(own, *other.lane().account);
          }))
    return true;
  if (now - pass.since < kQuantum || state.paused > state.max_paused()) return false;
  Clock::time_point unused = now;
  const Choice choice = Choose(pass.device, state.paused + 1, now, unused, [&](const Lane& lane) {
    return FairShare::Precedes(*lane.account, own, /*clearly=*/true);
  });
  return choice.lane != nullptr;
}

bool SchedulingPolicy::Offer(Pass& pass, Clock::time_point now) {
  Advance(now);
  DeviceState& state = devices_[pass.device];
  if (state.paused < state.max_paused()) pass.last_offer = now;
  if (stopping_ || !IsUp(pass.device) || !ShouldPause(pass, now)) return false;
  history_.Add(pass, now);
  pass.paused = true;
  pass.lane().paused.push_back(&pass);
  FairShare::AddWaiting(*pass.lane().account, 1);
  --state.running;
  ++state.paused;
  SetStage(pass, Stage::kPaused);
  return true;
}

void SchedulingPolicy::EndLaunches(Pass& pass, Clock::time_point now) {
  Advance(now);
  pass.shared_key.clear();
}

void SchedulingPolicy::End(Pass& pass, Clock::time_point now) {
  Advance(now);
  history_.Add(pass, now);
  for (const JobHandle& task : pass.tasks) task->pass = nullptr;
  DeviceState& state = devices_[pass.device];
  --state.running;
  state.passes.remove_if([&](const Pass& other) { return &other == &pass; });
}

std::vector<Pass*> SchedulingPolicy::WakeToStop(Clock::time_point now, bool all) {
  Advance(now);
  stopping_ |= all;
  std::vector<Pass*> woken;
  for (DeviceState& device : devices_) {
    for (Pass& pass : device.passes) {
      if (!pass.paused) continue;
      // Only once for each cause, since a timeout does not stop every kernel.
      const Abandonment cause = AbandonmentOf(pass, now);
      const bool abandoned = cause > std::exchange(pass.woken_for, cause);
      if (!abandoned && !stopping_ && IsUp(pass.device)) continue;
      Resume(pass, now);
      woken.push_back(&pass);
    }
  }
  return woken;
}

std::vector<Occupant> SchedulingPolicy::WaitedBehind(const Task& task,
                                                     Clock::time_point end) const {
  std::vector<const Pass*> running;
  for (const DeviceState& device : devices_) {
    for (const Pass& pass : device.passes) {
      if (!pass.paused) running.push_back(&pass);
    }
  }
  return history_.Longest(task, (task.accelerators & ~down_) == 0, task.queued.value_or(end), end,
                          running);
}

}  // namespace linalgd
