#include "server/engine/engine.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "core/timer.h"
#include "kernels/ops/catalog.h"
#include "kernels/ops/stack.h"
#include "server/engine/plan/plan_memory.h"
#include "server/engine/schedule/workers.h"

namespace linalgd {
namespace {

// How late a waiting job may hear that it has expired.
constexpr std::chrono::milliseconds kSweepPeriod{20};

absl::Status Draining() {
  return Fail(Reason::kDraining, "the server is shutting down; retry on another replica");
}

absl::Status NoDataFolder() {
  return Fail(Reason::kNoDataDir, "this server keeps nothing on disk; start it with --data-dir");
}

// A few hundred microseconds at most, even for the slowest of such kernels.
bool SuitsInline(const Task& task) {
  constexpr int64_t kMaxWork = 64 << 10;
  const Plan& plan = task.plan;
  int64_t work = plan.own_work + plan.shared_work;
  if (work > kMaxWork || task.accelerators != 0 || task.upload != nullptr ||
      task.unplanned != nullptr || !plan.keeps.empty())
    return false;
  for (const PlannedStep& step : plan.steps) {
    if (step.op->cost != nullptr || IsStacked(step.op->core_ranks, step.input_specs)) return false;
    // The footprint counts memory that steps reuse only once.
    for (const size_t output : step.outputs) work += plan.values[output].spec.bytes();
  }
  return work <= kMaxWork;
}

// Makes room for the inputs whose bytes are still to come.
absl::Status ExpectChunks(Task& task) {
  const auto expect = [&](const TensorSpec& spec) {
    if (task.upload == nullptr) task.upload = std::make_unique<Upload>();
    return task.upload->Expect(spec);
  };
  for (Value& value : task.plan.values) {
    if (!value.awaited) continue;
    LINALGD_ASSIGN_OR_RETURN(const Tensor tensor, expect(value.spec));
    value.host = tensor.bytes;
  }
  if (task.unplanned == nullptr) return absl::OkStatus();
  for (Input& input : task.unplanned->job.inputs) {
    if (!std::holds_alternative<TensorSpec>(input.source)) continue;
    LINALGD_ASSIGN_OR_RETURN(input.source, expect(std::get<TensorSpec>(input.source)));
  }
  return absl::OkStatus();
}

int64_t InlineBytes(const Plan& plan) {
  int64_t bytes = 0;
  for (const Value& value : plan.values)
    bytes += value.computed || value.resident ? 0 : value.spec.bytes();
  return bytes;
}

}  // namespace

class Engine::Impl {
 public:
  Impl(std::vector<std::unique_ptr<Device>> accelerators, std::unique_ptr<Device> cpu,
       const EngineOptions& engine_options, Observer& engine_observer)
      : options(engine_options),
        observer(engine_observer),
        whole_queue{std::make_shared<Budget>(options.queue_jobs),
                    std::make_shared<Budget>(options.queue_bytes)},
        store(options.store_bytes, [this](const std::string& id) { workers.DropCopies(id); }),
        workers(std::move(accelerators), std::move(cpu), options, store, observer,
                std::bind_front(&Impl::Complete, this)),
        sweeper(std::in_place, kSweepPeriod, [this] { Sweep(Clock::now(), Expired()); }) {
    if (!options.data.folder.empty()) disk.emplace(options.data, store);
  }

  ~Impl() {
    sweeper.reset();
    workers.Stop();
    if (disk) disk->Stop();
    Sweep(Clock::time_point::max(), Draining());
  }

  absl::Status Admit(Task& task, absl::StatusOr<Job> job, const SubmitOptions& submit) {
    LINALGD_RETURN_IF_ERROR(job.status());
    if (!admitting) return Draining();
    task.cancel_token.deadline = job->deadline;
    if (task.cancel_token.deadline <= task.submitted) return Expired();
    if (!job->durable.empty()) LINALGD_RETURN_IF_ERROR(disk ? submit.may_write : NoDataFolder());
    LINALGD_RETURN_IF_ERROR(PlanOrDefer(task, *std::move(job), submit));
    LINALGD_RETURN_IF_ERROR(ExpectChunks(task));
    task.admitted = true;
    return absl::OkStatus();
  }

