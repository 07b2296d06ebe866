// The devices, and one thread for each of their streams, spare ones too, that takes batches from
// the queue and runs them. Thread-safe.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <semaphore>
#include <thread>
#include <vector>

#include "server/engine/check/audit.h"
#include "server/engine/schedule/job_queue.h"
#include "server/engine/store/copy_maker.h"
#include "server/engine/store/device_cache.h"

namespace linalgd {

class Workers {
 public:
  // Ends a task. The report, which it may move from, is null if it was never launched.
  using Finish = std::function<void(const JobHandle&, absl::StatusOr<Result>, Report*)>;

  // Returns once every stream exists or its device has been marked down.
  Workers(std::vector<std::unique_ptr<Device>> accelerators, std::unique_ptr<Device> cpu,
          const EngineOptions& options, Store& store, Observer& observer, Finish finish);
  ~Workers() { Stop(); }

  // Waits for the batches in flight. Other jobs stay queued.
  void Stop();

  // Engine::RunInline.
  void RunInline(std::vector<JobHandle>& tasks);

  JobQueue& queue() { return queue_; }
  DeviceSet AcceleratorsFor(const Plan& plan) const;
  void DropCopies(const std::string& copy_id);

  // The accelerators, then the CPU.
  std::vector<DeviceInfo> Describe() const;
  std::vector<DeviceSupport> Support(const Op& op) const;
  const std::string& cpu_target() const { return units_.back().device->traits().targets.front(); }
  void DisableKernel(const std::string& device, const Op& op, DType dtype);

 private:
  struct Unit {
    Unit(std::unique_ptr<Device> owned, int stream_count, int64_t cache_bytes)
        : device(std::move(owned)), streams(stream_count), cache(cache_bytes) {}

    std::unique_ptr<Device> device;
    int streams;
    DeviceCache cache;
    KernelSwitches switches{*device};
  };

  static std::deque<Unit> UnitsOf(std::vector<std::unique_ptr<Device>> accelerators,
                                  std::unique_ptr<Device> cpu, const EngineOptions& options);
  std::vector<DeviceStreams> Streams() const;
  bool Holds(int device, const Plan& plan) const;
  void Work(int device);
  std::unique_ptr<Stream> OpenStream(int device);
  // `worker` is null for inline jobs.
  void Run(int device, std::unique_ptr<Stream>& stream, std::vector<JobHandle> tasks,
           Worker* worker);
  void RunOrRerun(int device, std::unique_ptr<Stream>& stream, const std::vector<JobHandle>& tasks,
                  Worker* worker);
  Report NewReport(int device, const Task& task, size_t batch_size, Clock::time_point start) const;
  absl::Status RecoverFrom(const absl::Status& fault, int device, std::unique_ptr<Stream>& stream);

  const int accelerators_;
  const size_t max_batch_;

  Store& store_;
  CopyMaker copy_maker_{store_};
  Observer& observer_;
  const Finish finish_;
  std::deque<Unit> units_;
  Auditor auditor_;
  JobQueue queue_;
  std::counting_semaphore<> started_{0};
  std::vector<std::jthread> threads_;
};

absl::Status Expired();

}  // namespace linalgd
