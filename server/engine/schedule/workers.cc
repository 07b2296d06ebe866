#include "server/engine/schedule/workers.h"

#include <algorithm>

#include "server/engine/check/self_test.h"
#include "server/engine/schedule/batch.h"

namespace linalgd {

Workers::Workers(std::vector<std::unique_ptr<Device>> accelerators, std::unique_ptr<Device> cpu,
                 const EngineOptions& options, Store& store, Observer& observer, Finish finish)
    : accelerators_(static_cast<int>(accelerators.size())),
      max_batch_(options.max_batch),
      store_(store),
      observer_(observer),
      finish_(std::move(finish)),
      units_(UnitsOf(std::move(accelerators), std::move(cpu), options)),
      auditor_(options.audit_rate, units_.back().switches, store_, observer_),
      queue_(units_.size(), {Streams(), options.max_batch, options.max_batch_wait,
                             std::bind_front(&Workers::Holds, this)}) {
  for (int device = 0; device <= accelerators_; ++device) {
    const Unit& unit = units_[device];
    for (int i = 0; i < unit.streams + unit.device->traits().spare_streams; ++i)
      threads_.emplace_back([this, device] { Work(device); });
  }
  for (size_t i = 0; i < threads_.size(); ++i) started_.acquire();
}

std::deque<Workers::Unit> Workers::UnitsOf(std::vector<std::unique_ptr<Device>> accelerators,
                                           std::unique_ptr<Device> cpu,
                                           const EngineOptions& options) {
  accelerators.push_back(std::move(cpu));
  std::deque<Unit> units;
  for (std::unique_ptr<Device>& device : accelerators) {
    // The other half of an accelerator is for the batches in flight.
    const int64_t cache_bytes = std::min(options.store_bytes, device->traits().memory_bytes / 2);
    const int streams = std::min(options.streams, device->traits().max_streams);
    units.emplace_back(std::move(device), streams, cache_bytes);
  }
  return units;
}

std::vector<DeviceStreams> Workers::Streams() const {
  std::vector<DeviceStreams> streams;
  streams.reserve(units_.size());
  for (const Unit& unit : units_)
    streams.push_back({unit.streams, unit.device->traits().spare_streams});
  return streams;
}

void Workers::Stop() {
  queue_.Close();
  threads_.clear();
}

DeviceSet Workers::AcceleratorsFor(const Plan& plan) const {
  // A download is cut from the store's own copy.
  if (accelerators_ == 0 || (plan.steps.empty() && plan.keeps.empty())) return 0;
  int64_t bytes = plan.footprint;
  for (const Value& value : plan.values)
    bytes += value.resident || value.extension ? value.spec.bytes() : 0;
  DeviceSet able = 0;
  for (int i = 0; i < accelerators_; ++i) {
    const Device& device = *units_[i].device;
    const auto supported = [&](const PlannedStep& step) {
      return units_[i].switches.IsOn(*step.op, step.dtype) &&
             device.Supports(step.op->info.name, step.attributes, step.input_specs);
    };
    if (bytes <= device.traits().memory_bytes && std::ranges::all_of(plan.steps, supported)) {
      able |= Only(i);
    }
  }
  return able;
}

bool Workers::Holds(int device, const Plan& plan) const {
  return std::ranges::all_of(plan.values, [&](const Value& value) {
    return !value.resident || units_[device].cache.Contains({value.copy_id});
  });
}

void Workers::DropCopies(const std::string& copy_id) {
  for (Unit& unit : units_) unit.cache.Erase(copy_id);
}

std::vector<DeviceInfo> Workers::Describe() const {
  std::vector<DeviceInfo> devices;
  for (int i = 0; i <= accelerators_; ++i) {
    const DeviceTraits& traits = units_[i].device->traits();
    devices.push_back({traits.name, traits.description, units_[i].streams, queue_.IsUp(i)});
  }
  return devices;
}

std::vector<DeviceSupport> Workers::Support(const Op& op) const {
  std::vector<DeviceSupport> support;
  support.reserve(units_.size());
  for (const Unit& unit : units_) {
    std::vector<DType> dtypes = SupportedDTypes(*unit.device, op);
    std::erase_if(dtypes, [&](DType dtype) { return !unit.switches.IsOn(op, dtype); });
    support.push_back({unit.device->traits().name, std::move(dtypes)});
  }
  return support;
}

void Workers::DisableKernel(const std::string& device, const Op& op, DType dtype) {
  for (Unit& unit : units_) {
    if (unit.device->traits().name == device)
      unit.switches.DisableBefore(op, dtype, unit.switches.target_count());
  }
}

std::unique_ptr<Stream> Workers::OpenStream(int device) {
  Unit& unit = units_[device];
  absl::StatusOr<std::unique_ptr<Stream>> stream = unit.device->NewStream();
  // Leaving service is for good, so a passing shortage gets two more chances.
  for (int retry = 0; retry < 2 && absl::IsResourceExhausted(stream.status()); ++retry) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    stream = unit.device->NewStream();
  }
  if (stream.ok()) return *std::move(stream);
  queue_.MarkDown(device);
  observer_.OnDeviceFault(unit.device->traits().name, stream.status(), /*lost=*/true);
  return nullptr;
}

void Workers::Work(int device) {
  std::unique_ptr<Stream> stream = OpenStream(device);
  started_.release();
  // If the stream is lost then so is the device, and nothing more is taken.
  Worker worker(queue_, device);
  for (auto tasks = worker.Take(); !tasks.empty(); tasks = worker.Take())
    Run(device, stream, std::move(tasks), &worker);
  units_[device].cache.Clear();
}

