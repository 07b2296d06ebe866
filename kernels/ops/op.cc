#include "kernels/ops/op.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "kernels/ops/stack.h"

namespace linalgd {
namespace {

// An integer becomes a real where one is expected.
absl::Status CheckAttribute(const Op& op, const std::string& name, AttributeValue& value) {
  const std::vector<AttributeInfo>& known = op.info.attributes;
  const auto definition = std::ranges::find(known, name, &AttributeInfo::name);
  if (definition == known.end()) {
    const auto append_name = [](std::string* out, const AttributeInfo& a) { *out += a.name; };
    return Fail(Reason::kBadAttribute, "unknown attribute ", Quoted(name),
                known.empty() ? "; expected none" : "; expected one of ",
                absl::StrJoin(known, ", ", append_name));
  }
  if (const auto* integer = std::get_if<int64_t>(&value);
      integer != nullptr && std::holds_alternative<double>(definition->default_value)) {
    value = static_cast<double>(*integer);
  }
  if (value.index() != definition->default_value.index()) {
    return Fail(Reason::kBadAttribute, "attribute '", name, "' has type ", TypeName(value),
                "; expected ", TypeName(definition->default_value));
  }
  if (const auto* list = std::get_if<Shape>(&value); list != nullptr && list->size() > kMaxRank) {
    return Fail(Reason::kBadAttribute, "attribute '", name, "' has ", list->size(),
                " integers; expected at most ", kMaxRank, ", one for each axis");
  }
  const std::vector<std::string>& choices = definition->choices;
  if (!choices.empty() && std::ranges::find(choices, ToString(value)) == choices.end()) {
    return Fail(Reason::kBadAttribute, "attribute '", name, "' is ", Quoted(ToString(value)),
                "; expected one of ", absl::StrJoin(choices, ", "));
  }
  return absl::OkStatus();
}

// A few minutes' work at most. A tiny request can make large operands, and a job need have no
// deadline.
absl::Status CheckWork(const Cost& cost) {
  if (cost.unstoppable > 0x1p40) {
    return Fail(
        Reason::kTooLarge, "one matrix needs about ", cost.unstoppable,
        " multiply-adds in a call that cannot be stopped; at most 2^40 (1.1e+12) are allowed");
  }
  if (cost.multiply_adds <= 0x1p44) return absl::OkStatus();
  return Fail(Reason::kTooLarge, "the step needs about ", cost.multiply_adds,
              " multiply-adds; at most 2^44 (1.76e+13) are allowed, so split it");
}

absl::Status CheckInputCount(const OperationInfo& info, int64_t count) {
  const int64_t least = info.min_inputs.value_or(info.inputs.size());
  const int64_t most = info.variadic ? kMaxInputs : std::ssize(info.inputs);
  if (count >= least && count <= most) return absl::OkStatus();
  return Fail(Reason::kBadRequest, "got ", count, " inputs; expected ", least,
              least < most ? absl::StrCat(" to ", most) : "",
              most > 0 ? absl::StrCat(" (", absl::StrJoin(info.inputs, ", "), ")") : "");
}

OutputSpecs ShapeOfStack(const Op& op, const Attributes& attributes, InputSpecs inputs) {
  LINALGD_ASSIGN_OR_RETURN(const Stack stack, Stack::Of(op, inputs));
  OutputSpecs outputs = op.shape_rule(attributes, stack.cores());
  if (!outputs.ok()) return InContext(outputs.status(), "in each matrix of the stack");
  for (TensorSpec& output : *outputs) {
    if (op.may_pack && output.rank() == 1) {
      return Fail(Reason::kBadShape, "the result would be a stack ", ToString(stack.shape()),
                  " of packed triangles; expected full matrices, since only rank 1 means packed");
    }
    output.shape.insert(output.shape.begin(), stack.shape().begin(), stack.shape().end());
  }
  return outputs;
}

}  // namespace

absl::StatusOr<Attributes> CompleteAttributes(const Op& op, Attributes given) {
  for (auto& [name, value] : given) LINALGD_RETURN_IF_ERROR(CheckAttribute(op, name, value));
  for (const AttributeInfo& definition : op.info.attributes) {
    if (std::ranges::count(op.may_omit, definition.name) > 0) continue;
    const bool absent = given.try_emplace(definition.name, definition.default_value).second;
    if (absent && definition.required) {
      return Fail(Reason::kBadAttribute, "attribute '", definition.name,
                  "' is missing; expected a value of type ", TypeName(definition.default_value),
                  ", since it has no default");
    }
  }
  return given;
}

OutputSpecs InferOutputs(const Op& op, const Attributes& attributes, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(CheckInputCount(op.info, std::ssize(inputs)));
  if (!inputs.empty() && std::ranges::find(op.dtypes, inputs[0].dtype) == op.dtypes.end()) {
    const auto append_name = [](std::string* out, DType dtype) { *out += Name(dtype); };
    return Fail(Reason::kBadDtype, op.info.inputs[0], " is ", Name(inputs[0].dtype),
                "; expected one of ", absl::StrJoin(op.dtypes, ", ", append_name));
  }
  LINALGD_ASSIGN_OR_RETURN(std::vector<TensorSpec> outputs,
                           IsStacked(op.core_ranks, inputs) ? ShapeOfStack(op, attributes, inputs)
                                                            : op.shape_rule(attributes, inputs));
  LINALGD_RETURN_IF_ERROR(CheckWork(CostOf(op, attributes, inputs)));
  for (const TensorSpec& output : outputs) LINALGD_RETURN_IF_ERROR(Validate(output));
  return outputs;
}

Cost CostOf(const Op& op, const Attributes& attributes, InputSpecs inputs) {
  if (op.cost == nullptr) return {};
  if (!IsStacked(op.core_ranks, inputs)) return op.cost(attributes, inputs);
  const Stack stack = *Stack::Of(op, inputs);
  if (stack.size() == 0) return {};
  Cost cost = op.cost(attributes, stack.cores());
  cost.multiply_adds *= static_cast<double>(stack.size());
  return cost;
}

std::vector<StridedLoop> NonEmptyLoops(const Op& op, const Attributes& attributes,
                                       InputSpecs inputs, const Shape& result) {
  std::vector<StridedLoop> loops;
  // Beside an empty axis the others may be too long to work with.
  if (StridedLoop{result}.elements() == 0) return loops;
  for (const StridedLoop& loop : op.loops(attributes, inputs, result)) {
    if (loop.elements() > 0) loops.push_back(loop.Merged());
  }
  return loops;
}

Job JobOf(const Op& op, const TestCase& test) {
  Job job;
  Step step{.op = op.info.name, .attributes = test.attributes};
  for (const Tensor& input : test.inputs) {
    step.inputs.push_back(absl::StrCat(job.inputs.size()));
    job.inputs.push_back({step.inputs.back(), input});
  }
  for (const std::string& output : op.info.outputs) {
    if (op.info.Makes(output, test.attributes)) step.outputs.push_back(output);
  }
  job.returns = step.outputs;
  job.steps.push_back(std::move(step));
  return job;
}

std::vector<StridedLoop> RepeatInputs(const Attributes& /*attributes*/, InputSpecs inputs,
                                      const Shape& result) {
  return {BroadcastLoop(inputs, result)};
}

OutputSpecs BroadcastOutput(DType dtype, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", inputs.back(), "a", inputs[0]));
  LINALGD_ASSIGN_OR_RETURN(Shape shape,
                           BroadcastShapes("a", inputs[0].shape, "b", inputs.back().shape));
  return OneOutput(dtype, std::move(shape));
}

OutputSpecs OneOutput(DType dtype, Shape shape) {
  return std::vector<TensorSpec>{{dtype, std::move(shape)}};
}

absl::Status RequireSameDType(const char* name, const TensorSpec& operand, const char* model_name,
                              const TensorSpec& model) {
  if (operand.dtype == model.dtype) return absl::OkStatus();
  return Fail(Reason::kBadDtype, name, " is ", Name(operand.dtype), "; expected ",
              Name(model.dtype), ", as ", model_name, " is");
}

absl::StatusOr<int> AxisOf(const Attributes& attributes, const TensorSpec& x) {
  if (x.rank() == 0) return Fail(Reason::kBadShape, "x has shape []; expected rank 1 or more");
  const auto axis = Get<int64_t>(attributes, "axis");
  if (axis < -x.rank() || axis >= x.rank()) {
    return Fail(Reason::kBadAttribute, "axis is ", axis, "; expected ", -x.rank(), " to ",
                x.rank() - 1, " for ", ToString(x));
  }
  return static_cast<int>(axis < 0 ? axis + x.rank() : axis);
}

AxisSplit SplitAtAxis(const Attributes& attributes, const TensorSpec& x) {
  const int axis = *AxisOf(attributes, x);
  AxisSplit split{.length = x.shape[axis]};
  for (int i = 0; i < axis; ++i) split.outer *= x.shape[i];
  for (int i = axis + 1; i < x.rank(); ++i) split.inner *= x.shape[i];
  return split;
}

absl::StatusOr<Shape> ReducedShape(const Attributes& attributes, const TensorSpec& x) {
  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, x));
  Shape shape = x.shape;
  shape[axis] = 1;
  if (!Find<bool>(attributes, "keepdims").value_or(false)) shape.erase(shape.begin() + axis);
  return shape;
}

std::vector<DType> DTypesOfKinds(std::initializer_list<DTypeKind> kinds) {
  std::vector<DType> dtypes = EveryDType();
  std::erase_if(dtypes, [&](DType dtype) { return std::ranges::count(kinds, KindOf(dtype)) == 0; });
  return dtypes;
}

std::vector<DType> ArithmeticDTypes() {
  return DTypesOfKinds({DTypeKind::kSigned, DTypeKind::kUnsigned, DTypeKind::kFloat});
}

std::vector<DType> EveryDType() {
  const auto all = AllDTypes();
  return {all.begin(), all.end()};
}

}  // namespace linalgd
