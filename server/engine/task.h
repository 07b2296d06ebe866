// An admitted job on its way through the engine. Private to the engine.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>

#include "server/engine/engine.h"
#include "server/engine/plan.h"
#include "server/engine/upload.h"

namespace linalgd {

// A set of devices, by index.
using DeviceSet = uint64_t;

// Whoever takes a task out of the uploads or the queue owns it, and must pass it on or finish it.
struct Task {
  Plan plan;  // It points to `interest`.
  const char* op_label = nullptr;
  DeviceSet accelerators = 0;  // Those that can run every step.
  bool admitted = false;
  bool brief = false;  // No worker is woken for it, since its submitter will run it.
  Completion done;
  Lease job_lease;
  Lease bytes_lease;
  Clock::time_point submitted;
  Clock::time_point queued;
  Interest interest;
  std::unique_ptr<Upload> upload;  // For a job with chunked inputs; never changes once set.
  std::string line;                // Its line's key in the queue.
  std::optional<std::list<JobHandle>::iterator> place;  // Guarded by the queue's lock.
};

}  // namespace linalgd
