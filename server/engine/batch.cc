#include "server/engine/batch.h"

#include <cstring>
#include <utility>

#include "server/engine/tensor_id.h"

namespace linalgd {
namespace {

// A resident is read many times, so it is worth one copy out of a request's unaligned storage.
absl::StatusOr<Tensor> Aligned(const TensorSpec& spec, const Bytes& bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % Bytes::kAlignment == 0)
    return Tensor{spec, bytes};
  LINALGD_ASSIGN_OR_RETURN(Tensor copy, AllocateTensor(spec));
  std::memcpy(copy.bytes.data(), bytes.data(), bytes.size());
  return copy;
}

}  // namespace

absl::StatusOr<Buffer> Batch::Allocate(int64_t size) {
  absl::StatusOr<Buffer> buffer = device_.Allocate(size);
  while (absl::IsResourceExhausted(buffer.status()) && cache_.EvictOldest())
    buffer = device_.Allocate(size);
  return buffer;
}

absl::StatusOr<Buffer> Batch::PlaceInput(const Value& value, Stream& stream) {
  if (device_.traits().uses_host_memory) return value.host;
  if (value.resident) {
    if (std::optional<Buffer> copy = cache_.Find(value.resident->id)) return *std::move(copy);
    const auto uploaded = uploaded_residents_.find(value.resident->id);
    if (uploaded != uploaded_residents_.end()) return uploaded->second;
  }
  LINALGD_ASSIGN_OR_RETURN(Buffer buffer, Allocate(value.host.size()));
  stream.Upload(buffer.data(), value.host.data(), value.host.size());
  if (value.resident) uploaded_residents_[value.resident->id] = buffer;
  return buffer;
}

absl::Status Batch::Place(Run& run, Stream& stream) {
  const Plan& plan = *run.plan;
  run.on_device.resize(plan.values.size());
  run.on_host.resize(plan.values.size());
  std::vector<Buffer> slots;
  for (const int64_t size : plan.slots) {
    LINALGD_ASSIGN_OR_RETURN(slots.emplace_back(), Allocate(size));
  }
  std::vector<bool> read(plan.values.size());
  for (const PlannedStep& step : plan.steps) {
    for (const size_t value : step.inputs) read[value] = true;
  }
  for (size_t i = 0; i < plan.values.size(); ++i) {
    const Value& value = plan.values[i];
    if (!value.slot) {
      run.on_host[i] = value.host;
      if (!read[i] && !value.kept) continue;
      LINALGD_ASSIGN_OR_RETURN(run.on_device[i], PlaceInput(value, stream));
      continue;
    }
    run.on_device[i] = slots[*value.slot];
    if (device_.traits().uses_host_memory) {
      run.on_host[i] = run.on_device[i];
    } else if (value.returned || value.kept) {
      LINALGD_ASSIGN_OR_RETURN(const Tensor target, AllocateTensor(value.spec));
      run.on_host[i] = target.bytes;
    }
  }
  return absl::OkStatus();
}

void Batch::LaunchStep(size_t step, Stream& stream) {
  const PlannedStep& first = runs_.front().plan->steps[step];
  Launch& launch = launches_.emplace_back(Launch{first.op->info.name, &first.attributes, {}});
  launch.items.reserve(runs_.size());
  for (Run& run : runs_) {
    // A device that has already run the last step can say whether this one is worth running.
    if (!run.status.ok() || (step > 0 && !run.items.back()->fault.ok())) continue;

    const auto views = [&](const std::vector<size_t>& values) {
      std::vector<View> all;
      all.reserve(values.size());
      for (const size_t i : values)
        all.push_back({run.on_device[i].data(), &run.plan->values[i].spec});
      return all;
    };
    const PlannedStep& own = run.plan->steps[step];
    run.items.push_back(&launch.items.emplace_back(LaunchItem{.inputs = views(own.inputs),
                                                              .outputs = views(own.outputs),
                                                              .interest = run.plan->interest}));
  }
  if (!launch.items.empty()) stream.Enqueue(launch);
}

void Batch::Enqueue(const std::vector<const Plan*>& plans, Stream& stream) {
  runs_.reserve(plans.size());
  for (const Plan* plan : plans) {
    Run& run = runs_.emplace_back(Run{.plan = plan});
    run.status = Place(run, stream);
  }
  for (size_t step = 0; step < plans.front()->steps.size(); ++step) LaunchStep(step, stream);
  if (device_.traits().uses_host_memory) return;
  for (const Run& run : runs_) {
    for (size_t i = 0; run.status.ok() && i < run.plan->values.size(); ++i) {
      const Value& value = run.plan->values[i];
      if (!value.slot || !(value.returned || value.kept)) continue;
      stream.Download(run.on_host[i].data(), run.on_device[i].data(), value.spec.bytes());
    }
  }
}

void Batch::Cache(const std::string& id, const Buffer& buffer) {
  if (!device_.traits().uses_host_memory && store_.Contains(id))
    cache_.Insert(id, buffer, cache_generation_);
}

absl::StatusOr<std::vector<ResidentInfo>> Batch::Keep(const Run& run) {
  const Plan& plan = *run.plan;
  std::vector<Resident> residents;
  std::vector<std::string> ids(plan.values.size());
  for (size_t i = 0; i < plan.values.size(); ++i) {
    const Value& value = plan.values[i];
    if (!value.kept) continue;
    LINALGD_ASSIGN_OR_RETURN(Tensor tensor, Aligned(value.spec, run.on_host[i]));
    ids[i] = value.resident ? value.resident->id : TensorId(tensor);
    residents.push_back({ids[i], std::move(tensor)});
  }
  LINALGD_RETURN_IF_ERROR(store_.Keep(residents));
  std::vector<ResidentInfo> kept;
  for (const size_t i : plan.keeps) {
    Cache(ids[i], run.on_device[i]);
    kept.push_back({.id = ids[i], .spec = plan.values[i].spec});
  }
  return kept;
}

absl::StatusOr<Result> Batch::Collect(size_t job) {
  for (const auto& [id, buffer] : std::exchange(uploaded_residents_, {})) Cache(id, buffer);
  // The job's memory goes with it, not with the batch.
  const Run run = std::move(runs_[job]);
  const Plan& plan = *run.plan;
  LINALGD_RETURN_IF_ERROR(run.status);
  for (size_t step = 0; step < run.items.size(); ++step) {
    LINALGD_RETURN_IF_ERROR(AtStep(run.items[step]->fault, step, plan.steps[step].op->info.name));
  }
  Result result;
  if (!plan.keeps.empty()) {
    LINALGD_ASSIGN_OR_RETURN(result.kept, Keep(run));
  }
  for (const size_t i : plan.returns)
    result.tensors.push_back({plan.values[i].spec, run.on_host[i]});
  return result;
}

}  // namespace linalgd
