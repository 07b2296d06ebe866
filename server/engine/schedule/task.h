// An admitted job on its way through the engine. Private to the engine.
#pragma once

#include <atomic>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include "server/engine/engine.h"
#include "server/engine/plan/plan.h"
#include "server/engine/schedule/upload.h"

namespace linalgd {

// A set of devices, by index.
using DeviceSet = uint64_t;

constexpr DeviceSet Only(int device) { return DeviceSet{1} << device; }

// A job that cannot be planned until some of its inputs have been read from the data folder.
struct Unplanned {
  Job job;
  QueueShare share;
  std::optional<int64_t> max_reply_bytes;
  size_t next_input = 0;  // Those before it are held, or are nowhere.
  std::vector<Pin> held;
};

enum class Stage : uint8_t { kUploading, kLoading, kQueued, kRunning, kPaused, kFinishing };

struct Lane;
struct Pass;

// Whoever takes a task out of the uploads, the loads, the queue or a list of inline jobs owns it,
// and must pass it on or finish it.
struct Task {
  Tenant& tenant() const { return *caller->tenant; }

  // These never change once it has been submitted.
  std::string id;
  std::shared_ptr<const Caller> caller;
  std::string trace_id;
  Priority priority = Priority::kNormal;
  const char* op_label = nullptr;
  Clock::time_point submitted;
  std::unique_ptr<Upload> upload;  // For a job with chunked inputs.

  Plan plan;                         // It points to `cancel_token`.
  std::atomic<bool> planned{false};  // From then on, others may read the plan's steps.
  std::unique_ptr<Unplanned> unplanned;
  DeviceSet accelerators = 0;  // Those that can run every step.
  bool admitted = false;
  Completion done;
  Lease job_lease;
  Lease bytes_lease;
  std::optional<Clock::time_point> queued;
  CancelToken cancel_token;
  std::atomic<Stage> stage{Stage::kQueued};
  std::atomic<bool> cancelled_by_id{false};
  std::optional<std::list<JobHandle>::iterator> listing;  // Guarded by LiveJobs.

  // Guarded by the queue's lock.
  Lane* lane = nullptr;  // While it is queued, and so is `place`.
  std::list<JobHandle>::iterator place;
  const Pass* pass = nullptr;  // While it runs or is paused.
  int64_t jobs_ahead = 0;      // Those that were queued when it came.
};

}  // namespace linalgd
