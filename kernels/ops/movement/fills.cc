#include "kernels/ops/families.h"
#include "kernels/ops/movement/movement.h"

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

OutputSpecs WhereShape(const Attributes& /*attributes*/, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", inputs[2], "a", inputs[1]));
  LINALGD_ASSIGN_OR_RETURN(Shape shape,
                           BroadcastShapes("a", inputs[1].shape, "b", inputs[2].shape));
  LINALGD_ASSIGN_OR_RETURN(shape, BroadcastShapes("mask", inputs[0].shape, "a with b", shape));
  return OneOutput(inputs[1].dtype, std::move(shape));
}

// The sources come in the order of masked_fill's, so that its kernels serve.
std::vector<StridedLoop> WhereLoops(const Attributes& /*attributes*/, InputSpecs inputs,
                                    const Shape& result) {
  StridedLoop loop = BroadcastLoop(inputs, result);
  loop.from = {loop.from[2], loop.from[0], loop.from[1]};
  return {std::move(loop)};
}

// Its first input is the mask, so the one set of cases has every width.
Op WhereOp() {
  Op op = MovementOp(
      {.info = {.name = "where",
                .summary = "Takes a where mask is true, and b elsewhere",
                .inputs = {"mask", "a", "b"},
                .outputs = {"result"},
                .input_ranks = std::vector(3, InputRank::kBroadcast)},
       .shape_rule = WhereShape,
       .loops = WhereLoops,
       .bits = [](Element& e) { return e.From(e.From(0) != 0 ? 1 : 2); },
       .cases = {{{}, {{3, 35}, {35}, {3, 1}}}, {{}, {{5000}, {2, 5000}, {}}, /*quick=*/false}}});
  op.dtypes = {DType::kBool};
  op.reference.cases = [of_dtype = op.reference.cases](DType, bool thorough) {
    std::vector<TestCase> cases;
    for (const DType dtype : DTypesOfKinds({DTypeKind::kUnsigned}))
      std::ranges::move(of_dtype(dtype, thorough), std::back_inserter(cases));
    return cases;
  };
  return op;
}

OutputSpecs LaneShape(const Attributes& /*attributes*/, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  if (x.rank() == 0 || x.shape.back() == 0) {
    return Fail(Reason::kBadShape, "x has shape ", ToString(x.shape),
                "; expected a last axis with at least one element");
  }
  return OneOutput(x.dtype, x.shape);
}

std::vector<StridedLoop> LaneLoops(const Attributes& attributes, InputSpecs inputs,
                                   const Shape& result) {
  StridedLoop loop = BroadcastLoop(inputs, result);
  loop.from[0].strides.back() = 0;
  if (Get<std::string>(attributes, "lane") == "highest") loop.from[0].offset = result.back() - 1;
  return {std::move(loop)};
}

uint64_t MaskedFillBits(Element& e) {
  if (e.From(1) != 0) return e.From(2);
  return ZeroesTheRest(e.step.attributes) ? 0 : e.From(0);
}

uint64_t LaneBits(Element& e) {
  e.index.back() = Get<std::string>(e.step.attributes, "lane") == "lowest" ? 0 : e.shape.back() - 1;
  return e.From(0);
}

}  // namespace

std::vector<Op> FillOps() {
  return {
      MovementOp({.info = {"fill",
                           "Repeats a scalar",
                           {"value"},
                           {"result"},
                           {{.name = "shape", .default_value = Shape{}, .required = true}}},
                  .shape_rule = FillShape,
                  .loops = RepeatInputs,
                  .bits = [](Element& e) { return e.From(0); },
                  .cases = {{{{"shape", Shape{3, 23}}}, {{}}},
                            {{{"shape", Shape{20'001}}}, {{}}, /*quick=*/false}}}),
      MovementOp(
          {.info = {.name = "masked_fill",
                    .summary = "Puts value where mask is true, and x or zero bits elsewhere",
                    .inputs = {"x", "mask", "value"},
                    .outputs = {"result"},
                    .attributes =
                        {{.name = "mode", .default_value = "merge", .choices = {"merge", "zero"}}},
                    .input_ranks = std::vector(3, InputRank::kBroadcast)},
           .shape_rule = MaskedFillShape,
           .loops = RepeatInputs,
           .bits = MaskedFillBits,
           .cases = {{{}, {{3, 35}, {35}, {}}},
                     {{{"mode", "zero"}}, {{2, 5}, {2, 5}, {2, 1}}},
                     {{{"mode", "zero"}}, {{3, 5000}, {3, 5000}, {3, 1}}, /*quick=*/false}}}),
      WhereOp(),
      MovementOp({.info = {"broadcast_lane",
                           "Fills each row with its first or last element",
                           {"x"},
                           {"result"},
                           {{.name = "lane",
                             .default_value = "lowest",
                             .choices = {"lowest", "highest"}}}},
                  .shape_rule = LaneShape,
                  .loops = LaneLoops,
                  .bits = LaneBits,
                  .cases = {{{{"lane", "highest"}}, {{2, 35}}}, {{}, {{70, 3}}, /*quick=*/false}}}),
  };
}

bool ZeroesTheRest(const Attributes& attributes) {
  return Find<std::string>(attributes, "mode") == "zero";
}

}  // namespace linalgd
