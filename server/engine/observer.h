// What the engine tells its host, for metrics and logs. Calls come from any thread, must be quick,
// and must not call back into the engine.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/activity.h"
#include "core/job.h"
#include "core/status.h"
#include "kernels/ops/reference.h"
#include "server/engine/plan/plan.h"
#include "server/engine/tenants.h"

namespace linalgd {

// Every value that JobRecord::op can have.
std::vector<std::string> OpLabels();
// An operation's name; "chain" for several steps; "put" or "get" for none; else "unknown".
const char* OpLabel(const absl::StatusOr<Job>& job);

// A batch that had a device while another job waited. It is named for its first job.
struct Occupant {
  std::string job_id;
  std::string_view tenant;
  const char* op = nullptr;
  Seconds time{};
};

// What is worked out only for a job that is logged.
struct JobDetails {
  JobInfo info;
  Seconds input_time{};  // Until it was queued: its upload, and reads from the data folder.
  Seconds queue_time{};
  int64_t jobs_ahead = 0;
  std::vector<Occupant> waited_behind;  // Longest first.
};

struct JobRecord {
  const char* op = nullptr;
  const Tenant* tenant = nullptr;  // Null if the caller had no valid token.
  const Error* failure = nullptr;
  bool admitted = false;
  const Report* report = nullptr;  // Set if it was launched.
  Seconds duration{};              // From its first frame to its completion.
  int64_t bytes_in = 0;
  int64_t bytes_out = 0;
  std::span<const PlannedStep> steps;  // Those that the report has times for.
  absl::FunctionRef<JobDetails()> details;
};

class Observer {
 public:
  virtual ~Observer() = default;

  // Once for every job submitted, before its completion runs. The record is valid only meanwhile.
  virtual void OnJob(const JobRecord& record) = 0;
  virtual void OnBatch(const std::string& device, int size, Seconds busy) = 0;
  // `lost`: the device has left service. Otherwise one of its streams is being rebuilt.
  virtual void OnDeviceFault(const std::string& device, const absl::Status& cause, bool lost) = 0;

  // Once for each run of a job that was audited.
  virtual void OnAudit(const std::string& device, Verdict verdict) = 0;
  // `what` names the kernel and the step's shapes, and has none of the client's own text.
  virtual void OnAuditFailure(const std::string& device, const std::string& what) = 0;
  virtual void OnKernelDisabled(const std::string& device, const std::string& op,
                                const std::string& why) = 0;
};

}  // namespace linalgd