  // A job with an input that may be on disk is planned once that has been read.
  absl::Status PlanOrDefer(Task& task, Job job, const SubmitOptions& submit) {
    const QueueShare& share = submit.share != nullptr ? *submit.share : whole_queue;
    if (!disk || job.inputs.size() > kMaxInputs)
      return PlanJob(task, std::move(job), share, submit.max_reply_bytes, nullptr);
    Unplanned waiting{std::move(job), {}, submit.max_reply_bytes};
    if (!HoldUpToAbsent(waiting))
      return PlanJob(task, std::move(waiting.job), share, submit.max_reply_bytes, &waiting.held);
    waiting.share = share;
    task.unplanned = std::make_unique<Unplanned>(std::move(waiting));
    LINALGD_ASSIGN_OR_RETURN(const int64_t bytes,
                             UnplannedFootprint(task.unplanned->job, options.max_job_bytes));
    return Reserve(task, bytes, share);
  }

  absl::Status PlanJob(Task& task, Job job, const QueueShare& share,
                       std::optional<int64_t> max_reply_bytes, const std::vector<Pin>* held) {
    LINALGD_ASSIGN_OR_RETURN(
        task.plan, MakePlan(std::move(job), store, {options.max_job_bytes, max_reply_bytes}, held));
    task.plan.cancel_token = &task.cancel_token;
    task.accelerators = workers.AcceleratorsFor(task.plan);
    return Reserve(task, task.plan.footprint, share);
  }

  // Holds the job's resident inputs, up to the first that may be on disk. False if there is none.
  bool HoldUpToAbsent(Unplanned& waiting) {
    for (; waiting.next_input < waiting.job.inputs.size(); ++waiting.next_input) {
      const auto* id = std::get_if<ResidentId>(&waiting.job.inputs[waiting.next_input].source);
      if (id == nullptr) continue;
      Pin pin = store.Find(*id);
      if (pin == nullptr && IsTensorId(id->value)) return true;
      if (pin != nullptr) waiting.held.push_back(std::move(pin));
    }
    return false;
  }

  // For a job that has all its bytes.
  void Start(const JobHandle& task) {
    if (task->unplanned == nullptr) return workers.queue().Push(task);
    if (task->cancel_token.cancelled()) return Finish(task, task->cancel_token.Stopped(), nullptr);
    if (const Unplanned& waiting = *task->unplanned;
        waiting.next_input < waiting.job.inputs.size()) {
      const std::string id =
          std::get<ResidentId>(waiting.job.inputs[waiting.next_input].source).value;
      std::unique_lock lock(waiting_mutex);
      loads.insert(task);
      lock.unlock();
      return disk->Load(id, std::bind_front(&Impl::OnLoaded, this, task));
    }
    task->job_lease = {};
    task->bytes_lease = {};
    std::unique_ptr<Unplanned> waiting = std::move(task->unplanned);
    const absl::Status status = PlanJob(*task, std::move(waiting->job), waiting->share,
                                        waiting->max_reply_bytes, &waiting->held);
    waiting = nullptr;
    status.ok() ? workers.queue().Push(task) : Finish(task, status, nullptr);
  }

  void OnLoaded(const JobHandle& task, const absl::StatusOr<Pin>& pin, int64_t bytes) {
    if (!EndLoad(task)) return;
    Unplanned& waiting = *task->unplanned;
    if (pin.ok()) waiting.held.push_back(*pin);
    ++waiting.next_input;
    // The plan names all the tensors that are missing.
    if (pin.ok() || absl::IsNotFound(pin.status())) {
      HoldUpToAbsent(waiting);
      return Start(task);
    }
    const bool hopeless =
        absl::IsUnavailable(pin.status()) && bytes > store.RoomBeside(waiting.held);
    Finish(task,
           hopeless
               ? Fail(Reason::kTooLarge,
                      "the job's resident inputs do not fit the store together (--store-bytes)")
               : pin.status(),
           nullptr);
  }

  // Takes ownership of the task if it was waiting for the data folder.
  bool EndLoad(const JobHandle& task) {
    const std::lock_guard lock(waiting_mutex);
    return loads.erase(task) > 0;
  }

  absl::Status NoRoom(int64_t bytes) const {
    return Fail(Reason::kQueueFull, "no room for a job of ", bytes, " bytes: the queue holds ",
                whole_queue.jobs->used(), " of ", options.queue_jobs, " jobs and ",
                whole_queue.bytes->used(), " of ", options.queue_bytes,
                " bytes, and one stream may use half; retry with backoff");
  }

  absl::StatusOr<Lease> LeaseBytes(int64_t bytes, const QueueShare& share) const {
    if (bytes > options.queue_bytes) {
      return Fail(Reason::kTooLarge, "the job needs ", bytes, " bytes; the queue holds at most ",
                  options.queue_bytes, " (--queue-bytes)");
    }
    // The largest jobs are undercharged a little, so that one of them never shuts out small ones.
    // The part of the memory budget that neither the queue nor the store has covers the difference.
    const int64_t charge = std::min(bytes, options.queue_bytes - options.queue_bytes / 8);
    if (std::optional<Lease> lease = share.bytes->TryLease(charge)) return *std::move(lease);
    return NoRoom(bytes);
  }

