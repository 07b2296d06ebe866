// The functions of one float.
#include <cmath>

#include "kernels/ops/families.h"

namespace linalgd {
namespace {

struct Unary {
  const char* name;
  const char* summary;  // The manual and the SDKs' methods repeat it.
  long double (*value)(long double x);
  // How far a result may be from `value`, in units of the dtype's last place. With 0 it must be the
  // nearest, and `value` must be that of float64 already.
  int max_ulps;
};

// One row defines an operation.
constexpr auto kUnaries = std::to_array<Unary>({
    {"exp", "Raises e to the power of each element", [](long double x) { return std::exp(x); }, 1},
    {"log", "Takes each element's natural logarithm. Zero gives -inf, and a negative number NaN",
     [](long double x) { return std::log(x); }, 1},
    {"sqrt", "Takes each element's square root. A negative number gives NaN",
     [](long double x) -> long double { return std::sqrt(static_cast<double>(x)); }, 0},
    {"tanh", "Takes each element's hyperbolic tangent", [](long double x) { return std::tanh(x); },
     3},
});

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

Verdict Judge(const Unary& row, const FinishedStep& step, Sampler& sampler) {
  const FloatFormat& format = FormatOf(step.inputs[0].spec.dtype);
  const Reader x(step.inputs[0]);
  const Reader result(step.outputs[0]);
  return sampler.Each(step.inputs[0].spec.elements(), 16, [&](int64_t i) {
    return PassIf(IsNear(format, result.Bits(i), row.value(x.Real(i)), row.max_ulps));
  });
}

std::vector<TestCase> Cases(DType dtype, bool thorough) {
  return {{{}, {EdgeValues(dtype, {thorough ? 5000 : 300}, 1)}}};
}

}  // namespace

std::vector<Op> UnaryOps() {
  std::vector<Op> ops;
  ops.reserve(kUnaries.size());
  for (const Unary& row : kUnaries) {
    ops.push_back({.info = {row.name, row.summary, {"x"}, {"result"}},
                   .dtypes = DTypesOfKinds({DTypeKind::kFloat}),
                   .shape_rule =
                       [](const Attributes&, InputSpecs inputs) {
                         return OneOutput(inputs[0].dtype, inputs[0].shape);
                       },
                   .reference = {Cases, std::bind_front(Judge, row), /*exact=*/row.max_ulps == 0}});
  }
  return ops;
}

}  // namespace linalgd
