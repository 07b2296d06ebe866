#include "server/engine/engine.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "core/timer.h"
#include "core/trace.h"
#include "kernels/ops/catalog.h"
#include "kernels/ops/stack.h"
#include "server/engine/live_jobs.h"
#include "server/engine/plan/plan_memory.h"
#include "server/engine/schedule/workers.h"

namespace linalgd {
namespace {

// How late a waiting job may hear that it has expired.
constexpr std::chrono::milliseconds kSweepPeriod{20};

absl::Status Draining() {
  return Fail(Reason::kDraining, "the server is shutting down; retry on another replica");
}

absl::Status CancelledById() {
  return Fail(Reason::kCancelled, "the job was cancelled by its id, as by linalgctl cancel");
}

absl::Status NoDataFolder() {
  return Fail(Reason::kNoDataDir, "this server keeps nothing on disk; start it with --data-dir");
}

// A few hundred microseconds at most, even for the slowest of such kernels.
bool SuitsInline(const Task& task) {
  constexpr Seconds kMaxEstimate{8e-6};
  const Plan& plan = task.plan;
  if (plan.estimate() > kMaxEstimate || task.accelerators != 0 || task.upload != nullptr ||
      task.unplanned != nullptr || !plan.keeps.empty())
    return false;
  return std::ranges::none_of(plan.steps, [](const PlannedStep& step) {
    return step.op->cost != nullptr || IsStacked(step.op->core_ranks, step.input_specs);
  });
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
        store(options.store_bytes,
              [this](const std::string& copy_id) { workers.DropCopies(copy_id); }),
        workers(std::move(accelerators), std::move(cpu), options, store, observer,
                std::bind_front(&Impl::Complete, this)),
        sweeper(std::in_place, kSweepPeriod, [this] {
          Sweep(Clock::now(), Expired());
          workers.queue().Review();
        }) {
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
    task.priority = job->priority;
    task.trace_id = TraceIdOf(job->traceparent);
    task.plan.viewer = task.caller->viewer();
    if (!admitting) return Draining();
    task.cancel_token.deadline = job->deadline;
    if (task.cancel_token.deadline <= task.submitted) return Expired();
    if (!job->durable.empty())
      LINALGD_RETURN_IF_ERROR(disk ? task.caller->may_write : NoDataFolder());
    LINALGD_RETURN_IF_ERROR(PlanOrDefer(task, *std::move(job), submit));
    LINALGD_RETURN_IF_ERROR(ExpectChunks(task));
    task.admitted = true;
    return absl::OkStatus();
  }

  // A job with an input that may be on disk is planned once that has been read.
  absl::Status PlanOrDefer(Task& task, Job job, const SubmitOptions& submit) {
    const QueueShare& share = submit.share != nullptr ? *submit.share : task.tenant().queue;
    if (!disk || job.inputs.size() > kMaxInputs)
      return PlanJob(task, std::move(job), share, submit.max_reply_bytes, nullptr);
    Unplanned waiting{std::move(job), {}, submit.max_reply_bytes};
    if (!HoldUpToAbsent(task.plan.viewer, waiting))
      return PlanJob(task, std::move(waiting.job), share, submit.max_reply_bytes, &waiting.held);
    waiting.share = share;
    task.unplanned = std::make_unique<Unplanned>(std::move(waiting));
    LINALGD_ASSIGN_OR_RETURN(const int64_t bytes,
                             UnplannedFootprint(task.unplanned->job, options.max_job_bytes));
    return Reserve(task, bytes, share);
  }

  absl::Status PlanJob(Task& task, Job job, const QueueShare& share,
                       std::optional<int64_t> max_reply_bytes, const std::vector<Pin>* held) {
    LINALGD_RETURN_IF_ERROR(
        MakePlan(std::move(job), store, {options.max_job_bytes, max_reply_bytes}, held, task.plan));
    task.planned.store(true, std::memory_order_release);
    task.plan.cancel_token = &task.cancel_token;
    task.accelerators = workers.AcceleratorsFor(task.plan);
    return Reserve(task, task.plan.footprint, share);
  }

  // Holds the job's resident inputs, up to the first that may be on disk. False if there is none.
  bool HoldUpToAbsent(const Viewer& viewer, Unplanned& waiting) {
    for (; waiting.next_input < waiting.job.inputs.size(); ++waiting.next_input) {
      const auto* id = std::get_if<ResidentId>(&waiting.job.inputs[waiting.next_input].source);
      if (id == nullptr) continue;
      Pin pin = store.Find(viewer, *id);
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
      task->stage = Stage::kLoading;
      lock.unlock();
      return disk->Load(task->caller->viewer(), id, std::bind_front(&Impl::OnLoaded, this, task));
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
      HoldUpToAbsent(task->plan.viewer, waiting);
      return Start(task);
    }
    const bool hopeless = absl::IsUnavailable(pin.status()) &&
                          bytes > store.RoomBeside(task->tenant().name, waiting.held);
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

  absl::Status NoRoom(int64_t bytes, const Tenant& tenant) const {
    const auto& [own_jobs, own_bytes] = tenant.queue;
    const bool whole = own_bytes->capacity() == options.queue_bytes;
    return Fail(Reason::kQueueFull, "no room for a job of ", bytes,
                " bytes: ", whole ? "the queue" : "the tenant's share of the queue", " holds ",
                own_jobs->used(), " of ", own_jobs->capacity(), " jobs and ", own_bytes->used(),
                " of ", own_bytes->capacity(),
                " bytes, and one stream may use half; retry with backoff");
  }

  absl::StatusOr<Lease> LeaseBytes(int64_t bytes, const Tenant& tenant,
                                   const QueueShare& share) const {
    if (bytes > options.queue_bytes) {
      return Fail(Reason::kTooLarge, "the job needs ", bytes, " bytes; the queue holds at most ",
                  options.queue_bytes, " (--queue-bytes)");
    }
    // The largest jobs are undercharged a little, so that one of them never shuts out small ones.
    // The part of the memory budget that neither the queue nor the store has covers the difference.
    const int64_t charge = std::min(bytes, options.queue_bytes - options.queue_bytes / 8);
    const int64_t capacity = tenant.queue.bytes->capacity();
    const int64_t own = std::min(charge, capacity - capacity / 8);
    if (own < charge && charge - own > tenants.LendableTo(tenant)) {
      return Fail(Reason::kTooLarge, "the job needs ", bytes,
                  " bytes; the tenant's share of the queue and what it may borrow hold at most ",
                  own + tenants.LendableTo(tenant), " (--queue-bytes, and the tenant's weight=)");
    }
    std::optional<Lease> lease = share.bytes->TryLeaseInTurn(own, Clock::now());
    if (!lease) return NoRoom(bytes, tenant);
    if (own == charge || tenants.Borrow(tenant, charge - own, *lease)) return *std::move(lease);
    return Fail(Reason::kQueueFull, "no room for a job of ", bytes,
                " bytes: it is larger than the tenant's share of the queue, and the others have "
                "too little to lend; retry with backoff");
  }

  absl::Status Reserve(Task& task, int64_t bytes, const QueueShare& share) const {
    LINALGD_ASSIGN_OR_RETURN(Lease bytes_lease, LeaseBytes(bytes, task.tenant(), share));
    std::optional<Lease> job_lease = share.jobs->TryLease(1);
    if (!job_lease) {
      bytes_lease = {};
      return NoRoom(bytes, task.tenant());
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
  void Complete(const JobHandle& task, absl::StatusOr<Result> result, Report* report) {
    if (!result.ok() || task->plan.to_write == nullptr)
      return Finish(task, std::move(result), report);
    task->stage = Stage::kFinishing;
    disk->Write(task->tenant().name, task->tenant().disk_limit, std::move(*task->plan.to_write),
                task->cancel_token,
                [this, task, result = std::move(result),
                 report = *report](const absl::Status& status) mutable {
                  Finish(task, status.ok() ? result : status, &report);
                });
  }

  JobDetails DetailsOf(const Task& task, const Report* report, Clock::time_point now) {
    JobDetails details{.info = Describe(task, /*with_steps=*/true, now),
                       .input_time = task.queued.value_or(now) - task.submitted};
    if (!task.queued) return details;
    details.queue_time = report != nullptr ? report->queue : now - *task.queued;
    const bool paused = report != nullptr && report->paused > Seconds();
    const auto launched =
        *task.queued + std::chrono::duration_cast<Clock::duration>(details.queue_time);
    details.waited_behind = workers.queue().WaitedBehind(task, paused ? now : launched);
    details.jobs_ahead = task.jobs_ahead;
    return details;
  }

  // The one way that a job ends. It may move from the report.
  void Finish(const JobHandle& task, absl::StatusOr<Result> result, Report* report) {
    live_jobs.Remove(*task);
    const Clock::time_point now = Clock::now();
    std::optional<Error> failure;
    if (!result.ok()) {
      failure =
          ToError(task->cancelled_by_id && absl::IsCancelled(result.status()) ? CancelledById()
                                                                              : result.status());
      failure->job_id = task->id;
      result = ToStatus(*failure);
    }
    const auto details = [&] { return DetailsOf(*task, report, now); };
    JobRecord record{
        .op = task->op_label,
        .tenant = task->caller->tenant,
        .failure = failure ? &*failure : nullptr,
        .admitted = task->admitted,
        .report = report,
        .duration = now - task->submitted,
        .bytes_in = report != nullptr ? InlineBytes(task->plan) : 0,
        .steps = std::span(task->plan.steps).first(report != nullptr ? report->steps.size() : 0),
        .details = details};
    if (result.ok()) {
      for (const Tensor& tensor : result->tensors) record.bytes_out += tensor.bytes.size();
    }
    if (Tenant* const tenant = task->caller->tenant) {
      ++tenant->jobs_answered;
      if (failure && failure->reason == Reason::kQueueFull) ++tenant->jobs_turned_away;
    }
    observer.OnJob(record);
    if (result.ok()) result->report = std::move(*report);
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
  Tenants tenants{whole_queue};
  const std::shared_ptr<const Caller> default_caller =
      std::make_shared<Caller>(Caller{&tenants.Named(kDefaultTenant)});
  LiveJobs live_jobs;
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
  task->id = NewJobId();
  task->caller = options.caller != nullptr ? options.caller : impl_->default_caller;
  task->op_label = OpLabel(job);
  task->done = std::move(done);
  task->submitted = Clock::now();
  if (const absl::Status status = impl_->Admit(*task, std::move(job), options); !status.ok()) {
    impl_->Finish(task, status, nullptr);
    return nullptr;
  }
  if (task->upload != nullptr) task->stage = Stage::kUploading;
  impl_->live_jobs.Add(task);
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
  if (job->stage == Stage::kPaused) impl_->workers.queue().Review();
}

bool Engine::Cancel(const Viewer& viewer, const std::string& job_id) {
  const JobHandle job = impl_->live_jobs.Find(viewer, job_id);
  if (job == nullptr) return false;
  job->cancelled_by_id = true;
  Abort(job, CancelledById());
  return true;
}

Activity Engine::DescribeActivity(const Viewer& viewer, bool with_jobs) const {
  Activity activity;
  if (with_jobs) activity.jobs = impl_->live_jobs.List(viewer, impl_->workers.queue());
  for (const Tenant* tenant : impl_->tenants.All()) {
    if (!viewer.Sees(tenant->name)) continue;
    const int64_t disk_limit = tenant->disk_limit;
    activity.tenants.push_back(
        {tenant->name, tenant->weight, tenant->device_time(), tenant->jobs_answered,
         tenant->queue.jobs->used(), impl_->store.BytesOf(tenant->name),
         impl_->store.ReserveOf(tenant->name), impl_->disk ? impl_->disk->BytesOf(tenant->name) : 0,
         disk_limit != Tenant::kNoLimit ? std::optional(disk_limit) : std::nullopt,
         tenant->jobs_turned_away});
  }
  return activity;
}

absl::StatusOr<Lease> Engine::Borrow(const Tenant& tenant, int64_t bytes) {
  return impl_->LeaseBytes(bytes, tenant, tenant.queue);
}

Tenant& Engine::TenantNamed(std::string_view name) { return impl_->tenants.Named(name); }

void Engine::ConfigureTenants(std::span<const TenantSettings> settings) {
  impl_->tenants.Configure(settings);
  StoreShares shares;
  for (const TenantSettings& own : settings) shares[own.name] = {own.weight, own.store_bytes};
  impl_->store.Configure(shares);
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

void Engine::Delete(const Deletion& deletion, const CancelToken& cancel_token,
                    std::function<void(absl::Status)> done) {
  if (impl_->disk) return impl_->disk->Delete(deletion, cancel_token, std::move(done));
  if (deletion.durable) return done(NoDataFolder());
  const absl::StatusOr<std::string> owner = OwnerOf(deletion);
  done(owner.ok() ? impl_->store.Delete(*owner, deletion.id) : owner.status());
}

void Engine::List(const Viewer& viewer, const std::string& after, int count, bool durable,
                  std::function<void(absl::StatusOr<ResidentPage>)> done) {
  if (!durable) return done(impl_->store.List(viewer, after, count));
  impl_->disk ? impl_->disk->List(viewer, after, count, std::move(done)) : done(NoDataFolder());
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