  absl::Status Reserve(Task& task, int64_t bytes, const QueueShare& share) const {
    LINALGD_ASSIGN_OR_RETURN(Lease bytes_lease, LeaseBytes(bytes, share));
    std::optional<Lease> job_lease = share.jobs->TryLease(1);
    if (!job_lease) {
      bytes_lease = {};
      return NoRoom(bytes);
    }
    task.job_lease = *std::move(job_lease);
    task.bytes_lease = std::move(bytes_lease);
    return absl::OkStatus();
  }

  // Takes ownership of the task if it was uploading.
  bool EndUpload(const JobHandle& task) {
    if (task->upload == nullptr) return false;
    std::unique_lock lock(waiting_mutex);
    if (uploads.erase(task) == 0) return false;
    lock.unlock();
    task->upload->Close();
    return true;
  }

  // Fails the jobs that are still waiting at `time` with their deadline past or their upload
  // stalled.
  void Sweep(Clock::time_point time, const absl::Status& why) {
    std::unique_lock lock(waiting_mutex);
    const std::vector<JobHandle> uploading(uploads.begin(), uploads.end());
    const std::vector<JobHandle> loading(loads.begin(), loads.end());
    lock.unlock();
    for (const JobHandle& task : loading) {
      if (task->cancel_token.deadline <= time && EndLoad(task)) Finish(task, why, nullptr);
    }
    for (const JobHandle& task : uploading) {
      if (task->cancel_token.deadline <= time) {
        if (EndUpload(task)) Finish(task, why, nullptr);
      } else if (time - task->upload->last_progress() >= options.stall_timeout && EndUpload(task)) {
        Finish(task,
               Fail(Reason::kExpired, "the upload stalled: no chunk came for ",
                    Seconds(options.stall_timeout).count(), " s (--stall-timeout)"),
               nullptr);
      }
    }
    for (const JobHandle& task : workers.queue().RemoveExpiredBy(time)) Finish(task, why, nullptr);
  }

  // For a job that has run. What it keeps durably is on disk before it ends.
  void Complete(const JobHandle& task, absl::StatusOr<Result> result, const Report* report) {
    if (!result.ok() || task->plan.to_write == nullptr)
      return Finish(task, std::move(result), report);
    disk->Write(
        std::move(*task->plan.to_write), task->cancel_token,
        [this, task, result = std::move(result), report = *report](const absl::Status& status) {
          Finish(task, status.ok() ? result : status, &report);
        });
  }

  // The one way that a job ends.
  void Finish(const JobHandle& task, absl::StatusOr<Result> result, const Report* report) {
    JobRecord record{.op = task->op_label,
                     .admitted = task->admitted,
                     .report = report,
                     .duration = Clock::now() - task->submitted,
                     .bytes_in = report != nullptr ? InlineBytes(task->plan) : 0};
    if (result.ok()) {
      result->report = *report;
      for (const Tensor& tensor : result->tensors) record.bytes_out += tensor.bytes.size();
    } else {
      record.failure = ToError(result.status()).reason;
    }
    observer.OnJob(record);
    const int64_t reply_bytes = result.ok() ? task->plan.reply_bytes : 0;
    task->plan = {};
    task->unplanned = nullptr;
    task->job_lease = {};
    task->bytes_lease.ShrinkTo(reply_bytes);
    std::exchange(task->done, nullptr)(std::move(result), std::move(task->bytes_lease));
  }

