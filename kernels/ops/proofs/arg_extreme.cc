#include <array>
#include <cmath>
#include <cstring>
#include <random>

#include "kernels/ops/arg_extreme.h"
#include "kernels/ops/proofs/numbers.h"

namespace linalgd {
namespace {

// Few distinct values, so that ties abound: both zeros, subnormals, and now and then a NaN.
Tensor Awkward(DType dtype, Shape shape, int64_t length) {
  std::mt19937_64 random(length);
  Tensor x = ValueOrThrow(AllocateTensor({dtype, std::move(shape)}));
  const int width = ElementBytes(dtype);
  const uint64_t sign = uint64_t{1} << (8 * width - 1);
  const std::array<uint64_t, 5> rare = {1, sign + 1, sign - 1, ~uint64_t{0}, sign >> 1};
  for (int64_t i = 0, count = x.spec.elements(); i < count; ++i) {
    const uint64_t draw = random();
    uint64_t bits = (draw >> 40) % 2 == 0 ? 0 : sign;
    if (draw % length == 0) bits = rare[(draw >> 32) % rare.size()];
    if (draw % length == 1) bits = random();
    std::memcpy(x.bytes.data() + i * width, &bits, width);
  }
  return x;
}

std::vector<Probe> Probes(DType dtype, bool thorough) {
  struct Case {
    Shape shape;
    int64_t axis;
    const char* index_dtype;
  };
  std::vector<Case> cases = {
      {{70, 13}, 1, "int64"}, {{9, 1100}, 1, "uint16"}, {{2, 70, 9}, 1, "int32"}};
  if (thorough)
    cases.insert(cases.end(),
                 {{{1023, 64}, 1, "uint32"}, {{3, 70'001}, 1, "int64"}, {{300, 260}, 0, "int64"}});
  std::vector<Probe> probes;
  probes.reserve(cases.size());
  for (const auto& [shape, axis, index_dtype] : cases) {
    probes.push_back({{{"axis", axis}, {"index_dtype", index_dtype}, {"values", true}},
                      {Awkward(dtype, shape, shape[axis])}});
  }
  return probes;
}

template <bool kGreatest>
bool IsFirstExtreme(const Attributes& attributes, std::span<const Tensor> inputs,
                    std::span<const Tensor> outputs) {
  const Tensor& x = inputs[0];
  const AxisSplit split = SplitAtAxis(attributes, x.spec);
  const int width = ElementBytes(x.spec.dtype);
  for (int64_t result = 0; result < split.outer * split.inner; ++result) {
    const auto offset = [&](int64_t i) {
      return (result / split.inner * split.length + i) * split.inner + result % split.inner;
    };
    int64_t best = 0;
    long double best_value = ValueAt(x, offset(0));
    for (int64_t i = 1; i < split.length && !std::isnan(best_value); ++i) {
      const long double value = ValueAt(x, offset(i));
      if (kGreatest ? value <= best_value : value >= best_value) continue;
      best = i;
      best_value = value;
    }
    if (ValueAt(outputs[0], result) != best ||
        outputs[1].bytes.chars().substr(result * width, width) !=
            x.bytes.chars().substr(offset(best) * width, width)) {
      return false;
    }
  }
  return true;
}

}  // namespace

Proof ArgExtremeProof(bool greatest) {
  return {.probes = Probes,
          .holds = greatest ? IsFirstExtreme<true> : IsFirstExtreme<false>,
          .exact = true};
}

}  // namespace linalgd
