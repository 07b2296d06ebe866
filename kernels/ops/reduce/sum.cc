// sum, mean and logsumexp along an axis. Floats keep their dtype. Integers sum to 64 bits, and wrap
// there, and their mean is float64.
#include <cmath>

#include "kernels/ops/families.h"

namespace linalgd {
namespace {

template <DType kOfSigned, DType kOfUnsigned>
OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  LINALGD_ASSIGN_OR_RETURN(Shape shape, ReducedShape(attributes, inputs[0]));
  const DTypeKind kind = KindOf(inputs[0].dtype);
  if (kind == DTypeKind::kFloat) return OneOutput(inputs[0].dtype, std::move(shape));
  return OneOutput(kind == DTypeKind::kSigned ? kOfSigned : kOfUnsigned, std::move(shape));
}

// A sum by halves, in float32 or better, loses a few roundings in its leaves and one for each
// doubling of the length.
template <typename Term>
Verdict JudgeFloatSum(DType dtype, double got, int64_t length, int64_t divisor, const Term& term_at,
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
  if (divisor == 0) return PassIf(std::isnan(got));
  sum /= divisor;
  magnitude /= divisor;
  const FloatFormat& format = FormatOf(dtype);
  const long double step = wide ? Wider<double>::kEpsilon : Wider<float>::kEpsilon;
  const long double slack = Epsilon(dtype) * std::abs(sum) + format.ValueOf(1) +
                            step * (32 + std::log2(length + 1)) * magnitude;
  if (std::isinf(got))
    return PassIf((got > 0 ? sum : -sum) + slack > format.ValueOf(format.largest));
  return PassIf(std::abs(got - sum) <= slack);
}

template <typename Term>
Verdict JudgeLogSumExp(DType dtype, double got, int64_t length, const Term& term_at,
                       const Sampler& sampler) {
  double largest = -HUGE_VAL;
  for (int64_t i = 0; i < length && !sampler.cancelled(); ++i) {
    if (std::isnan(term_at(i))) return PassIf(std::isnan(got));
    largest = std::max(largest, term_at(i));
  }
  if (std::isinf(largest)) return PassIf(got == largest);
  long double sum = 0;
  for (int64_t i = 0; i < length && !sampler.cancelled(); ++i)
    sum += std::exp(static_cast<long double>(term_at(i)) - largest);
  const long double exact = largest + std::log(sum);
  const long double slack = Epsilon(dtype) * std::abs(exact) + FormatOf(dtype).ValueOf(1) +
                            Wider<double>::kEpsilon * (64 + static_cast<double>(length) / 1024);
  if (std::isinf(got))
    return PassIf(got > 0 && exact + slack > FormatOf(dtype).ValueOf(FormatOf(dtype).largest));
  return PassIf(std::abs(got - exact) <= slack);
}

Verdict Judge(std::string_view op, const FinishedStep& step, Sampler& sampler) {
  const TensorSpec& spec = step.inputs[0].spec;
  const AxisSplit split = SplitAtAxis(step.attributes, spec);
  const Reader x(step.inputs[0]);
  const Reader sums(step.outputs[0]);
  return sampler.Each(step.outputs[0].spec.elements(), split.length, [&](int64_t result) {
    const int64_t first = result / split.inner * split.length * split.inner + result % split.inner;
    if (sums.is_float()) {
      const DType dtype = step.outputs[0].spec.dtype;
      const auto term_at = [&](int64_t i) {
        return static_cast<double>(x.Value(first + i * split.inner));
      };
      if (op == "logsumexp")
        return JudgeLogSumExp(dtype, sums.Real(result), split.length, term_at, sampler);
      return JudgeFloatSum(dtype, sums.Real(result), split.length, op == "mean" ? split.length : 1,
                           term_at, sampler);
    }
    uint64_t wrapped = 0;
    for (int64_t i = 0; i < split.length && !sampler.cancelled(); ++i)
      wrapped += static_cast<uint64_t>(x.Integer(first + i * split.inner));
    return PassIf(sums.Bits(result) == wrapped);
  });
}

std::vector<TestCase> Cases(std::string_view op, DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  const auto add = [&](const Shape& shape, int64_t axis) {
    cases.push_back({{{"axis", axis}},
                     {IsFloat(dtype) ? Noise(dtype, shape, 1) : EdgeValues(dtype, shape, 1)}});
  };
  add({3, 70}, 1);
  add({2, 19, 3}, 1);
  add({1100}, 0);
  add({2, 0}, 1);
  if (!thorough && op != "sum") return cases;  // Their loops are sum's.
  add({4501}, 0);  // Long enough for an accelerator's cores to share it.
  add({2, 515}, 0);
  if (!thorough) return cases;
  for (int64_t length = 1; length <= 70; ++length) add({2, length}, length % 2);
  add({50'001}, 0);
  add({300, 270}, 0);
  return cases;
}

Op SumOp(const char* name, const char* summary, std::vector<DType> dtypes,
         decltype(Op::shape_rule) shape_rule) {
  return {.info = {name, summary, {"x"}, {"result"}, {{"axis", int64_t{-1}}, {"keepdims", false}}},
          .dtypes = std::move(dtypes),
          .shape_rule = shape_rule,
          .reference = {std::bind_front(Cases, name), std::bind_front(Judge, name)}};
}

}  // namespace

std::vector<Op> SumOps() {
  using enum DType;
  return {SumOp("sum", "Adds up the elements along an axis", ArithmeticDTypes(),
                ShapeRule<kInt64, kUint64>),
          SumOp("mean", "Averages the elements along an axis. Integers give float64",
                ArithmeticDTypes(), ShapeRule<kFloat64, kFloat64>),
          SumOp("logsumexp", "Computes log(sum(exp(x))) along an axis, without overflow",
                DTypesOfKinds({DTypeKind::kFloat}), ShapeRule<kFloat64, kFloat64>)};
}

}  // namespace linalgd
