#include "kernels/ops/stack.h"

#include <algorithm>

namespace linalgd {
namespace {

Tensor MatrixOf(const Tensor& stack, const TensorSpec& core, int64_t position) {
  return {core, Bytes::Borrow(stack.bytes.data() + position * core.bytes(), core.bytes())};
}

Verdict JudgeEachMatrix(const Op& single, const FinishedStep& step, Sampler& sampler) {
  if (std::ranges::all_of(step.outputs, [](const Tensor& x) { return x.bytes.size() == 0; }))
    return Verdict::kPass;
  std::vector<TensorSpec> specs;
  specs.reserve(step.inputs.size());
  for (const Tensor& input : step.inputs) specs.push_back(input.spec);
  const Stack stack = *Stack::Of(single, specs);
  int64_t work = 256;
  for (const TensorSpec& core : stack.cores()) work += 8 * core.elements();
  return sampler.Each(stack.size(), work, [&](int64_t matrix) {
    std::vector<Tensor> inputs;
    std::vector<Tensor> outputs;
    inputs.reserve(specs.size());
    outputs.reserve(step.outputs.size());
    for (size_t i = 0; i < specs.size(); ++i)
      inputs.push_back(MatrixOf(step.inputs[i], stack.cores()[i], stack.Position(i, matrix)));
    for (const Tensor& output : step.outputs)
      outputs.push_back(MatrixOf(output, stack.CoreOfOutput(output.spec), matrix));
    return single.reference.judge({step.attributes, inputs, outputs}, sampler);
  });
}

// Each matrix is scaled differently, and the last input most, so that no two results are alike.
TestCase StackedCase(TestCase test, std::span<const int> core_ranks) {
  constexpr int64_t kMatrices = 19;  // More than the widest vector has lanes.
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    const Tensor one = test.inputs[i];
    if (one.spec.rank() != core_ranks[i] || !IsFloat(one.spec.dtype)) continue;
    Shape shape = one.spec.shape;
    shape.insert(shape.begin(), kMatrices);
    test.inputs[i] = FromValues(one.spec.dtype, shape, [&, entries = Reader(one)](int64_t at) {
      const int64_t matrix = at / one.spec.elements();
      const double scale = 1 + static_cast<double>(matrix) / 32;
      return entries.Real(at % one.spec.elements()) * scale *
             (i + 1 == test.inputs.size() ? scale : 1);
    });
  }
  return test;
}

std::vector<TestCase> CasesWithStacks(const Op& single, DType dtype, bool thorough) {
  std::vector<TestCase> cases = single.reference.cases(dtype, thorough);
  if (dtype != DType::kFloat32 && dtype != DType::kFloat64) return cases;
  const size_t singles = cases.size();
  const size_t most = singles + (thorough ? 40 : 2);
  for (size_t i = 0; i < singles && cases.size() < most; ++i) {
    const TensorSpec& first = cases[i].inputs[0].spec;
    if (!cases[i].fault_index && first.rank() == 2 && first.elements() <= (thorough ? 1600 : 100))
      cases.push_back(StackedCase(cases[i], single.core_ranks));
  }
  return cases;
}

}  // namespace

bool IsStacked(std::span<const int> core_ranks, InputSpecs inputs) {
  for (size_t i = 0; i < core_ranks.size(); ++i) {
    if (inputs[i].rank() > core_ranks[i]) return true;
  }
  return false;
}

absl::StatusOr<Stack> Stack::Of(const Op& op, InputSpecs inputs) {
  Stack stack;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Shape& shape = inputs[i].shape;
    const auto core = shape.end() - std::min(inputs[i].rank(), op.core_ranks[i]);
    stack.cores_.push_back({inputs[i].dtype, Shape(core, shape.end())});
    const Shape& own = stack.own_shapes_.emplace_back(shape.begin(), core);
    stack.own_sizes_.push_back(StridedLoop{own}.elements());
    if (own.empty()) continue;
    const std::string name = "the stack of " + op.info.inputs[i];
    LINALGD_ASSIGN_OR_RETURN(
        stack.shape_,
        BroadcastShapes(name.c_str(), own, "that of the inputs before", stack.shape_));
  }
  const TensorSpec one_byte_each{DType::kUint8, stack.shape_};
  LINALGD_RETURN_IF_ERROR(Validate(one_byte_each));
  stack.size_ = one_byte_each.elements();
  return stack;
}

TensorSpec Stack::CoreOfOutput(const TensorSpec& output) const {
  return {output.dtype, Shape(output.shape.begin() + std::ssize(shape_), output.shape.end())};
}

Op OverStacks(Op op, std::vector<int> core_ranks) {
  op.core_ranks = std::move(core_ranks);
  const Op single = op;
  op.reference.cases = std::bind_front(CasesWithStacks, single);
  op.reference.judge = std::bind_front(JudgeEachMatrix, single);
  return op;
}

}  // namespace linalgd
