#include "server/engine/check/kernel_switches.h"

#include <algorithm>

namespace linalgd {

size_t KernelSwitches::TargetFor(const Op& op, DType dtype) const {
  if (all_on_) return 0;
  const std::lock_guard lock(mutex_);
  const auto found = first_targets_.find({&op, dtype});
  return found != first_targets_.end() ? found->second : 0;
}

std::vector<size_t> KernelSwitches::TargetsFor(const Plan& plan) const {
  std::vector<size_t> targets;
  if (all_on_) return targets;
  for (const PlannedStep& step : plan.steps) targets.push_back(TargetFor(*step.op, step.dtype));
  if (std::ranges::count(targets, 0) == std::ssize(targets)) targets.clear();
  return targets;
}

bool KernelSwitches::DisableBefore(const Op& op, DType dtype, size_t target) {
  const std::lock_guard lock(mutex_);
  all_on_ = false;
  size_t& first = first_targets_[{&op, dtype}];
  return std::exchange(first, std::max(first, target)) < target;
}

}  // namespace linalgd
