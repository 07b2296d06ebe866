// A job after every check that does not need its data: names resolved, shapes known, residents
// pinned and memory counted.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/job.h"
#include "kernels/device.h"
#include "kernels/ops/op.h"
#include "server/engine/store/store.h"

namespace linalgd {

// A tensor that the job names.
struct Value {
  TensorSpec spec;
  Bytes host;              // An input's bytes.
  Pin resident;            // Set for a resident input,
  std::string copy_id;     // and so is this.
  bool preloaded = false;  // One that is named, and so never missing.
  bool awaited = false;    // An input whose bytes are still to come.
  bool computed = false;   // A step's output.
  // A step's output lives in one of Plan::slots, which later outputs reuse once it is dead.
  std::optional<size_t> slot;
  bool returned = false;
  bool kept = false;
  bool durable = false;

  // For an append, the value whose bytes it begins with. A kept one has no slot. It is written
  // straight after its parent if it has an extension, and otherwise into a block of `capacity`.
  std::optional<size_t> parent;
  std::shared_ptr<Extension> extension;
  int64_t capacity = 0;
};

// `inputs` and `outputs` index Plan::values.
struct PlannedStep {
  const Op* op = nullptr;
  DType dtype{};  // The first input's, or with none the output's. With `op`, it names the kernel.
  Attributes attributes;  // Complete.
  std::vector<size_t> inputs;
  std::vector<TensorSpec> input_specs;
  std::vector<size_t> outputs;
};

struct Plan {
  Seconds estimate() const { return own_time + shared_time; }

  Viewer viewer;              // Its tenant owns what the job keeps.
  std::vector<Value> values;  // The job's inputs in order, then the steps' outputs.
  std::vector<PlannedStep> steps;
  std::vector<size_t> returns;
  std::vector<size_t> keeps;
  std::vector<int64_t> slots;        // Bytes in each.
  std::map<std::string, Pin> named;  // What its preloaded names stand for.
  // Set if any value is durable. The batch puts those here, for the engine to write.
  std::shared_ptr<std::vector<Resident>> to_write;

  const CancelToken* cancel_token = nullptr;

  std::string batch_key;     // Jobs with equal keys may share launches,
  bool reads_by_id = false;  // but those of two tenants only if neither does this.
  int64_t footprint = 0;     // Host bytes to reserve until the job ends.
  int64_t reply_bytes = 0;   // Those of them to hold until the reply is sent.
  Seconds own_time{};        // An estimate of its time on one core,
  Seconds shared_time{};     // beside that of reading what a batch reads once for all its jobs.
};

struct PlanLimits {
  int64_t max_job_bytes = std::numeric_limits<int64_t>::max();
  // Set if the reply has to be a single message.
  std::optional<int64_t> max_reply_bytes;
};

// Fills in `plan`, whose viewer is set. It fails with the job's first fault, or with TENSOR_MISSING
// for all its absent residents, and then leaves the steps up to the one at fault. With `held`, the
// job's ids have been looked up already, and those are the tensors that were found.
absl::Status MakePlan(Job job, Store& store, const PlanLimits& limits, const std::vector<Pin>* held,
                      Plan& plan);
// The same for the default tenant, with no limits.
absl::StatusOr<Plan> MakePlan(Job job, Store& store);

}  // namespace linalgd
