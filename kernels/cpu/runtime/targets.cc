#include "kernels/cpu/runtime/targets.h"

#include "hwy/targets.h"

namespace linalgd::cpu {
namespace {

thread_local int64_t current_target = -1;
// Until it is set, it dispatches to the widest target that the processor has.
thread_local hwy::ChosenTarget chosen_target;

}  // namespace

std::vector<Target> CompiledTargets() {
  std::vector<Target> targets;
  const int64_t supported = hwy::SupportedTargets();
  for (int64_t left = HWY_TARGETS & ~(HWY_SCALAR | HWY_EMU128); left != 0; left &= left - 1) {
    const int64_t bit = left & -left;
    targets.push_back({hwy::TargetName(bit), bit, (supported & bit) != 0});
  }
  // Highway does not always list it as supported, as on an Arm processor without AES.
  targets.push_back({"SCALAR", 0, true});
  return targets;
}

void UseTarget(int64_t bit) {
  if (bit == current_target) return;
  current_target = bit;
  chosen_target.Update(bit);
}

int64_t CurrentTarget() { return current_target; }

size_t DispatchIndex() { return chosen_target.GetIndex(); }

}  // namespace linalgd::cpu
