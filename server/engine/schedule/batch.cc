#include "server/engine/schedule/batch.h"

#include <algorithm>
#include <utility>

#include "server/engine/schedule/fusion.h"
#include "server/engine/schedule/keep.h"

namespace linalgd {
namespace {

bool IsCancelled(const Plan& plan) {
  return plan.cancel_token != nullptr && plan.cancel_token->cancelled();
}

}  // namespace

std::optional<Verdict> AuditResult::Overall() const {
  if (!complete) return std::nullopt;
  return steps.back() == Verdict::kFail ? Verdict::kFail : std::ranges::min(steps);
}

absl::StatusOr<Buffer> Batch::Allocate(int64_t size) {
  absl::StatusOr<Buffer> buffer = device_.Allocate(size);
  while (absl::IsResourceExhausted(buffer.status()) && cache_.EvictOldest())
    buffer = device_.Allocate(size);
  return buffer;
}

const Pin& Batch::ResidentOf(const CopyKey& key) const {
  for (auto job = jobs_.begin();; ++job) {
    const auto value = std::ranges::find(job->plan->values, key.id, &Value::copy_id);
    if (value != job->plan->values.end()) return value->resident;
  }
}

bool Batch::KeepsCopiesOf(const View& input) const {
  return input.resident_id != nullptr && copy_maker_ != nullptr &&
         copy_maker_->IsWorthCopying(*input.spec);
}

void Batch::RequestCopy(const CopyKey& key, CopyRequest request) {
  copy_maker_->Request(ResidentOf(key), key.layout, std::move(request));
}

std::optional<Buffer> Batch::FindCopy(const CopyKey& key) {
  if (device_.traits().uses_host_memory) return store_.FindCopy(*ResidentOf(key), key.layout);
  const auto found = new_copies_.find(key);
  return found != new_copies_.end() ? found->second : cache_.Find(key);
}

absl::StatusOr<Buffer> Batch::PlaceInput(const Value& value, Stream& stream) {
  if (device_.traits().uses_host_memory) return value.host;
  if (value.resident) {
    if (std::optional<Buffer> copy = FindCopy({value.copy_id})) return *std::move(copy);
  }
  LINALGD_ASSIGN_OR_RETURN(Buffer buffer, Allocate(value.host.size()));
  stream.Upload(buffer.data(), value.host.data(), value.host.size());
  if (value.resident) KeepCopy({value.copy_id}, buffer);
  return buffer;
}

absl::Status Batch::PlaceAppend(Member& job, size_t index) {
  const Value& value = job.plan->values[index];
  const int64_t bytes = value.spec.bytes();
  LINALGD_ASSIGN_OR_RETURN(job.blocks[index], value.extension
                                                  ? value.extension->block()
                                                  : Block::Allocate(value.capacity, bytes));
  job.on_host[index] = job.blocks[index]->storage.First(bytes);
  LINALGD_ASSIGN_OR_RETURN(job.on_device[index], device_.traits().uses_host_memory
                                                     ? job.on_host[index]
                                                     : Allocate(bytes));
  return absl::OkStatus();
}

absl::Status Batch::Place(Member& job, Stream& stream) {
  const Plan& plan = *job.plan;
  job.on_device.resize(plan.values.size());
  job.on_host.resize(plan.values.size());
  std::vector<Buffer> slots;
  for (const int64_t size : plan.slots) {
    LINALGD_ASSIGN_OR_RETURN(slots.emplace_back(), Allocate(size));
  }
  // An audit needs every intermediate on the host, where the plan has reserved its slot.
  std::vector<Bytes> host_slots;
  if (job.sample && !device_.traits().uses_host_memory) {
    for (const int64_t size : plan.slots) {
      LINALGD_ASSIGN_OR_RETURN(const Tensor slot, AllocateTensor({DType::kUint8, {size}}));
      host_slots.push_back(slot.bytes);
    }
  }
  std::vector<bool> read(plan.values.size());
  for (const PlannedStep& step : plan.steps) {
    for (const size_t value : step.inputs) read[value] = true;
  }
  for (size_t i = 0; i < plan.values.size(); ++i) {
    const Value& value = plan.values[i];
    if (value.kept && value.parent) {
      LINALGD_RETURN_IF_ERROR(PlaceAppend(job, i));
      continue;
    }
    if (!value.computed) {
      job.on_host[i] = value.host;
      if (!read[i] && !value.kept) continue;
      LINALGD_ASSIGN_OR_RETURN(job.on_device[i], PlaceInput(value, stream));
      continue;
    }
    job.on_device[i] = slots[*value.slot];
    if (device_.traits().uses_host_memory) {
      job.on_host[i] = job.on_device[i];
    } else if (job.sample) {
      job.on_host[i] = host_slots[*value.slot];
    } else if (value.returned || value.kept) {
      LINALGD_ASSIGN_OR_RETURN(const Tensor target, AllocateTensor(value.spec));
      job.on_host[i] = target.bytes;
    }
  }
  return absl::OkStatus();
}

Launch& Batch::AddLaunch(size_t step, size_t target, Turn* turn) {
  const PlannedStep& first = jobs_.front().plan->steps[step];
  Launch& launch = launches_.emplace_back(
      Launch{first.op->info.name, &first.attributes, {}, target, this, turn});
  launch.items.reserve(jobs_.size());
  for (Member& job : jobs_) {
    // A device that has already run the last step can say whether this one is worth running.
    if (job.going() && IsCancelled(*job.plan)) job.status = job.plan->cancel_token->Stopped();
    if (!job.going()) continue;

    const auto views = [&](const std::vector<size_t>& values) {
      std::vector<View> all;
      all.reserve(values.size());
      for (const size_t i : values) {
        const Value& value = job.plan->values[i];
        all.push_back(
            {job.on_device[i].data(), &value.spec, value.resident ? &value.copy_id : nullptr});
      }
      return all;
    };
    const PlannedStep& own = job.plan->steps[step];
    job.items.push_back(
        &launch.items.emplace_back(LaunchItem{.inputs = views(own.inputs),
                                              .outputs = views(own.outputs),
                                              .cancel_token = job.plan->cancel_token}));
  }
  return launch;
}

// Queues this step, and any that fuse with it. Returns the first that it has not queued.
size_t Batch::LaunchFrom(size_t step, std::span<const size_t> targets, Stream& stream, Turn* turn) {
  const Plan& plan = *jobs_.front().plan;
  // An audit reads every step's result.
  const bool may_fuse = jobs_.size() == 1 && !jobs_.front().sample &&
                        std::ranges::adjacent_find(targets, std::not_equal_to()) == targets.end();
  const size_t end = may_fuse ? FusedEnd(plan, step, device_) : step + 1;
  const size_t target = targets.empty() ? 0 : targets[step];
  if (end == step + 1) {
    if (Launch& launch = AddLaunch(step, target, turn); !launch.items.empty())
      stream.Enqueue(launch);
    return end;
  }
  std::vector<Launch*> fused;
  for (; step < end; ++step) {
    Launch& launch = AddLaunch(step, target, turn);
    if (launch.items.empty()) return end;
    launch.items[0].outputs[0].transient = IsTransient(plan, plan.steps[step].outputs[0], end);
    fused.push_back(&launch);
  }
  stream.EnqueueFused(fused);
  return end;
}

void Batch::Download(const Member& job, size_t value, Stream& stream) const {
  if (device_.traits().uses_host_memory) return;
  const Value& own = job.plan->values[value];
  // The host has a resident parent's bytes already.
  int64_t known = 0;
  if (own.kept && own.parent && job.plan->values[*own.parent].resident) {
    const Bytes& parent = job.on_host[*own.parent];
    known = parent.size();
    if (!own.extension) std::copy_n(parent.data(), known, job.on_host[value].data());
  }
  stream.Download(job.on_host[value].data() + known, job.on_device[value].data() + known,
                  own.spec.bytes() - known);
}

absl::Status Batch::Synchronize(Stream& stream) {
  LINALGD_ASSIGN_OR_RETURN(const StreamTimes times, stream.Synchronize());
  times_.transfer += times.transfer;
  times_.kernel += times.kernel;
  return absl::OkStatus();
}

// The turn has been given up, so it has to be waited for even if the stream fails.
absl::Status Batch::GiveWay(Turn& turn, Stream& stream) {
  absl::Status status = Synchronize(stream);
  turn.Pause();
  return status;
}

std::vector<Seconds> Batch::StepTimes() const {
  std::vector<Seconds> times(launches_.size());
  std::ranges::transform(launches_, times.begin(), &Launch::time);
  return times;
}

// It cannot wait for the job's end, since a later step may take over this one's memory.
absl::Status Batch::AuditStep(size_t step, Stream& stream) {
  for (const Member& job : jobs_) {
    if (!job.sample || !job.going()) continue;
    for (const size_t value : job.plan->steps[step].outputs) Download(job, value, stream);
  }
  LINALGD_RETURN_IF_ERROR(Synchronize(stream));

  for (Member& job : jobs_) {
    if (!job.sample || !job.going()) continue;
    const Plan& plan = *job.plan;
    const auto tensors = [&](const std::vector<size_t>& values) {
      std::vector<Tensor> all;
      all.reserve(values.size());
      for (const size_t i : values) all.push_back({plan.values[i].spec, job.on_host[i]});
      return all;
    };
    const PlannedStep& own = plan.steps[step];
    const Clock::time_point start = Clock::now();
    const bool obeys_timeout = own.op->obeys_timeout() && plan.cancel_token != nullptr;
    Sampler sampler(job.sample->work, job.sample->seed + step, plan.cancel_token,
                    obeys_timeout ? plan.cancel_token->deadline : Clock::time_point::max());
    const Verdict verdict = own.op->reference.judge(
        {own.attributes, tensors(own.inputs), tensors(own.outputs)}, sampler);
    job.audit.time += Clock::now() - start;
    if (sampler.cancelled()) {
      job.status = plan.cancel_token->Stopped();
      continue;
    }
    job.audit.steps.push_back(verdict);
    job.audit.complete = verdict == Verdict::kFail || step + 1 == plan.steps.size();
    failed_audit_ |= verdict == Verdict::kFail;
  }
  return absl::OkStatus();
}

absl::StatusOr<StreamTimes> Batch::Run(std::span<const BatchJob> jobs,
                                       std::span<const size_t> targets, Stream& stream,
                                       Turn* turn) {
  jobs_.reserve(jobs.size());
  for (const auto& [plan, sample] : jobs) {
    Member& job = jobs_.emplace_back(Member{.plan = plan, .sample = sample});
    job.status = Place(job, stream);
  }
  const bool audited = std::ranges::any_of(jobs, [](const BatchJob& job) { return !!job.audit; });
  for (size_t step = 0, next = 0; step < jobs.front().plan->steps.size(); step = next) {
    if (step > 0 && turn != nullptr && turn->MustPause())
      LINALGD_RETURN_IF_ERROR(GiveWay(*turn, stream));
    next = LaunchFrom(step, targets, stream, turn);
    if (audited) LINALGD_RETURN_IF_ERROR(AuditStep(step, stream));
    if (failed_audit_) return times_;
  }
  for (const Member& job : jobs_) {
    for (size_t i = 0; job.status.ok() && !job.sample && i < job.plan->values.size(); ++i) {
      const Value& value = job.plan->values[i];
      if (value.computed && (value.returned || value.kept)) Download(job, i, stream);
    }
  }
  LINALGD_RETURN_IF_ERROR(Synchronize(stream));
  return times_;
}

void Batch::Cache(const CopyKey& key, const Buffer& buffer) {
  if (!device_.traits().uses_host_memory && store_.Contains(key.id))
    cache_.Insert(key, buffer, cache_generation_);
}

absl::StatusOr<std::vector<ResidentInfo>> Batch::Keep(const Member& job) {
  const Plan& plan = *job.plan;
  LINALGD_ASSIGN_OR_RETURN(std::vector<ResidentInfo> kept,
                           KeepValues(plan, job.on_host, job.blocks, store_));
  for (size_t i = 0; i < kept.size(); ++i) {
    // The versions of a growing tensor would crowd everything else off a card.
    const std::optional<size_t> parent = plan.values[plan.keeps[i]].parent;
    if (parent && plan.values[*parent].resident) cache_.Erase(plan.values[*parent].copy_id);
    Cache({CopyId(plan.viewer.tenant, kept[i].id)}, job.on_device[plan.keeps[i]]);
  }
  return kept;
}

absl::StatusOr<Result> Batch::Collect(size_t index) {
  for (const auto& [key, buffer] : std::exchange(new_copies_, {})) Cache(key, buffer);
  // The job's memory goes with it, not with the batch.
  const Member job = std::move(jobs_[index]);
  const Plan& plan = *job.plan;
  LINALGD_RETURN_IF_ERROR(job.status);
  for (size_t step = 0; step < job.items.size(); ++step) {
    LINALGD_RETURN_IF_ERROR(AtStep(job.items[step]->fault, step, plan.steps[step].op->info.name));
  }
  Result result;
  if (!plan.keeps.empty()) {
    LINALGD_ASSIGN_OR_RETURN(result.kept, Keep(job));
  }
  for (const size_t i : plan.returns)
    result.tensors.push_back({plan.values[i].spec, job.on_host[i]});
  for (const auto& [name, pin] : plan.named)
    result.preloaded.push_back({pin->id, pin->tensor.spec, {name}});
  return result;
}

}  // namespace linalgd
