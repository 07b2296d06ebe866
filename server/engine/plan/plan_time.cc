#include "server/engine/plan/plan_time.h"

namespace linalgd {
namespace {

// Round figures for one core. A vector holds half as many float64, so those go half as fast.
constexpr double kFloat32MultiplyAddsPerSecond = 40e9;
constexpr double kHashedBytesPerSecond = 1e9;
constexpr Seconds kStepTime{1e-6};

Seconds ArithmeticTime(const Plan& plan, const PlannedStep& step) {
  const Op& op = *step.op;
  const double multiply_adds =
      op.terms != nullptr ? static_cast<double>(op.terms(step.attributes, step.input_specs)) *
                                static_cast<double>(plan.values[step.outputs[0]].spec.elements())
                          : CostOf(op, step.attributes, step.input_specs).multiply_adds;
  return Seconds(multiply_adds * (step.dtype == DType::kFloat64 ? 2 : 1) /
                 kFloat32MultiplyAddsPerSecond);
}

// An append leaves alone the bytes that it extends, and hashes only those that it adds.
double NewBytes(const Plan& plan, const Value& value, bool spares_parent) {
  const int64_t old = value.parent && spares_parent ? plan.values[*value.parent].spec.bytes() : 0;
  return static_cast<double>(value.spec.bytes() - old);
}

}  // namespace

void EstimateTime(Plan& plan) {
  for (const PlannedStep& step : plan.steps) {
    plan.own_time += kStepTime + ArithmeticTime(plan, step);
    // A mere copy into an extension never reads its parent.
    const bool extends = step.op->loops != nullptr && plan.values[step.outputs[0]].extension;
    for (size_t i = extends ? 1 : 0; i < step.inputs.size(); ++i) {
      const Value& input = plan.values[step.inputs[i]];
      const bool shared = step.op->shared_input == i && input.resident != nullptr;
      (shared ? plan.shared_time : plan.own_time) +=
          TrafficTime(static_cast<double>(input.spec.bytes()));
    }
  }
  for (const Value& value : plan.values) {
    if (value.computed)
      plan.own_time += TrafficTime(NewBytes(plan, value, value.extension != nullptr));
    if (value.kept && !value.resident) {
      const bool hashed_before = value.parent && plan.values[*value.parent].resident;
      plan.own_time += Seconds(NewBytes(plan, value, hashed_before) / kHashedBytesPerSecond);
    }
  }
  plan.own_time += TrafficTime(static_cast<double>(plan.reply_bytes));
}

}  // namespace linalgd
