#include "server/engine/check/audit.h"

#include <algorithm>
#include <random>

#include "server/engine/check/self_test.h"

namespace linalgd {
namespace {

// Elements that a sampled audit reads for each step: about half a millisecond.
constexpr int64_t kSampleWork = 1 << 17;
// Below a rate of 1, audits get one part in this many of one thread's time.
constexpr int kTimeShare = 50;

Random& ThreadRandom() {
  thread_local Random random(std::random_device{}());
  return random;
}

// Such as "argmin of float32 (AVX2)".
std::string KernelName(const PlannedStep& step, const Device& device, size_t target) {
  const std::string& name = device.traits().targets[target];
  return absl::StrCat(step.op->info.name, " of ", Name(step.dtype),
                      name.empty() ? "" : " (" + name + ")");
}

absl::Status NoSoundKernel(const Plan& plan, size_t step) {
  return AtStep(Fail(Reason::kInternal,
                     "no kernel on this server gave an answer that passed its check; see the "
                     "server's log"),
                step, plan.steps[step].op->info.name);
}

}  // namespace

AuditSample Auditor::NewSample() const {
  return {rate_ < 1 ? kSampleWork : Sampler::kEverything, ThreadRandom()()};
}

std::optional<AuditSample> Auditor::Choose() {
  const bool chosen =
      rate_ >= 1 || (std::abs(ThreadRandom().Real()) < rate_ && Clock::now() >= paid_at_.load());
  return chosen ? std::optional(NewSample()) : std::nullopt;
}

std::optional<Suspect> Auditor::Record(const Plan& plan, const AuditResult& audit,
                                       KernelSwitches& switches, std::span<const size_t> targets) {
  if (audit.steps.empty()) return std::nullopt;
  const Clock::time_point start = Clock::now() - audit.time;
  Clock::time_point before = paid_at_;
  while (
      !paid_at_.compare_exchange_weak(before, std::max(before, start) + kTimeShare * audit.time)) {
  }

  const std::string& device = switches.device().traits().name;
  const std::optional<Verdict> verdict = audit.Overall();
  if (verdict) observer_.OnAudit(device, *verdict);
  if (verdict != Verdict::kFail) return std::nullopt;
  const size_t failed = audit.steps.size() - 1;
  const Suspect suspect{&switches, failed, targets.empty() ? 0 : targets[failed]};
  const PlannedStep& step = plan.steps[failed];
  std::string what = KernelName(step, switches.device(), suspect.target) + " on";
  for (const TensorSpec& spec : step.input_specs) absl::StrAppend(&what, " ", ToString(spec.shape));
  for (const auto& [name, value] : step.attributes)
    absl::StrAppend(&what, " ", name, "=", ToString(value));
  observer_.OnAuditFailure(device, what);
  return suspect;
}

absl::StatusOr<std::vector<size_t>> Auditor::NextTargets(const Plan& plan,
                                                         std::span<const Suspect> suspects) const {
  std::vector<size_t> targets;
  for (const PlannedStep& step : plan.steps) {
    const size_t in_service = cpu_.TargetFor(*step.op, step.dtype);
    size_t target = in_service;
    for (const Suspect& suspect : suspects) {
      if (suspect.switches == &cpu_ && suspect.step == targets.size())
        target = std::max(target, suspect.target + 1);
    }
    // It may be about to go into service, and start-up has not tested it.
    while (target > in_service && target < cpu_.target_count() &&
           SelfTest(cpu_.device(), /*thorough=*/false, target).Run(*step.op, step.dtype).failed())
      ++target;
    if (target == cpu_.target_count()) return NoSoundKernel(plan, targets.size());
    targets.push_back(target);
  }
  return targets;
}

void Auditor::Disable(const Plan& plan, const Suspect& suspect, size_t passed_on) {
  KernelSwitches& switches = *suspect.switches;
  const PlannedStep& step = plan.steps[suspect.step];
  const size_t first_kept = &switches == &cpu_ ? passed_on : switches.target_count();
  if (!switches.DisableBefore(*step.op, step.dtype, first_kept)) return;
  observer_.OnKernelDisabled(
      switches.device().traits().name, step.op->info.name,
      absl::StrCat(KernelName(step, switches.device(), suspect.target),
                   " is switched off, since it was wrong where the CPU's ",
                   cpu_.device().traits().targets[passed_on], " kernel was right"));
}

absl::StatusOr<Result> Auditor::Rerun(const Plan& plan, std::optional<AuditSample> sample,
                                      std::optional<Suspect> suspect) {
  // With the same sample, a pass means that the part which was wrong is now right.
  const std::vector<BatchJob> alone = {{&plan, sample ? *sample : NewSample()}};
  LINALGD_ASSIGN_OR_RETURN(const std::unique_ptr<Stream> stream, cpu_.device().NewStream());
  DeviceCache no_cache(0);
  for (std::vector<Suspect> suspects;;) {
    if (suspect) suspects.push_back(*suspect);
    LINALGD_ASSIGN_OR_RETURN(const std::vector<size_t> targets, NextTargets(plan, suspects));
    Batch batch(cpu_.device(), no_cache, store_);
    LINALGD_RETURN_IF_ERROR(batch.Run(alone, targets, *stream).status());
    const AuditResult& audit = batch.audit(0);
    suspect = Record(plan, audit, cpu_, targets);
    if (suspect) continue;

    for (const Suspect& earlier : suspects) {
      if (earlier.step >= audit.steps.size()) continue;  // The job failed or was cancelled first.
      if (audit.steps[earlier.step] != Verdict::kPass) return NoSoundKernel(plan, earlier.step);
      Disable(plan, earlier, targets[earlier.step]);
    }
    return batch.Collect(0);
  }
}

}  // namespace linalgd
