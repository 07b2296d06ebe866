// cdist: the score of every pair of rows, as nearest defines it.
#include <cmath>

#include "kernels/ops/families.h"
#include "kernels/ops/search/nearest.h"
#include "kernels/ops/stack.h"
#include "kernels/ops/wide_matrix.h"

namespace linalgd {
namespace {

OutputSpecs ShapeRule(const Attributes& /*attributes*/, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  const TensorSpec& b = inputs[1];
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", b, "a", a));
  if (a.rank() != 2 || b.rank() != 2 || a.shape[1] != b.shape[1]) {
    return Fail(Reason::kBadShape, "a has shape ", ToString(a.shape), " and b ", ToString(b.shape),
                "; expected [m,d] and [p,d]");
  }
  return OneOutput(a.dtype, {a.shape[0], b.shape[0]});
}

Verdict Judge(const FinishedStep& step, Sampler& sampler) {
  const WideMatrix a(step.inputs[0]);
  const WideMatrix b(step.inputs[1]);
  const Reader scores(step.outputs[0]);
  const Limits limits(step.inputs[0].spec.dtype);
  const Metric metric = MetricOf(step.attributes);
  const int64_t d = a.columns();
  return sampler.Each(a.rows() * b.rows(), d, [&](int64_t at) {
    long double sum = 0;
    long double magnitude = 0;
    std::array<long double, 2> squares{};
    for (int64_t j = 0; j < d; ++j) {
      const long double x = a(at / b.rows(), j);
      const long double y = b(at % b.rows(), j);
      const long double term = metric == Metric::kL2 ? (x - y) * (x - y) : x * y;
      sum += term;
      magnitude += std::abs(term);
      squares = {squares[0] + x * x, squares[1] + y * y};
    }
    const double got = scores.Real(at);
    if (metric == Metric::kCosine) {
      if (squares[0] == 0 || squares[1] == 0) return PassIf(got == 0);
      sum /= std::sqrt(squares[0]) * std::sqrt(squares[1]);
      magnitude = 1;
    }
    if (std::isnan(sum)) return PassIf(std::isnan(got));
    if (!(magnitude < limits.safe_sum)) return Verdict::kSkipped;
    const long double roundings = limits.epsilon + (2 * d + 8) * Wider<double>::kEpsilon;
    return PassIf(std::abs(got - sum) <= roundings * magnitude + (d + 1) * limits.least);
  });
}

std::vector<TestCase> Cases(DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  const auto add = [&](int64_t m, int64_t p, int64_t d) {
    for (const std::string& metric : MetricAttribute().choices)
      cases.push_back({{{"metric", metric}}, {Noise(dtype, {m, d}, 1), Noise(dtype, {p, d}, 2)}});
  };
  add(3, 5, 2);
  add(2, 67, 66);
  if (thorough) add(131, 70, 150);
  return cases;
}

}  // namespace

std::vector<Op> CdistOps() {
  return {
      OverStacks({.info = {.name = "cdist",
                           .summary = "Scores each row of a against each row of b, as nearest does",
                           .inputs = {"a", "b"},
                           .outputs = {"scores"},
                           .attributes = {MetricAttribute()},
                           .input_ranks = {InputRank::kMatrix, InputRank::kMatrix}},
                  .dtypes = {DType::kFloat32, DType::kFloat64},
                  .shape_rule = ShapeRule,
                  .cost =
                      [](const Attributes&, InputSpecs inputs) {
                        return Cost{static_cast<double>(inputs[0].elements()) * inputs[1].shape[0]};
                      },
                  .reference = {Cases, Judge}},
                 {2, 2})};
}

}  // namespace linalgd
