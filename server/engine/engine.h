// Plans, queues, batches and runs jobs on a set of devices. It knows nothing of gRPC.
//
// Thread-safe. No method but Preload, RunInline and the destructor computes, hashes or waits.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/activity.h"
#include "core/job.h"
#include "core/server_info.h"
#include "core/status.h"
#include "kernels/device.h"
#include "kernels/ops/op.h"
#include "server/engine/disk/durable_store.h"
#include "server/engine/observer.h"
#include "server/engine/store/store.h"
#include "server/engine/tenants.h"

namespace linalgd {

struct EngineOptions {
  int streams = 2;  // For each device.
  int max_batch = 64;
  Clock::duration max_batch_wait{};
  int64_t queue_jobs = 4096;
  int64_t queue_bytes = int64_t{1} << 30;
  int64_t max_job_bytes = int64_t{1} << 30;
  int64_t store_bytes = int64_t{1} << 30;
  double audit_rate = 0;  // The share of jobs whose results are checked before they are sent.
  Clock::duration stall_timeout = std::chrono::seconds(30);
  DataOptions data;  // The folder has passed PrepareDataFolder.
};

struct Task;
using JobHandle = std::shared_ptr<Task>;

struct SubmitOptions {
  std::optional<int64_t> max_reply_bytes;  // Set if the reply has to be a single message.
  std::shared_ptr<const Caller> caller;    // Null for the default tenant.
  const QueueShare* share = nullptr;       // A part of the tenant's. Null draws on all of that.
  // If set, a job that takes less time than waking a worker would is put here and not queued. The
  // caller must then pass the list to Engine::RunInline soon.
  std::vector<JobHandle>* inline_jobs = nullptr;
};

// Runs exactly once for each job: on one of the engine's threads, or inside the call to the engine
// that ends the job, so callers must not hold a lock that it takes. Keep the lease until the reply
// has been sent.
using Completion = std::function<void(absl::StatusOr<Result>, Lease)>;

using Pieces = std::vector<std::string_view>;  // Bytes, in order.

struct EngineStats {
  int64_t queue_jobs = 0;
  int64_t queue_bytes = 0;
  StoreStats store;
  DataStats data;
};

class Engine {
 public:
  static constexpr int kMaxAccelerators = 63;

  // `cpu` runs what no accelerator in service can. The observer outlives the engine.
  Engine(std::vector<std::unique_ptr<Device>> accelerators, std::unique_ptr<Device> cpu,
         const EngineOptions& options, Observer& observer);
  // Waits for the batches in flight, and fails the other jobs with DRAINING.
  ~Engine();

  // A job that could not be decoded is passed in as its error, so that it is counted and answered
  // like any other. Returns null if the job was refused.
  JobHandle Submit(absl::StatusOr<Job> job, const SubmitOptions& options, Completion done);
  // Runs inline jobs on this thread, in batches, and empties the list. It stands in for an idle
  // worker of the CPU; if there is none, they are queued like any other.
  void RunInline(std::vector<JobHandle>& jobs);

  // Adds bytes to a job's declared inputs, and queues it on the last. Does nothing unless the job
  // awaits bytes.
  void Feed(const JobHandle& job, const Pieces& bytes, bool last);
  bool AwaitsBytes(const JobHandle& job) const;
  // Fails the job with `why`. One that is running stops soon, unless it ends first, and gets
  // EXPIRED if that is the reason and otherwise CANCELLED.
  void Abort(const JobHandle& job, const absl::Status& why);

  // Aborts a job that the viewer sees. False if there is no such job.
  bool Cancel(const Viewer& viewer, const std::string& job_id);
  // The tenants that the viewer sees, and with `with_jobs` their jobs.
  Activity DescribeActivity(const Viewer& viewer, bool with_jobs = true) const;

  // Holds some of the tenant's queue bytes for a while, or fails with QUEUE_FULL or TOO_LARGE.
  absl::StatusOr<Lease> Borrow(const Tenant& tenant, int64_t bytes);

  Tenant& TenantNamed(std::string_view name);
  // Their reserves must fit Store::RoomForReserves.
  void ConfigureTenants(std::span<const TenantSettings> settings);

  // Stops using a kernel that has failed its self-test, on every target of the device.
  void DisableKernel(const std::string& device, const Op& op, DType dtype);

  absl::Status Preload(const std::string& name, Tensor tensor);
  Store& store();
  // When durable, these reach the data folder. `done` runs once, perhaps on another thread, and
  // the token outlives it.
  void Delete(const Deletion& deletion, const CancelToken& cancel_token,
              std::function<void(absl::Status)> done);
  void List(const Viewer& viewer, const std::string& after, int count, bool durable,
            std::function<void(absl::StatusOr<ResidentPage>)> done);

  // From now on new jobs get DRAINING.
  void StopAdmitting();

  std::vector<DeviceInfo> devices() const;
  const std::string& cpu_target() const;  // Its widest.
  // False once every accelerator is lost, if there were any.
  bool healthy() const;
  std::vector<OperationInfo> operations() const;
  EngineStats stats() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace linalgd