void Workers::RunInline(std::vector<JobHandle>& tasks) {
  std::unique_ptr<Stream> stream;
  for (auto first = tasks.begin(); first != tasks.end(); ++first) {
    if (*first == nullptr) continue;  // It went in an earlier batch.
    if (!queue_.HasFreeStream(accelerators_)) {
      queue_.Push(std::move(*first));
      continue;
    }
    const Task& head = **first;
    // Downloads have no launch to share.
    const size_t most = head.plan.steps.empty() ? 1 : max_batch_;
    std::vector<JobHandle> batch;
    for (auto next = first; next != tasks.end() && batch.size() < most; ++next) {
      if (*next != nullptr && &(*next)->tenant() == &head.tenant() &&
          (*next)->plan.batch_key == head.plan.batch_key)
        batch.push_back(std::move(*next));
    }
    if (stream == nullptr)
      stream = units_.back().device->NewStream().value();  // The CPU's cannot fail.
    Run(accelerators_, stream, std::move(batch), nullptr);
  }
  tasks.clear();
}

void Workers::Run(int device, std::unique_ptr<Stream>& stream, std::vector<JobHandle> tasks,
                  Worker* worker) {
  const Clock::time_point now = Clock::now();
  std::erase_if(tasks, [&](const JobHandle& task) {
    const CancelToken& token = task->cancel_token;
    if (!token.cancelled() && token.deadline > now) return false;
    finish_(task, token.cancelled() ? token.Stopped() : Expired(), nullptr);
    return true;
  });
  if (!tasks.empty()) RunOrRerun(device, stream, tasks, worker);
}

Report Workers::NewReport(int device, const Task& task, size_t batch_size,
                          Clock::time_point start) const {
  return {.device = units_[device].device->traits().name,
          .fallback = accelerators_ > 0 && device == accelerators_ && !task.plan.steps.empty(),
          .batch_size = static_cast<int>(batch_size),
          .queue = start - task.queued.value_or(start),
          .job_id = task.id};
}

// Returns the error for the jobs of the batch that met the fault.
absl::Status Workers::RecoverFrom(const absl::Status& fault, int device,
                                  std::unique_ptr<Stream>& stream) {
  Unit& unit = units_[device];
  const std::string& name = unit.device->traits().name;
  observer_.OnDeviceFault(name, fault, /*lost=*/false);
  stream.reset();
  // A kernel that faulted may have written anywhere.
  unit.cache.Clear();
  // Before the jobs hear of it, so that a retry finds the device either working or down.
  stream = OpenStream(device);
  return Fail(Reason::kDeviceLost, name, " failed during the job: ", fault.message());
}

// The jobs are run again on the CPU, one by one, if any of them fails its audit, or if one of their
// kernels has been switched off since they were queued. So is a job that an accelerator had no
// memory for, since that depends on the rest of its batch.
void Workers::RunOrRerun(int device, std::unique_ptr<Stream>& stream,
                         const std::vector<JobHandle>& tasks, Worker* worker) {
  const Clock::time_point start = Clock::now();
  Unit& unit = units_[device];
  const Plan& shared = tasks.front()->plan;
  std::vector<BatchJob> jobs;
  jobs.reserve(tasks.size());
  for (const JobHandle& task : tasks)
    jobs.push_back({&task->plan, shared.steps.empty() ? std::nullopt : auditor_.Choose()});
  std::vector<std::optional<Suspect>> suspects(tasks.size());
  std::vector<bool> finished(tasks.size());

  const std::vector<size_t> targets = unit.switches.TargetsFor(shared);
  if (std::ranges::count(targets, unit.switches.target_count()) == 0) {
    Batch batch(*unit.device, unit.cache, store_, &copy_maker_);
    const absl::StatusOr<StreamTimes> times = batch.Run(jobs, targets, *stream, worker);
    const Clock::duration paused = worker != nullptr ? worker->paused_time() : Clock::duration();
    const Clock::duration busy = Clock::now() - start - paused;
    // Inline jobs run only while a stream is free, so they take from nobody's share.
    worker != nullptr ? worker->EndLaunches() : tasks.front()->tenant().Charge(busy);
    if (!shared.steps.empty())
      observer_.OnBatch(unit.device->traits().name, static_cast<int>(tasks.size()), busy);
    for (size_t i = 0; i < tasks.size(); ++i)
      suspects[i] = auditor_.Record(tasks[i]->plan, batch.audit(i), unit.switches, targets);

    if (!times.ok() || (!batch.failed_audit() && unit.switches.TargetsFor(shared) == targets)) {
      const absl::Status lost =
          times.ok() ? absl::OkStatus() : RecoverFrom(times.status(), device, stream);
      for (size_t i = 0; i < tasks.size(); ++i) {
        absl::StatusOr<Result> result = lost.ok() ? batch.Collect(i) : lost;
        if (device != accelerators_ && !result.ok() &&
            ToError(result.status()).reason == Reason::kOutOfMemory)
          continue;
        Report report = NewReport(device, *tasks[i], tasks.size(), start);
        report.transfer = times.value_or(StreamTimes{}).transfer;
        report.kernel = times.value_or(StreamTimes{}).kernel;
        report.steps = batch.StepTimes();
        report.paused = paused;
        finish_(tasks[i], std::move(result), &report);
        finished[i] = true;
      }
    }
  }

  for (size_t i = 0; i < tasks.size(); ++i) {
    if (finished[i]) continue;
    const Clock::time_point again = Clock::now();
    absl::StatusOr<Result> result = auditor_.Rerun(tasks[i]->plan, jobs[i].audit, suspects[i]);
    Report report = NewReport(accelerators_, *tasks[i], 1, again);
    report.kernel = Clock::now() - again;
    finish_(tasks[i], std::move(result), &report);
  }
}

absl::Status Expired() {
  return Fail(Reason::kExpired, "the job's deadline passed before it was launched");
}

}  // namespace linalgd
