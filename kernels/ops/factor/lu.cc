// LU with partial pivoting, and what comes of it: solve, inv and slogdet.
#include <cmath>
#include <numeric>

#include "kernels/ops/factor/lapack.h"
#include "kernels/ops/families.h"
#include "kernels/ops/solve/triangle.h"
#include "kernels/ops/stack.h"
#include "kernels/ops/wide_matrix.h"

namespace linalgd {
namespace {

constexpr int64_t kMaxEliminated = 512;

OutputSpecs FactorShape(const Attributes& /*attributes*/, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(RequireMatrix("a", inputs[0]));
  return std::vector<TensorSpec>{inputs[0], {DType::kInt32, {std::ranges::min(inputs[0].shape)}}};
}

// Without b, that of the inverse.
OutputSpecs SolveShape(const Attributes& /*attributes*/, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(RequireSquare("a", inputs[0]));
  LINALGD_RETURN_IF_ERROR(CheckRightHandSides("a", inputs[0], inputs.back()));
  return std::vector{inputs.back()};
}

OutputSpecs SlogdetShape(const Attributes& /*attributes*/, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(RequireSquare("a", inputs[0]));
  return std::vector<TensorSpec>(2, {inputs[0].dtype, {}});
}

// LAPACK works on a transposed copy. Unless the factor is the result, it is a second one.
template <int kCopies>
Cost FactorCost(const Attributes& /*attributes*/, InputSpecs inputs) {
  const auto elements = static_cast<double>(inputs[0].elements());
  const auto order = static_cast<double>(std::ranges::min(inputs[0].shape));
  return LapackCost(elements * order / 2 - order * order * order / 6, inputs[0],
                    kCopies * elements);
}

Cost SolveCost(const Attributes& attributes, InputSpecs inputs) {
  Cost cost = FactorCost<2>(attributes, inputs);
  cost.multiply_adds += static_cast<double>(inputs[0].elements()) * RightHandSides(inputs.back());
  return cost;
}

// Each entry of L U must be that of P A, within a few roundings of the terms that make it.
Verdict JudgeFactor(const FinishedStep& step, Sampler& sampler) {
  const WideMatrix a(step.inputs[0]);
  const WideMatrix lu(step.outputs[0]);
  const Limits limits(step.inputs[0].spec.dtype);
  const std::span<const int32_t> pivots = step.outputs[1].values<int32_t>();
  const int64_t order = std::ssize(pivots);
  if (a.rows() > kMaxJudgedSide) return Verdict::kSkipped;
  std::vector<int64_t> source(a.rows());
  std::iota(source.begin(), source.end(), 0);
  for (int64_t i = 0; i < order; ++i) {
    if (pivots[i] < i || pivots[i] >= a.rows()) return Verdict::kFail;
    std::swap(source[i], source[pivots[i]]);
  }
  std::optional<bool> may_overflow;
  return sampler.Each(a.rows() * a.columns(), order, [&](int64_t at) {
    const int64_t i = at / a.columns();
    const int64_t j = at % a.columns();
    long double residual = a(source[i], j);
    long double magnitude = 0;
    for (int64_t k = 0; k <= std::min(i, j); ++k) {
      const long double term = (k == i ? 1 : lu(i, k)) * lu(k, j);
      residual -= term;
      magnitude += std::abs(term);
    }
    if (!std::isfinite(magnitude)) {
      // Each step of the elimination can at most double an entry.
      if (!may_overflow) may_overflow = std::scalbln(a.Norm(sampler), order) >= limits.safe_sum;
      return *may_overflow ? Verdict::kSkipped : Verdict::kFail;
    }
    const long double pivot = i > j ? std::abs(lu(j, j)) : 0;
    const long double slack =
        (std::min(i, j) + 8) * limits.epsilon * magnitude + (order + pivot) * limits.least;
    return PassIf(std::abs(residual) <= slack && (i <= j || std::abs(lu(i, j)) <= 1.0001));
  });
}

// Partial pivoting is stable only while entries do not grow much, and a pivot so small that it may
// round to zero, or x overflow, allows any answer.
bool ExcusesSolve(const WideMatrix& a, long double b_norm, bool finite, const Limits& limits,
                  Sampler& sampler) {
  const long double norm = a.Norm(sampler);
  const int64_t n = a.rows();
  if (!(n * (norm + b_norm) < limits.safe_sum)) return true;
  // The plain elimination takes cubic time, which a large matrix is worth only for a finite answer.
  if (n > kMaxEliminated && !finite) return true;
  const Elimination plain(a, /*invert=*/!finite, sampler);
  if (plain.sign == 0 || plain.largest > 4 * norm) return true;
  return !finite && !(plain.inverse_size * n * (limits.epsilon * norm + limits.least) < 0.1 &&
                      plain.inverse_size * b_norm * n * (norm + 1) < limits.safe_sum);
}

// By each column's backward error. Without b, the right-hand sides are the identity's columns.
Verdict JudgeSolve(const FinishedStep& step, Sampler& sampler) {
  const WideMatrix a(step.inputs[0]);
  const WideMatrix x(step.outputs[0]);
  const Limits limits(step.inputs[0].spec.dtype);
  const int64_t n = a.rows();
  const long double norm = a.Norm(sampler);
  bool excused = false;
  return sampler.Each(x.columns(), n * n, [&](int64_t column) {
    if (excused) return Verdict::kSkipped;
    WideVector b = WideMatrix(step.inputs.back()).Column(column);
    for (int64_t i = 0; i < n && step.inputs.size() == 1; ++i) b[i] = i == column ? 1 : 0;
    const WideVector solution = x.Column(column);
    const long double size = Norm(solution);
    const long double slack = (8 * n + 32) * limits.epsilon * (norm * size + Norm(b)) +
                              4 * n * n * limits.least * (1 + norm + size);
    const bool finite = std::isfinite(size);
    if (finite && Norm(Difference(a.Times(solution, sampler), b)) <= slack) return Verdict::kPass;
    excused = ExcusesSolve(a, Norm(b), finite, limits, sampler);
    return excused ? Verdict::kSkipped : Verdict::kFail;
  });
}

// A change E of the matrix changes the logarithm by about the trace of inverse(A) E.
Verdict JudgeSlogdet(const FinishedStep& step, Sampler& sampler) {
  const WideMatrix a(step.inputs[0]);
  const Limits limits(step.inputs[0].spec.dtype);
  const double sign = Reader(step.outputs[0]).Real(0);
  const double logarithm = Reader(step.outputs[1]).Real(0);
  const int64_t n = a.rows();
  if (std::abs(sign) == 1 ? !std::isfinite(logarithm) : sign != 0 || logarithm != -INFINITY)
    return Verdict::kFail;
  if (n > kMaxEliminated || !sampler.Affords(n * n * n / 8)) return Verdict::kSkipped;
  const Elimination plain(a, /*invert=*/true, sampler);
  if (plain.sign == 0) return sign == 0 ? Verdict::kPass : Verdict::kSkipped;
  const long double change =
      plain.inverse_size * (n + 8) * (4 * limits.epsilon * plain.largest + limits.least);
  if (!(change < 0.25 && plain.largest < limits.safe_sum)) return Verdict::kSkipped;
  const long double slack = 2 * change + 2 * limits.epsilon * std::abs(plain.log_determinant) +
                            1024 * n * Wider<double>::kEpsilon;
  return PassIf(sign == plain.sign && std::abs(logarithm - plain.log_determinant) <= slack);
}

// Well conditioned, and far from the order of rows that pivoting chooses.
Tensor Scrambled(DType dtype, int64_t m, int64_t n) {
  Random random(m + n);
  return FromValues(dtype, {m, n}, [&](int64_t at) {
    return random.Real() + ((at / n * 11 + 3) % n == at % n ? 3 * std::sqrt(n) : 0);
  });
}

std::vector<TestCase> Cases(std::string_view op, DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  const auto add = [&](const Tensor& a, int64_t k, std::optional<int64_t> fault_index = {}) {
    cases.push_back({{}, {a}, fault_index});
    if (op == "solve") cases.back().inputs.push_back(Noise(dtype, {a.spec.shape[0], k}, 1));
  };
  add(Scrambled(dtype, 7, 7), 1);
  add(Scrambled(dtype, 3, 3), 21);
  add(Scrambled(dtype, 34, 34), 3);
  for (int64_t n = 1; thorough && n <= 32; ++n) {
    if (n % 11 != 0) add(Scrambled(dtype, n, n), 1 + n % 6);
  }
  if (thorough && op != "slogdet") add(Scrambled(dtype, 150, 150), 70);
  add(FromValues(dtype, {2, 2}, [](int64_t i) { return i == 2 ? NAN : 1; }), 1, 1);
  if (op == "lu_factor") {
    for (const int64_t size : {5, 40}) {
      add(Scrambled(dtype, size, 3), 0);
      add(Scrambled(dtype, 3, size), 0);
    }
  }
  const bool fails = op == "solve" || op == "inv";
  add(FromValues(dtype, {2, 2}, [](int64_t) { return 1; }), 1,
      fails ? std::optional(1) : std::nullopt);
  return cases;
}

Op LuOp(OperationInfo info, decltype(Op::shape_rule) shape_rule, decltype(Op::cost) cost,
        Verdict (*judge)(const FinishedStep&, Sampler&)) {
  info.input_ranks.assign(info.inputs.size(), InputRank::kAny);
  info.input_ranks[0] = InputRank::kMatrix;
  return OverStacks({.info = info,
                     .dtypes = {DType::kFloat32, DType::kFloat64},
                     .shape_rule = shape_rule,
                     .cost = cost,
                     .reference = {std::bind_front(Cases, info.name), judge}},
                    std::vector(info.inputs.size(), 2));
}

}  // namespace

std::vector<Op> LuOps() {
  const AttributeInfo check_singular{"check_singular", true};
  return {LuOp({"lu_factor",
                "Factors a matrix with partial pivoting. Row i was exchanged with row pivots[i]",
                {"a"},
                {"lu", "pivots"}},
               FactorShape, FactorCost<1>, JudgeFactor),
          LuOp({"solve", "Solves a x = b for a square a", {"a", "b"}, {"x"}, {check_singular}},
               SolveShape, SolveCost, JudgeSolve),
          LuOp({"inv", "Inverts a square matrix", {"a"}, {"inverse"}, {check_singular}}, SolveShape,
               SolveCost, JudgeSolve),
          LuOp({"slogdet",
                "Gives the sign of the determinant, and the logarithm of its magnitude",
                {"a"},
                {"sign", "logabsdet"}},
               SlogdetShape, FactorCost<2>, JudgeSlogdet)};
}

}  // namespace linalgd
