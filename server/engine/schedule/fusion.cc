#include "server/engine/schedule/fusion.h"

#include <algorithm>
#include <span>

namespace linalgd {
namespace {

// Smaller intermediates stay in the cache anyway.
constexpr int64_t kMinFusedElements = 16 << 10;

// A pass writes the start of an output before it has read the end of an input.
bool OverwritesAnInput(const Plan& plan, size_t first, size_t end) {
  const auto steps = std::span(plan.steps).subspan(first, end - first);
  for (const PlannedStep& writer : steps) {
    const Value& output = plan.values[writer.outputs[0]];
    const bool elementwise = writer.op->loops != nullptr;
    if (elementwise && IsTransient(plan, writer.outputs[0], end)) continue;
    for (const PlannedStep& reader : steps) {
      for (const size_t index : reader.inputs) {
        const Value& input = plan.values[index];
        const bool from_outside = index < steps.front().outputs[0];
        const bool in_place = elementwise && input.spec == output.spec;
        if (from_outside && input.slot == output.slot && !in_place) return true;
      }
    }
  }
  return false;
}

}  // namespace

bool IsTransient(const Plan& plan, size_t value, size_t end) {
  const auto reads = [&](const PlannedStep& step) {
    return std::ranges::count(step.inputs, value) > 0;
  };
  return !plan.values[value].returned && !plan.values[value].kept &&
         std::ranges::none_of(std::span(plan.steps).subspan(end), reads);
}

size_t FusedEnd(const Plan& plan, size_t first, const Device& device) {
  const auto size_of = [&](const PlannedStep& step) {
    return plan.values[step.outputs[0]].spec.elements();
  };
  const size_t limit = std::min(plan.steps.size(), first + kMaxFusedLaunches);
  if (limit == first + 1 || size_of(plan.steps[first]) < kMinFusedElements) return first + 1;
  size_t end = first;
  for (; end < limit; ++end) {
    const PlannedStep& step = plan.steps[end];
    const Fusion fusion = device.FusionOf(step.op->info.name, step.attributes, step.input_specs);
    if (fusion == Fusion::kElementwise && size_of(step) == size_of(plan.steps[first])) continue;
    if (fusion == Fusion::kReduction && end > first && step.inputs == plan.steps[end - 1].outputs)
      ++end;
    break;
  }
  while (end > first + 1 && OverwritesAnInput(plan, first, end)) --end;
  return std::max(end, first + 1);
}

}  // namespace linalgd
