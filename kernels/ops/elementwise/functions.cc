// The elementary functions of floats, and the simple ones that take integers too.
#include <cmath>

#include "kernels/ops/families.h"

namespace linalgd {
namespace {

using Real = long double;

struct Function {
  const char* name;
  const char* summary;  // The manual and the SDKs' methods repeat it.
  Real (*value)(Real x, Real second);
  // How far a result may be from `value`, in units of the dtype's last place. With 0 it must be the
  // nearest, and `value` must be that of float64 already.
  int max_ulps;
  // Null if it takes no integers. Only the dtype's low bits count.
  __uint128_t (*of_integer)(__int128_t x) = nullptr;
  int operands = 1;
};

// One row defines an operation.
constexpr auto kFunctions = std::to_array<Function>({
    {"exp", "Raises e to the power of each element", [](Real x, Real) { return std::exp(x); }, 1},
    {"expm1", "Computes exp(x) - 1, accurately near zero",
     [](Real x, Real) { return std::expm1(x); }, 4},
    {"log", "Takes each element's natural logarithm. Zero gives -inf, and a negative number NaN",
     [](Real x, Real) { return std::log(x); }, 1},
    {"log1p", "Computes log(1 + x), accurately near zero",
     [](Real x, Real) { return std::log1p(x); }, 4},
    {"sqrt", "Takes each element's square root. A negative number gives NaN",
     [](Real x, Real) -> Real { return std::sqrt(static_cast<double>(x)); }, 0},
    {"tanh", "Takes each element's hyperbolic tangent", [](Real x, Real) { return std::tanh(x); },
     4},
    {"sin", "Takes each element's sine, in radians", [](Real x, Real) { return std::sin(x); }, 4},
    {"cos", "Takes each element's cosine, in radians", [](Real x, Real) { return std::cos(x); }, 4},
    {"power", "Raises a to the power of b. A negative a gives NaN unless b is whole",
     [](Real a, Real b) { return std::pow(a, b); }, 2, nullptr, 2},
    {"abs", "Takes each element's magnitude. The least signed integer stays as it is",
     [](Real x, Real) { return std::abs(x); }, 0,
     [](__int128_t x) -> __uint128_t { return x < 0 ? -x : x; }},
    {"negative", "Computes -x. Integers wrap", [](Real x, Real) { return -x; }, 0,
     [](__int128_t x) -> __uint128_t { return -x; }},
    {"square", "Computes x * x. Integers wrap",
     [](Real x, Real) -> Real { return static_cast<double>(x) * static_cast<double>(x); }, 0,
     [](__int128_t x) { return static_cast<__uint128_t>(x) * x; }},
});

OutputSpecs ShapeRule(const Attributes& /*attributes*/, InputSpecs inputs) {
  return BroadcastOutput(inputs[0].dtype, inputs);
}

bool IsNear(const FloatFormat& format, uint64_t code, long double exact, int max_ulps) {
  const uint64_t nearest = format.Nearest(static_cast<double>(exact));
  const double got = format.ValueOf(code);
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) && std::isnan(got);
  if (code == nearest || max_ulps == 0 || exact == 0 || std::isinf(exact)) return code == nearest;
  const int exponent = std::max(std::ilogb(exact), format.min_exponent);
  const long double slack = std::ldexp(1.0L * max_ulps, exponent - format.mantissa_bits);
  if (std::isinf(got)) return (got > 0 ? exact : -exact) + slack > format.ValueOf(format.largest);
  return std::abs(got - exact) <= slack;
}

Verdict Judge(const Function& row, const FinishedStep& step, Sampler& sampler) {
  const TensorSpec& spec = step.outputs[0].spec;
  const Reader a(step.inputs.front());
  const Reader b(step.inputs.back());
  const Reader result(step.outputs[0]);
  const uint64_t mask = ~uint64_t{0} >> (64 - 8 * ElementBytes(spec.dtype));
  return sampler.Each(spec.elements(), 64, [&](int64_t i) {
    if (!a.is_float()) return PassIf(result.Bits(i) == (row.of_integer(a.Integer(i)) & mask));
    const Index index(spec.shape, i);
    const Real exact = row.value(a.Real(index.PositionIn(step.inputs.front().spec.shape)),
                                 b.Real(index.PositionIn(step.inputs.back().spec.shape)));
    return PassIf(IsNear(FormatOf(spec.dtype), result.Bits(i), exact, row.max_ulps));
  });
}

std::vector<TestCase> Cases(const Function& row, DType dtype, bool thorough) {
  const Shape shape = {thorough ? 5000 : 100};
  std::vector<TestCase> cases(row.max_ulps > 0 ? 2 : 1);
  for (int i = 1; i <= row.operands; ++i) {
    cases[0].inputs.push_back(EdgeValues(dtype, shape, i));
    if (row.max_ulps > 0) cases[1].inputs.push_back(Noise(dtype, shape, i, 8));
  }
  return cases;
}

}  // namespace

std::vector<Op> FunctionOps() {
  std::vector<Op> ops;
  for (const Function& row : kFunctions) {
    Op& op = ops.emplace_back(
        Op{.info = {row.name, row.summary, {"x"}, {"result"}},
           .dtypes =
               row.of_integer != nullptr ? ArithmeticDTypes() : DTypesOfKinds({DTypeKind::kFloat}),
           .shape_rule = ShapeRule,
           .loops = RepeatInputs,
           .reference = {std::bind_front(Cases, row), std::bind_front(Judge, row),
                         /*exact=*/row.max_ulps == 0}});
    if (row.operands == 1) continue;
    op.info.inputs = {"a", "b"};
    op.info.input_ranks.assign(2, InputRank::kBroadcast);
  }
  return ops;
}

}  // namespace linalgd
