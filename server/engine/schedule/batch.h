// One run of compatible jobs on a stream: place the inputs, launch each step once for all the jobs,
// audit those that ask for it, and fetch the outputs. It owns everything that the stream's queued
// work names, so it must outlive Synchronize and, if that fails, the stream. One thread uses it.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "server/engine/plan/plan.h"
#include "server/engine/store/copy_maker.h"
#include "server/engine/store/device_cache.h"

namespace linalgd {

// Which parts of each step's result an audit judges, as a Sampler takes it.
struct AuditSample {
  int64_t work = Sampler::kEverything;
  uint64_t seed = 0;
};

struct BatchJob {
  const Plan* plan;
  std::optional<AuditSample> audit;
};

struct AuditResult {
  // Nothing if the job was not audited, or stopped before its audit was done. Otherwise it has
  // passed only if every step has.
  std::optional<Verdict> Overall() const;

  std::vector<Verdict> steps;  // Of those judged. Only the last can be a failure.
  bool complete = false;
  Clock::duration time{};
};

class Batch final : private Workspace {
 public:
  // Without a `copy_maker`, the CPU's kernels read their inputs as they are.
  Batch(Device& device, DeviceCache& cache, Store& store, CopyMaker* copy_maker = nullptr)
      : device_(device), cache_(cache), store_(store), copy_maker_(copy_maker) {}

  // Runs the jobs and synchronises. Their plans have one batch key, and outlive this object's use
  // of them. `targets` has one for each step, or none if all are 0. A failed audit ends the run.
  // With a `turn`, it gives way to other batches between and within its steps.
  absl::StatusOr<StreamTimes> Run(std::span<const BatchJob> jobs, std::span<const size_t> targets,
                                  Stream& stream, Turn* turn = nullptr);

  std::vector<Seconds> StepTimes() const;
  const AuditResult& audit(size_t index) const { return jobs_[index].audit; }
  bool failed_audit() const { return failed_audit_; }

  // After a successful Run with no failed audit: stores what the job keeps and returns its result,
  // without the report. A job that failed does not affect the others.
  absl::StatusOr<Result> Collect(size_t index);

 private:
  struct Member {
    bool going() const { return status.ok() && (items.empty() || items.back()->fault.ok()); }

    const Plan* plan;
    std::optional<AuditSample> sample;
    AuditResult audit;
    absl::Status status;                   // Of placing it, or of stopping between steps.
    std::vector<const LaunchItem*> items;  // Of the steps launched.
    // For each of the plan's values. Either may be absent where nothing needs it.
    std::vector<Buffer> on_device;
    std::vector<Bytes> on_host;
    std::map<size_t, std::shared_ptr<Block>> blocks;  // Of the kept appends.
  };

  absl::StatusOr<Buffer> Allocate(int64_t size) override;
  std::optional<Buffer> FindCopy(const CopyKey& key) override;
  void KeepCopy(const CopyKey& key, const Buffer& buffer) override { new_copies_[key] = buffer; }
  bool KeepsCopiesOf(const View& input) const override;
  void RequestCopy(const CopyKey& key, CopyRequest request) override;

  const Pin& ResidentOf(const CopyKey& key) const;
  absl::StatusOr<Buffer> PlaceInput(const Value& value, Stream& stream);
  absl::Status PlaceAppend(Member& job, size_t index);
  absl::Status Place(Member& job, Stream& stream);
  Launch& AddLaunch(size_t step, size_t target, Turn* turn);
  size_t LaunchFrom(size_t step, std::span<const size_t> targets, Stream& stream, Turn* turn);
  absl::Status GiveWay(Turn& turn, Stream& stream);
  void Download(const Member& job, size_t value, Stream& stream) const;
  absl::Status Synchronize(Stream& stream);
  absl::Status AuditStep(size_t step, Stream& stream);
  absl::StatusOr<std::vector<ResidentInfo>> Keep(const Member& job);
  void Cache(const CopyKey& key, const Buffer& buffer);

  Device& device_;
  DeviceCache& cache_;
  Store& store_;
  CopyMaker* const copy_maker_;
  const int64_t cache_generation_ = cache_.generation();
  std::vector<Member> jobs_;
  StreamTimes times_;
  bool failed_audit_ = false;
  std::deque<Launch> launches_;
  std::map<CopyKey, Buffer> new_copies_;  // For the cache, once they are known to be right.
};

}  // namespace linalgd
