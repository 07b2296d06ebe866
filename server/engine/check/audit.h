// Chooses the jobs that are checked against their operations' references before they are answered,
// and deals with those that fail. Thread-safe.
//
// A kernel is switched off only when another has passed on the very input that it failed, so no
// input can disable a sound one.
#pragma once

#include <atomic>
#include <optional>

#include "server/engine/check/kernel_switches.h"
#include "server/engine/observer.h"
#include "server/engine/schedule/batch.h"

namespace linalgd {

// A kernel that has failed an audit, at one step of a job.
struct Suspect {
  KernelSwitches* switches;
  size_t step;
  size_t target;
};

class Auditor {
 public:
  // `rate` is the share of jobs to audit. The other arguments outlive it.
  Auditor(double rate, KernelSwitches& cpu, Store& store, Observer& observer)
      : rate_(rate), cpu_(cpu), store_(store), observer_(observer) {}

  // Says whether, and how, to audit the next job.
  std::optional<AuditSample> Choose();

  // Reports what a job's audit found, if it had one. `targets` are those that its batch used.
  std::optional<Suspect> Record(const Plan& plan, const AuditResult& audit,
                                KernelSwitches& switches, std::span<const size_t> targets);

  // Runs a job that cannot be trusted again, alone and audited, on the CPU's targets in turn until
  // it passes. INTERNAL if it never does. `sample` is that of its first audit, if it had one.
  absl::StatusOr<Result> Rerun(const Plan& plan, std::optional<AuditSample> sample,
                               std::optional<Suspect> suspect);

 private:
  AuditSample NewSample() const;
  absl::StatusOr<std::vector<size_t>> NextTargets(const Plan& plan,
                                                  std::span<const Suspect> suspects) const;
  void Disable(const Plan& plan, const Suspect& suspect, size_t passed_on);

  const double rate_;
  KernelSwitches& cpu_;
  Store& store_;
  Observer& observer_;
  // Below a rate of 1, no job is chosen until the audits so far have been paid for.
  std::atomic<Clock::time_point> paid_at_{};
};

}  // namespace linalgd
