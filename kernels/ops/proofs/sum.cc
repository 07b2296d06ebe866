#include "kernels/ops/sum.h"

#include <cmath>

#include "core/float_format.h"
#include "kernels/ops/proofs/numbers.h"

namespace linalgd {
namespace {

std::vector<Probe> Probes(DType dtype, bool thorough) {
  const auto probe = [&](const Shape& shape, int64_t axis) {
    return Probe{{{"axis", axis}}, {(IsFloat(dtype) ? Noise : EdgeValues)(dtype, shape, 1)}};
  };
  std::vector<Probe> probes = {probe({3, 70}, 1), probe({2, 9, 3}, 1)};
  if (thorough)
    probes.insert(probes.end(), {probe({50'001}, 0), probe({300, 270}, 0), probe({2, 0}, 1)});
  return probes;
}

// Pairwise sums in float32 or better lose a few roundings for each doubling of the length.
bool IsNearSum(const Attributes& attributes, std::span<const Tensor> inputs,
               std::span<const Tensor> outputs) {
  const DType dtype = inputs[0].spec.dtype;
  const auto [outer, length, inner] = SplitAtAxis(attributes, inputs[0].spec);
  for (int64_t result = 0; result < outer * inner; ++result) {
    long double sum = 0;
    long double magnitude = 0;
    uint64_t wrapped = 0;
    for (int64_t i = 0; i < length; ++i) {
      const long double term =
          ValueAt(inputs[0], (result / inner * length + i) * inner + result % inner);
      sum += term;
      magnitude += std::abs(term);
      if (!IsFloat(dtype)) wrapped += static_cast<uint64_t>(static_cast<__int128_t>(term));
    }
    if (!IsFloat(dtype)) {
      if (BitsAt(outputs[0], result) != wrapped) return false;
      continue;
    }
    const long double step = Epsilon(dtype == DType::kFloat64 ? dtype : DType::kFloat32);
    const long double bound = Epsilon(dtype) * std::abs(sum) + FormatOf(dtype).ValueOf(1) +
                              step * (8 + std::log2(length + 1)) * magnitude;
    if (!(std::abs(ValueAt(outputs[0], result) - sum) <= bound)) return false;
  }
  return true;
}

}  // namespace

Proof SumProof() { return {.probes = Probes, .holds = IsNearSum}; }

}  // namespace linalgd
