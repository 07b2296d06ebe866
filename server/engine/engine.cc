#include "server/engine/engine.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "core/timer.h"
#include "kernels/ops/catalog.h"
#include "kernels/ops/stack.h"
#include "server/engine/schedule/workers.h"
#include "server/engine/store/tensor_id.h"

namespace linalgd {
namespace {

// How late a waiting job may hear that it has expired.
constexpr std::chrono::milliseconds kSweepPeriod{20};

absl::Status Draining() {
  return Fail(Reason::kDraining, "the server is shutting down; retry on another replica");
}

// A few hundred microseconds at most, even for the slowest of such kernels.
bool SuitsInline(const Task& task) {
  constexpr int64_t kMaxWork = 64 << 10;
  const Plan& plan = task.plan;
  int64_t work = plan.own_work + plan.shared_work;
  if (work > kMaxWork || task.accelerators != 0 || task.upload != nullptr || !plan.keeps.empty())
    return false;
  for (const PlannedStep& step : plan.steps) {
    if (step.op->cost != nullptr || IsStacked(step.op->core_ranks, step.input_specs)) return false;
    // The footprint counts memory that steps reuse only once.
    for (const size_t output : step.outputs) work += plan.values[output].spec.bytes();
  }
  return work <= kMaxWork;
}

int64_t InlineBytes(const Plan& plan) {
  int64_t bytes = 0;
  for (const Value& value : plan.values)
    bytes += value.slot || value.resident ? 0 : value.spec.bytes();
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
                std::bind_front(&Impl::Finish, this)),
        sweeper(std::in_place, kSweepPeriod, [this] { Sweep(Clock::now(), Expired()); }) {}

  ~Impl() {
    sweeper.reset();
    workers.Stop();
    Sweep(Clock::time_point::max(), Draining());
  }

  absl::Status Admit(Task& task, absl::StatusOr<Job> job, const SubmitOptions& submit) {
    LINALGD_RETURN_IF_ERROR(job.status());
    if (!admitting) return Draining();
    task.cancel_token.deadline = job->deadline;
    if (task.cancel_token.deadline <= task.submitted) return Expired();
    LINALGD_ASSIGN_OR_RETURN(task.plan, MakePlan(*std::move(job), store,
                                                 {options.max_job_bytes, submit.max_reply_bytes}));
    task.plan.cancel_token = &task.cancel_token;
    task.accelerators = workers.AcceleratorsFor(task.plan);
    LINALGD_RETURN_IF_ERROR(Reserve(task, submit.share != nullptr ? *submit.share : whole_queue));
    if (std::ranges::any_of(task.plan.values, &Value::awaited)) {
      LINALGD_ASSIGN_OR_RETURN(task.upload, Upload::Begin(task.plan));
    }
    task.admitted = true;
    return absl::OkStatus();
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

  absl::Status Reserve(Task& task, const QueueShare& share) const {
    LINALGD_ASSIGN_OR_RETURN(Lease bytes_lease, LeaseBytes(task.plan.footprint, share));
    std::optional<Lease> job_lease = share.jobs->TryLease(1);
    if (!job_lease) {
      bytes_lease = {};
      return NoRoom(task.plan.footprint);
    }
    task.job_lease = *std::move(job_lease);
    task.bytes_lease = std::move(bytes_lease);
    return absl::OkStatus();
  }

  // Takes ownership of the task if it was uploading.
  bool EndUpload(const JobHandle& task) {
    if (task->upload == nullptr) return false;
    std::unique_lock lock(uploads_mutex);
    if (uploads.erase(task) == 0) return false;
    lock.unlock();
    task->upload->Close();
    return true;
  }

  // Fails the jobs that are still waiting at `time` with their deadline past or their upload
  // stalled.
  void Sweep(Clock::time_point time, const absl::Status& why) {
    std::unique_lock lock(uploads_mutex);
    const std::vector<JobHandle> uploading(uploads.begin(), uploads.end());
    lock.unlock();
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
    task->job_lease = {};
    task->bytes_lease.ShrinkTo(reply_bytes);
    std::exchange(task->done, nullptr)(std::move(result), std::move(task->bytes_lease));
  }

  const EngineOptions options;
  Observer& observer;
  const QueueShare whole_queue;
  std::atomic<bool> admitting{true};
  std::mutex uploads_mutex;
  std::set<JobHandle> uploads;
  Store store;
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
    impl_->workers.queue().Push(task);
  } else {
    const std::lock_guard lock(impl_->uploads_mutex);
    impl_->uploads.insert(task);
  }
  return task;
}

void Engine::RunInline(std::vector<JobHandle>& jobs) { impl_->workers.RunInline(jobs); }

bool Engine::AwaitsBytes(const JobHandle& job) const {
  const std::lock_guard lock(impl_->uploads_mutex);
  return impl_->uploads.contains(job);
}

void Engine::Feed(const JobHandle& job, const Pieces& bytes, bool last) {
  if (!AwaitsBytes(job)) return;
  const absl::Status status = job->upload->Append(bytes, last);
  if ((status.ok() && !last) || !impl_->EndUpload(job)) return;
  if (status.ok()) {
    impl_->workers.queue().Push(job);
  } else {
    impl_->Finish(job, status, nullptr);
  }
}

void Engine::Abort(const JobHandle& job, const absl::Status& why) {
  if (impl_->EndUpload(job) || impl_->workers.queue().Remove(job))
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
  return {impl_->whole_queue.jobs->used(), impl_->whole_queue.bytes->used(), impl_->store.stats()};
}

}  // namespace linalgd
