#include "server/engine/workers.h"

#include <algorithm>

#include "server/engine/batch.h"
#include "server/engine/self_test.h"

namespace linalgd {

Workers::Workers(std::vector<std::unique_ptr<Device>> accelerators, std::unique_ptr<Device> cpu,
                 const EngineOptions& options, Store& store, Observer& observer, Finish finish)
    : accelerators_(static_cast<int>(accelerators.size())),

      store_(store),
      observer_(observer),
      finish_(std::move(finish)),
      queue_(accelerators_, options.max_batch, options.max_batch_wait,
             [this](int device, const Plan& plan) { return Holds(device, plan); }) {
  accelerators.push_back(std::move(cpu));
  for (std::unique_ptr<Device>& device : accelerators) {
    // The other half of an accelerator is for the batches in flight.
    const int64_t cache_bytes = std::min(options.store_bytes, device->traits().memory_bytes / 2);
    const int streams = std::min(options.streams, device->traits().max_streams);
    units_.emplace_back(std::move(device), streams, cache_bytes);
  }
  for (int device = 0; device <= accelerators_; ++device) {
    for (int i = 0; i < units_[device].streams; ++i)
      threads_.emplace_back([this, device] { Work(device); });
  }
  for (size_t i = 0; i < threads_.size(); ++i) started_.acquire();
}

void Workers::Stop() {
  queue_.Close();
  threads_.clear();
}

DeviceSet Workers::AcceleratorsFor(const Plan& plan) const {
  // A download is cut from the store's own copy.
  if (accelerators_ == 0 || (plan.steps.empty() && plan.keeps.empty())) return 0;
  int64_t bytes = plan.footprint;
  for (const Value& value : plan.values) bytes += value.resident ? value.spec.bytes() : 0;
  DeviceSet able = 0;
  for (int i = 0; i < accelerators_; ++i) {
    const Device& device = *units_[i].device;
    const auto supported = [&](const PlannedStep& step) {
      return device.Supports(step.op->info.name, step.attributes, step.input_specs);
    };
    if (bytes <= device.traits().memory_bytes && std::ranges::all_of(plan.steps, supported)) {
      able |= DeviceSet{1} << i;
    }
  }
  return able;
}

bool Workers::Holds(int device, const Plan& plan) const {
  return std::ranges::all_of(plan.values, [&](const Value& value) {
    return !value.resident || units_[device].cache.Contains(value.resident->id);
  });
}

void Workers::DropCopies(const std::string& id) {
  for (Unit& unit : units_) unit.cache.Erase(id);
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
  for (const Unit& unit : units_)
    support.push_back({unit.device->traits().name, SupportedDTypes(*unit.device, op)});
  return support;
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
  while (stream != nullptr) {
    std::vector<JobHandle> tasks = queue_.Take(device);
    if (tasks.empty()) break;
    Run(device, stream, std::move(tasks));
  }
  units_[device].cache.Clear();
}

void Workers::RunBrief() {
  std::unique_ptr<Stream> stream;
  for (std::vector<JobHandle> tasks; !(tasks = queue_.TakeBrief()).empty();) {
    if (stream == nullptr)
      stream = units_.back().device->NewStream().value();  // The CPU's cannot fail.
    Run(accelerators_, stream, std::move(tasks));
  }
}

void Workers::Run(int device, std::unique_ptr<Stream>& stream, std::vector<JobHandle> tasks) {
  const Clock::time_point start = Clock::now();

  const JobHandle first = tasks.front();
  std::erase_if(tasks, [&](const JobHandle& task) {
    const bool expired = task->interest.deadline <= start;
    if (expired) finish_(task, Expired(), nullptr);
    return expired;
  });
  if (tasks.empty()) return queue_.EndPass(device, *first);

  Unit& unit = units_[device];
  const std::string& name = unit.device->traits().name;
  std::vector<const Plan*> plans;
  plans.reserve(tasks.size());
  for (const JobHandle& task : tasks) plans.push_back(&task->plan);
  Batch batch(*unit.device, unit.cache, store_);
  batch.Enqueue(plans, *stream);
  const absl::StatusOr<StreamTimes> times = stream->Synchronize();
  queue_.EndPass(device, *first);

  Report report{
      .device = name,
      .fallback = accelerators_ > 0 && device == accelerators_ && !plans[0]->steps.empty(),
      .batch_size = static_cast<int>(tasks.size())};
  if (!plans[0]->steps.empty()) observer_.OnBatch(name, report.batch_size, Clock::now() - start);
  absl::Status lost;
  if (times.ok()) {
    report.transfer = times->transfer;
    report.kernel = times->kernel;
  } else {
    observer_.OnDeviceFault(name, times.status(), /*lost=*/false);
    lost = Fail(Reason::kDeviceLost, name, " failed during the job: ", times.status().message());
    stream.reset();
    // A kernel that faulted may have written anywhere.
    unit.cache.Clear();
    // Before the jobs hear of it, so that a retry finds the device either working or down.
    stream = OpenStream(device);
  }
  for (size_t i = 0; i < tasks.size(); ++i) {
    report.queue = start - tasks[i]->queued;
    finish_(tasks[i], lost.ok() ? batch.Collect(i) : lost, &report);
  }
}

absl::Status Expired() {
  return Fail(Reason::kExpired, "the job's deadline passed before it was launched");
}

}  // namespace linalgd
