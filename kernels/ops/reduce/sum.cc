// sum along an axis. Floats keep their dtype; integers sum to 64 bits, and wrap there.
#include <cmath>

#include "kernels/ops/families.h"

namespace linalgd {
namespace {

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  TensorSpec sums = inputs[0];
  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, sums));
  sums.shape.erase(sums.shape.begin() + axis);
  if (KindOf(sums.dtype) == DTypeKind::kSigned) sums.dtype = DType::kInt64;
  if (KindOf(sums.dtype) == DTypeKind::kUnsigned) sums.dtype = DType::kUint64;
  return std::vector{sums};
}

// A sum by halves, in float32 or better, loses a few roundings in its leaves and one for each
// doubling of the length.
template <typename Term>
Verdict JudgeFloatSum(DType dtype, double got, int64_t length, const Term& term_at,
                      const Sampler& sampler) {
  long double sum = 0;
  long double lost = 0;  // Kahan's compensation, since a long plain sum would be the worse one.
  long double magnitude = 0;
  double non_finite = 0;  // The sum of the infinite terms and the NaNs.
  for (int64_t i = 0; i < length && !sampler.cancelled(); ++i) {
    const double term = term_at(i);
    if (!std::isfinite(term)) {
      non_finite += term;
      continue;
    }
    const long double before = std::exchange(sum, sum + (term - lost));
    lost = (sum - before) - (term - lost);
    magnitude += std::abs(term);
  }
  const bool wide = dtype == DType::kFloat64;
  const bool may_overflow = magnitude >= (wide ? Wider<double>::kSafeSum : Wider<float>::kSafeSum);
  if (non_finite != 0)
    return PassIf(std::isnan(got) ? std::isnan(non_finite) || may_overflow : got == non_finite);
  if (may_overflow) return Verdict::kSkipped;
  const FloatFormat& format = FormatOf(dtype);
  const long double step = wide ? Wider<double>::kEpsilon : Wider<float>::kEpsilon;
  const long double slack = Epsilon(dtype) * std::abs(sum) + format.ValueOf(1) +
                            step * (32 + std::log2(length + 1)) * magnitude;
  if (std::isinf(got))
    return PassIf((got > 0 ? sum : -sum) + slack > format.ValueOf(format.largest));
  return PassIf(std::abs(got - sum) <= slack);
}

Verdict Judge(const FinishedStep& step, Sampler& sampler) {
  const TensorSpec& spec = step.inputs[0].spec;
  const AxisSplit split = SplitAtAxis(step.attributes, spec);
  const Reader x(step.inputs[0]);
  const Reader sums(step.outputs[0]);
  return sampler.Each(step.outputs[0].spec.elements(), split.length, [&](int64_t result) {
    const int64_t first = result / split.inner * split.length * split.inner + result % split.inner;
    if (x.is_float()) {
      const auto term_at = [&](int64_t i) { return x.Real(first + i * split.inner); };
      return JudgeFloatSum(spec.dtype, sums.Real(result), split.length, term_at, sampler);
    }
    uint64_t wrapped = 0;
    for (int64_t i = 0; i < split.length && !sampler.cancelled(); ++i)
      wrapped += static_cast<uint64_t>(x.Integer(first + i * split.inner));
    return PassIf(sums.Bits(result) == wrapped);
  });
}

std::vector<TestCase> Cases(DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  const auto add = [&](const Shape& shape, int64_t axis) {
    cases.push_back({{{"axis", axis}},
                     {IsFloat(dtype) ? Noise(dtype, shape, 1) : EdgeValues(dtype, shape, 1)}});
  };
  add({3, 70}, 1);
  add({2, 19, 3}, 1);
  add({1100}, 0);
  add({4501}, 0);  // Long enough for an accelerator's cores to share it.
  add({2, 515}, 0);
  add({2, 0}, 1);
  if (!thorough) return cases;
  for (int64_t length = 1; length <= 70; ++length) add({2, length}, length % 2);
  add({50'001}, 0);
  add({300, 270}, 0);
  return cases;
}

}  // namespace

std::vector<Op> SumOps() {
  return {{.info = {"sum",
                    "Adds up the elements along an axis",
                    {"x"},
                    {"result"},
                    {{"axis", int64_t{-1}}}},
           .dtypes = ArithmeticDTypes(),
           .shape_rule = ShapeRule,
           .reference = {Cases, Judge}}};
}

}  // namespace linalgd
