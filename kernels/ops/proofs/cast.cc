#include "kernels/ops/cast.h"

#include "core/float_format.h"
#include "kernels/ops/proofs/cast_definition.h"
#include "kernels/ops/proofs/numbers.h"

namespace linalgd {
namespace {

// The quick set has every cast that an accelerator may offer. It is spared those that it declines.
std::vector<Probe> Probes(DType dtype, bool thorough) {
  const Tensor edges = EdgeValues(dtype, {thorough ? 2000 : 200}, 1);
  std::vector<Tensor> inputs = {edges};
  if (KindOf(dtype) == DTypeKind::kFloat) {
    inputs.push_back(
        FromValues(dtype, {40}, [](int64_t i) { return static_cast<double>(i - 20) / 4; }));
  }
  const std::vector<AttributeInfo> attributes = CastOp().info.attributes;
  std::vector<Probe> probes;
  for (const std::string& target : attributes[0].choices) {
    if (!thorough && target != "float16" && target != "float32" && target != "int32") continue;
    for (const std::string& rounding : attributes[1].choices) {
      for (const Tensor& x : inputs)
        probes.push_back({{{"dtype", target}, {"rounding", rounding}}, {x}});
    }
  }
  return probes;
}

bool PicksTheRightNeighbour(const Attributes& attributes, std::span<const Tensor> inputs,
                            std::span<const Tensor> outputs) {
  const Tensor& x = inputs[0];
  const Cast cast = CastOf(attributes, x.spec.dtype);
  for (int64_t i = 0; i < x.spec.elements() * ValuesPerElement(cast.from); ++i) {
    const uint64_t code = Neighbours(ValueAt(x, i), cast.to).Pick(cast.rounding, cast.saturate);
    if (!SameCode(cast.to, CodeAt(outputs[0], i), code)) return false;
  }
  return true;
}

}  // namespace

Proof CastProof() { return {.probes = Probes, .holds = PicksTheRightNeighbour, .exact = true}; }

}  // namespace linalgd
