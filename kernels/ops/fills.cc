#include "kernels/ops/movement.h"

namespace linalgd {
namespace {

OutputSpecs FillShape(const Attributes& attributes, InputSpecs inputs) {
  if (inputs[0].rank() != 0) {
    return Fail(Reason::kBadShape, "value has shape ", ToString(inputs[0].shape),
                "; expected [], a scalar");
  }
  return OneOutput(inputs[0].dtype, Get<Shape>(attributes, "shape"));
}

absl::Status RequireRepeatsTo(const char* name, const TensorSpec& operand, const TensorSpec& x) {
  LINALGD_ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(name, operand.shape, "x", x.shape));
  if (shape == x.shape) return absl::OkStatus();
  return Fail(Reason::kBadShape, name, " has shape ", ToString(operand.shape),
              "; expected one that broadcasts to x's, ", ToString(x.shape));
}

OutputSpecs MaskedFillShape(const Attributes& /*attributes*/, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  if (inputs[1].dtype != DType::kBool) {
    return Fail(Reason::kBadDtype, "mask is ", Name(inputs[1].dtype), "; expected bool");
  }
  LINALGD_RETURN_IF_ERROR(RequireSameDType("value", inputs[2], "x", x));
  LINALGD_RETURN_IF_ERROR(RequireRepeatsTo("mask", inputs[1], x));
  LINALGD_RETURN_IF_ERROR(RequireRepeatsTo("value", inputs[2], x));
  return OneOutput(x.dtype, x.shape);
}

std::vector<Walk> RepeatInputs(const Attributes& /*attributes*/, InputSpecs inputs,
                               const Shape& result) {
  return {BroadcastWalk(inputs, result)};
}

OutputSpecs LaneShape(const Attributes& /*attributes*/, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  if (x.rank() == 0 || x.shape.back() == 0) {
    return Fail(Reason::kBadShape, "x has shape ", ToString(x.shape),
                "; expected a last axis with at least one element");
  }
  return OneOutput(x.dtype, x.shape);
}

std::vector<Walk> LaneWalks(const Attributes& attributes, InputSpecs inputs, const Shape& result) {
  Walk walk = BroadcastWalk(inputs, result);
  walk.from[0].strides.back() = 0;
  if (Get<std::string>(attributes, "lane") == "highest") walk.from[0].offset = result.back() - 1;
  return {std::move(walk)};
}

}  // namespace

std::vector<Op> FillOps() {
  return {
      MovementOp({"fill",
                  "Repeats a scalar",
                  {"value"},
                  {"result"},
                  {{.name = "shape", .default_value = Shape{}, .required = true}}},
                 FillShape, RepeatInputs),
      MovementOp({"masked_fill",
                  "Puts value where mask is true, and x or zero bits elsewhere",
                  {"x", "mask", "value"},
                  {"result"},
                  {{.name = "mode", .default_value = "merge", .choices = {"merge", "zero"}}}},
                 MaskedFillShape, RepeatInputs),
      MovementOp({"broadcast_lane",
                  "Fills each row with its first or last element",
                  {"x"},
                  {"result"},
                  {{.name = "lane", .default_value = "lowest", .choices = {"lowest", "highest"}}}},
                 LaneShape, LaneWalks),
  };
}

bool ZeroesTheRest(const Attributes& attributes) {
  return Get<std::string>(attributes, "mode") == "zero";
}

}  // namespace linalgd
