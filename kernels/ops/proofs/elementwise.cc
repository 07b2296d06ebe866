#include "kernels/ops/elementwise.h"

#include <array>
#include <cmath>

#include "core/float_format.h"
#include "kernels/ops/proofs/cast_definition.h"
#include "kernels/ops/proofs/numbers.h"

namespace linalgd {
namespace {

std::vector<Probe> Probes(DType dtype, bool thorough) {
  const auto probe = [&](const Shape& a, const Shape& b, bool pair) {
    const Tensor edges = EdgeValues(dtype, b, 2);
    // Any of the six may get it, so an integer is never 0.
    const Tensor divisors = FromBits(dtype, b, [&](int64_t i) {
      return BitsAt(edges, i) != 0 || IsFloat(dtype) ? BitsAt(edges, i) : 7;
    });
    return Probe{{{"pair", pair}}, {EdgeValues(dtype, a, 1), divisors}};
  };
  std::vector<Probe> probes = {probe({900}, {910}, true)};
  if (!thorough) return probes;
  probes.insert(probes.end(),
                {probe({20'000}, {20'000}, false), probe({5, 1, 33}, {7, 1}, false),
                 probe({3, 70}, {}, false), probe({}, {70}, false), probe({4, 50}, {4, 9}, true)});
  return probes;
}

double Combine(Operator op, double a, double b) {
  if (op == Operator::kAdd) return a + b;
  if (op == Operator::kSubtract) return a - b;
  if (op == Operator::kMultiply) return a * b;
  if (op == Operator::kDivide) return a / b;
  if (std::isnan(a) || std::isnan(b)) return a + b;
  const bool a_is_lower = a < b || (a == b && std::signbit(a));
  return a_is_lower == (op == Operator::kMinimum) ? a : b;
}

uint64_t CombineIntegers(Operator op, __int128_t a, __int128_t b) {
  if (op == Operator::kAdd) return a + b;
  if (op == Operator::kSubtract) return a - b;
  if (op == Operator::kMultiply) return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
  if (op == Operator::kDivide) return a / b;
  return (a < b) == (op == Operator::kMinimum) ? a : b;
}

// A double has over twice the bits of the narrower floats, so rounding through it does no harm.
uint64_t ResultOf(Operator op, bool reciprocal, DType dtype, long double a, long double b) {
  if (!IsFloat(dtype)) {
    return CombineIntegers(op, static_cast<__int128_t>(a), static_cast<__int128_t>(b)) &
           ~uint64_t{0} >> (64 - 8 * ElementBytes(dtype));
  }
  if (reciprocal) {
    const FloatFormat& format = FormatOf(dtype);
    b = format.ValueOf(b == 0 ? format.largest : NearestCode(1 / static_cast<double>(b), dtype));
    op = Operator::kMultiply;
  }
  return NearestCode(Combine(op, static_cast<double>(a), static_cast<double>(b)), dtype);
}

template <Operator kOp>
bool CombinesEachPair(const Attributes& attributes, std::span<const Tensor> inputs,
                      std::span<const Tensor> outputs) {
  const Tensor& a = inputs[0];
  const Tensor& b = inputs[1];
  const TensorSpec& result = outputs[0].spec;
  for (int64_t i = 0; i < result.elements(); ++i) {
    const Shape index = IndexOf(result.shape, i);
    const int64_t in_a = PositionOf(a.spec.shape, index);
    const int64_t in_b = PositionOf(b.spec.shape, index);
    const auto lacks = [&](const Tensor& x) {
      return Get<bool>(attributes, "pair") && index.back() >= x.spec.shape.back();
    };
    const uint64_t got = BitsAt(outputs[0], i);
    if (lacks(a) || lacks(b)) {
      if (got != (lacks(a) ? BitsAt(b, in_b) : BitsAt(a, in_a))) return false;
    } else if (!SameCode(result.dtype, got,
                         ResultOf(kOp, UsesReciprocal(attributes), result.dtype, ValueAt(a, in_a),
                                  ValueAt(b, in_b)))) {
      return false;
    }
  }
  return true;
}

std::vector<Probe> FunctionProbes(DType dtype, bool thorough) {
  return {{{}, {EdgeValues(dtype, {thorough ? 5000 : 100}, 1)}}};
}

bool IsRoundedRoot(const Attributes& /*attributes*/, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs) {
  const DType dtype = inputs[0].spec.dtype;
  for (int64_t i = 0; i < inputs[0].spec.elements(); ++i) {
    const double root = std::sqrt(static_cast<double>(ValueAt(inputs[0], i)));
    if (!SameCode(dtype, BitsAt(outputs[0], i), NearestCode(root, dtype))) return false;
  }
  return true;
}

bool IsNearLogarithm(const Attributes& /*attributes*/, std::span<const Tensor> inputs,
                     std::span<const Tensor> outputs) {
  for (int64_t i = 0; i < inputs[0].spec.elements(); ++i) {
    const long double exact = std::log(ValueAt(inputs[0], i));
    const long double got = ValueAt(outputs[0], i);
    const bool near = std::isfinite(exact)
                          ? std::abs(got - exact) <= Epsilon(inputs[0].spec.dtype) * std::abs(exact)
                          : got == exact || (std::isnan(got) && std::isnan(exact));
    if (!near) return false;
  }
  return true;
}

}  // namespace

Proof ElementwiseProof(Operator op) {
  using enum Operator;
  constexpr std::array kJudges = {CombinesEachPair<kAdd>,      CombinesEachPair<kSubtract>,
                                  CombinesEachPair<kMultiply>, CombinesEachPair<kDivide>,
                                  CombinesEachPair<kMinimum>,  CombinesEachPair<kMaximum>};
  return {.probes = Probes, .holds = kJudges.at(static_cast<size_t>(op)), .exact = true};
}

Proof LogProof() { return {.probes = FunctionProbes, .holds = IsNearLogarithm}; }
Proof SqrtProof() { return {.probes = FunctionProbes, .holds = IsRoundedRoot, .exact = true}; }

}  // namespace linalgd
