#include "kernels/ops/movement/movement.h"

namespace linalgd {
namespace {

Verdict Judge(uint64_t (*bits)(Element&), const FinishedStep& step, Sampler& sampler) {
  const std::vector<Reader> inputs(step.inputs.begin(), step.inputs.end());
  Verdict verdict = Verdict::kPass;
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    const TensorSpec& spec = step.outputs[output].spec;
    const Reader result(step.outputs[output]);
    verdict = std::max(verdict, sampler.Each(spec.elements(), 16, [&](int64_t i) {
      Element element{step, inputs, output, spec.shape, {spec.shape, i}};
      return PassIf(result.Bits(i) == bits(element));
    }));
  }
  return verdict;
}

std::vector<TestCase> Cases(const Movement& movement, DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  for (const auto& [attributes, shapes, quick] : movement.cases) {
    if (!quick && !thorough) continue;
    std::vector<Tensor>& inputs = cases.emplace_back(TestCase{attributes}).inputs;
    for (const Shape& shape : shapes) {
      const bool is_mask = !movement.info.variadic && movement.info.inputs[inputs.size()] == "mask";
      inputs.push_back(is_mask ? FromBits(DType::kBool, shape, [](int64_t i) { return i % 3; })
                               : EdgeValues(dtype, shape, inputs.size() + 1));
    }
  }
  return cases;
}

}  // namespace

Op MovementOp(const Movement& movement) {
  return {.info = movement.info,
          .dtypes = EveryDType(),
          .shape_rule = movement.shape_rule,
          .loops = movement.loops,
          .reference = {std::bind_front(Cases, movement), std::bind_front(Judge, movement.bits),
                        /*exact=*/true}};
}

}  // namespace linalgd
