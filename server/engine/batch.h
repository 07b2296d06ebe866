// One run of compatible jobs on a stream: place the inputs, launch each step once for all the jobs,
// fetch the outputs. It owns everything that the stream's queued work names, so it must outlive
// Synchronize and, if that fails, the stream. One thread uses it.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "server/engine/device_cache.h"
#include "server/engine/plan.h"

namespace linalgd {

class Batch {
 public:
  Batch(Device& device, DeviceCache& cache, Store& store)
      : device_(device), cache_(cache), store_(store) {}

  // The plans have one batch key, and outlive this object's use of them.
  void Enqueue(const std::vector<const Plan*>& plans, Stream& stream);

  // After a successful Synchronize: stores what the job keeps and returns its result, without the
  // report. A job that failed does not affect the others.
  absl::StatusOr<Result> Collect(size_t job);

 private:
  struct Run {
    const Plan* plan;
    absl::Status status;                   // Of placing it.
    std::vector<const LaunchItem*> items;  // Of the steps launched.
    // For each of the plan's values. Either may be absent where nothing needs it.
    std::vector<Buffer> on_device;
    std::vector<Bytes> on_host;
  };

  absl::StatusOr<Buffer> Allocate(int64_t size);
  absl::StatusOr<Buffer> PlaceInput(const Value& value, Stream& stream);
  absl::Status Place(Run& run, Stream& stream);
  void LaunchStep(size_t step, Stream& stream);
  absl::StatusOr<std::vector<ResidentInfo>> Keep(const Run& run);
  void Cache(const std::string& id, const Buffer& buffer);

  Device& device_;
  DeviceCache& cache_;
  Store& store_;
  const int64_t cache_generation_ = cache_.generation();
  std::vector<Run> runs_;
  std::deque<Launch> launches_;
  std::map<std::string, Buffer> uploaded_residents_;
};

}  // namespace linalgd
