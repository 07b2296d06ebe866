#include "server/engine/live_jobs.h"

#include <algorithm>
#include <array>
#include <random>

#include "absl/strings/str_join.h"

namespace linalgd {
namespace {

constexpr size_t kMaxListedJobs = 1000;
constexpr size_t kMaxShownSteps = 8;
constexpr size_t kMaxShownTensors = 4;

const char* Name(Stage stage) {
  constexpr std::array kNames = {"uploading", "loading", "queued",
                                 "running",   "paused",  "finishing"};
  return kNames.at(static_cast<size_t>(stage));
}

std::string DescribeCall(const char* name, std::span<const TensorSpec> inputs) {
  const auto append = [](std::string* out, const TensorSpec& spec) { *out += ToString(spec); };
  return absl::StrCat(
      name, "(",
      absl::StrJoin(inputs.first(std::min(inputs.size(), kMaxShownTensors)), ", ", append),
      inputs.size() > kMaxShownTensors ? ", ...)" : ")");
}

std::string DescribeSteps(const Task& task) {
  const Plan& plan = task.plan;
  if (plan.steps.empty()) {
    std::vector<TensorSpec> moved;
    for (const size_t value : plan.keeps.empty() ? plan.returns : plan.keeps)
      moved.push_back(plan.values[value].spec);
    return moved.empty() ? task.op_label : DescribeCall(task.op_label, moved);
  }
  std::vector<std::string> calls;
  for (const PlannedStep& step : plan.steps) {
    if (calls.size() == kMaxShownSteps) {
      calls.push_back(absl::StrCat("and ", plan.steps.size() - kMaxShownSteps, " more"));
      break;
    }
    calls.push_back(DescribeCall(step.op->info.name.c_str(), step.input_specs));
  }
  return absl::StrJoin(calls, "; ");
}

}  // namespace

std::string NewJobId() {
  constexpr size_t kDigits = 12;
  thread_local std::mt19937_64 random = [] {
    std::random_device device;
    std::seed_seq seeds{device(), device(), device(), device()};
    return std::mt19937_64(seeds);
  }();
  std::string id(kDigits, '0');
  uint64_t bits = random();
  for (char& digit : id) digit = "0123456789abcdef"[std::exchange(bits, bits >> 4) & 15];
  return id;
}

JobInfo Describe(const Task& task, bool with_steps, Clock::time_point now) {
  const Caller& caller = *task.caller;
  return {.id = task.id,
          .tenant = caller.tenant != nullptr ? caller.tenant->name : "",
          .state = Name(task.stage),
          .priority = task.priority,
          .peer = caller.peer,
          .trace_id = task.trace_id.empty() ? caller.trace_id : task.trace_id,
          .steps = with_steps ? DescribeSteps(task) : task.op_label,
          .age = now - task.submitted};
}

void LiveJobs::Add(const JobHandle& task) {
  const std::lock_guard lock(mutex_);
  task->listing = tasks_.insert(tasks_.end(), task);
}

void LiveJobs::Remove(Task& task) {
  const std::lock_guard lock(mutex_);
  if (const auto listing = std::exchange(task.listing, std::nullopt)) tasks_.erase(*listing);
}

JobHandle LiveJobs::Find(const Viewer& viewer, const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(tasks_, [&](const JobHandle& task) {
    return viewer.Sees(task->tenant().name) && task->id == id;
  });
  return found != tasks_.end() ? *found : nullptr;
}

std::vector<JobInfo> LiveJobs::List(const Viewer& viewer, const JobQueue& queue) const {
  std::vector<std::pair<Clock::duration, const Task*>> seen;
  const std::lock_guard lock(mutex_);
  for (const JobHandle& task : tasks_) {
    if (!viewer.Sees(task->tenant().name)) continue;
    const bool started = task->stage > Stage::kQueued;
    seen.emplace_back(started ? queue.RunTime(*task) : Clock::duration(), task.get());
  }
  std::ranges::stable_sort(seen, [](const auto& a, const auto& b) { return a.first > b.first; });
  seen.resize(std::min(seen.size(), kMaxListedJobs));
  std::vector<JobInfo> jobs;
  const Clock::time_point now = Clock::now();
  for (const auto& [run_time, task] : seen)
    jobs.emplace_back(Describe(*task, task->planned, now)).device_time = run_time;
  return jobs;
}

}  // namespace linalgd