  const EngineOptions options;
  Observer& observer;
  const QueueShare whole_queue;
  std::atomic<bool> admitting{true};
  std::mutex waiting_mutex;
  std::set<JobHandle> uploads;
  std::set<JobHandle> loads;  // The jobs that wait for the data folder.
  Store store;
  std::optional<DurableStore> disk;
  Workers workers;
  std::optional<PeriodicTask> sweeper;
};

Engine::Engine(std::vector<std::unique_ptr<Device>> accelerators, std::unique_ptr<Device> cpu,
               const EngineOptions& options, Observer& observer)
    : impl_(std::make_unique<Impl>(std::move(accelerators), std::move(cpu), options, observer)) {}

Engine::~Engine() = default;

JobHandle Engine::Submit(absl::StatusOr<Job> job, const SubmitOptions& options, Completion done) {
  JobHandle task = std::make_shared<Task>();
  task->op_label = OpLabel(job);
  task->done = std::move(done);
  task->submitted = Clock::now();
  if (const absl::Status status = impl_->Admit(*task, std::move(job), options); !status.ok()) {
    impl_->Finish(task, status, nullptr);
    return nullptr;
  }
  if (options.inline_jobs != nullptr && impl_->options.max_batch_wait.count() == 0 &&
      SuitsInline(*task)) {
    task->queued = Clock::now();
    options.inline_jobs->push_back(task);
  } else if (task->upload == nullptr) {
    impl_->Start(task);
  } else {
    const std::lock_guard lock(impl_->waiting_mutex);
    impl_->uploads.insert(task);
  }
  return task;
}

void Engine::RunInline(std::vector<JobHandle>& jobs) { impl_->workers.RunInline(jobs); }

bool Engine::AwaitsBytes(const JobHandle& job) const {
  const std::lock_guard lock(impl_->waiting_mutex);
  return impl_->uploads.contains(job);
}

void Engine::Feed(const JobHandle& job, const Pieces& bytes, bool last) {
  if (!AwaitsBytes(job)) return;
  const absl::Status status = job->upload->Append(bytes, last);
  if ((status.ok() && !last) || !impl_->EndUpload(job)) return;
  if (status.ok()) {
    impl_->Start(job);
  } else {
    impl_->Finish(job, status, nullptr);
  }
}

void Engine::Abort(const JobHandle& job, const absl::Status& why) {
  if (impl_->EndUpload(job) || impl_->EndLoad(job) || impl_->workers.queue().Remove(job))
    return impl_->Finish(job, why, nullptr);
  job->cancel_token.Cancel(absl::IsDeadlineExceeded(why) ? Reason::kExpired : Reason::kCancelled);
}

absl::StatusOr<Lease> Engine::Borrow(int64_t bytes) {
  return impl_->LeaseBytes(bytes, impl_->whole_queue);
}

void Engine::CountRefusal(const absl::Status& why) {
  impl_->observer.OnJob({.op = OpLabel(why), .failure = ToError(why).reason});
}

QueueShare Engine::NewShare() const {
  const auto half = [](const std::shared_ptr<Budget>& whole) {
    return std::make_shared<Budget>(whole->capacity() / 2, whole);
  };
  return {half(impl_->whole_queue.jobs), half(impl_->whole_queue.bytes)};
}

absl::Status Engine::Preload(const std::string& name, Tensor tensor) {
  std::string id = TensorId(tensor);
  return impl_->store.Preload(name, {std::move(id), std::move(tensor)});
}

void Engine::DisableKernel(const std::string& device, const Op& op, DType dtype) {
  impl_->workers.DisableKernel(device, op, dtype);
}

const std::string& Engine::cpu_target() const { return impl_->workers.cpu_target(); }

Store& Engine::store() { return impl_->store; }

void Engine::Delete(const std::string& id, bool durable, const CancelToken& cancel_token,
                    std::function<void(absl::Status)> done) {
  if (impl_->disk) return impl_->disk->Delete(id, durable, cancel_token, std::move(done));
  done(durable ? NoDataFolder() : impl_->store.Delete(id));
}

void Engine::List(const std::string& after, int count, bool durable,
                  std::function<void(absl::StatusOr<ResidentPage>)> done) {
  if (!durable) return done(impl_->store.List(after, count));
  impl_->disk ? impl_->disk->List(after, count, std::move(done)) : done(NoDataFolder());
}

void Engine::StopAdmitting() {
  impl_->admitting = false;
  impl_->workers.queue().StopWaitingForBatches();
}

std::vector<DeviceInfo> Engine::devices() const { return impl_->workers.Describe(); }

bool Engine::healthy() const {
  std::vector<DeviceInfo> serving = devices();
  // Beside accelerators the CPU is only a fallback.
  if (serving.size() > 1) serving.pop_back();
  return std::ranges::any_of(serving, &DeviceInfo::up);
}

std::vector<OperationInfo> Engine::operations() const {
  std::vector<OperationInfo> operations;
  for (const Op& op : Catalog())
    operations.emplace_back(op.info).support = impl_->workers.Support(op);
  return operations;
}

EngineStats Engine::stats() const {
  return {impl_->whole_queue.jobs->used(), impl_->whole_queue.bytes->used(), impl_->store.stats(),
          impl_->disk ? impl_->disk->stats() : DataStats{}};
}

}  // namespace linalgd
