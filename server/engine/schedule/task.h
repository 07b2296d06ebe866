// An admitted job on its way through the engine. Private to the engine.
#pragma once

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

// Whoever takes a task out of the uploads, the loads, the queue or a list of inline jobs owns it,
// and must pass it on or finish it.
struct Task {
  Plan plan;  // It points to `cancel_token`.
  std::unique_ptr<Unplanned> unplanned;
  const char* op_label = nullptr;
  DeviceSet accelerators = 0;  // Those that can run every step.
  bool admitted = false;
  Completion done;
  Lease job_lease;
  Lease bytes_lease;
  Clock::time_point submitted;
  Clock::time_point queued;
  CancelToken cancel_token;
  std::unique_ptr<Upload> upload;  // For a job with chunked inputs; never changes once set.
  std::optional<std::list<JobHandle>::iterator> place;  // Guarded by the queue's lock.
};

}  // namespace linalgd
