#include "kernels/ops/factor/cholesky.h"

#include <cmath>

#include "kernels/ops/families.h"
#include "kernels/ops/stack.h"

namespace linalgd {
namespace {

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  LINALGD_ASSIGN_OR_RETURN(const int64_t n, OrderOf("a", a));
  const bool packed = Find<bool>(attributes, "packed").value_or(a.rank() == 1);
  return OneOutput(a.dtype, packed ? Shape{n * (n + 1) / 2} : Shape{n, n});
}

// Each entry of L L' must be that of A, within a few roundings of the terms that make it.
template <typename T>
Verdict JudgeFactor(const FinishedStep& step, Sampler& sampler) {
  using Wide = Wider<T>::Type;
  const int64_t n = *OrderOf("a", step.inputs[0].spec);
  const TriangleLayout given = LowerLayout(step.attributes, step.inputs[0].spec);
  const TriangleLayout found = LowerLayout(step.attributes, step.outputs[0].spec);
  const T* const a = step.inputs[0].values<T>().data();
  const T* const factor = step.outputs[0].values<T>().data();
  // Unchecked, this is how a matrix that is not positive definite comes back.
  if (!Get<bool>(step.attributes, "check_singular") && std::isnan(factor[0]))
    return Verdict::kSkipped;
  const auto judge_entry = [&](int64_t i, int64_t j) {
    const Wide pivot = factor[found.Offset(j, j)];
    const bool cleared = i == j || found.packed() || factor[found.Offset(j, i)] == 0;
    if (!(pivot > 0) || !cleared) return Verdict::kFail;
    if (std::isinf(a[given.Offset(j, j)])) return Verdict::kSkipped;
    Wide residual = a[given.Offset(i, j)];
    Wide magnitude = 0;
    for (int64_t c = 0; c <= j; ++c) {
      const Wide term = Wide{factor[found.Offset(i, c)]} * factor[found.Offset(j, c)];
      residual -= term;
      magnitude += std::abs(term);
    }
    const Wide slack =
        (j + 8) * Wider<T>::kEpsilon * magnitude + (j + 2 + pivot) * Wider<T>::kLeast;
    return PassIf(std::isfinite(magnitude) && std::abs(residual) <= slack);
  };
  return sampler.Each(n, n * n / 16, [&](int64_t i) {
    return sampler.Each(i + 1, i + 1, [&](int64_t j) { return judge_entry(i, j); });
  });
}

Verdict Judge(const FinishedStep& step, Sampler& sampler) {
  return WithRealType(step.inputs[0].spec.dtype,
                      [&]<typename T>(T) { return JudgeFactor<T>(step, sampler); });
}

// The bits of `variant` are lower and full storage. The unused triangle is NaN.
TestCase Case(DType dtype, int variant, int64_t n, std::optional<double> bad_pivot = {}) {
  const Attributes attributes = {{"lower", (variant & 1) != 0}};
  const TensorSpec a{dtype, (variant & 2) != 0 ? Shape{n, n} : Shape{n * (n + 1) / 2}};
  const TriangleLayout layout = LowerLayout(attributes, a);
  std::vector<double> entries(a.elements(), NAN);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j)
      entries[layout.Offset(i, j)] = 1 / static_cast<double>(1 + i - j);
  }
  if (bad_pivot) entries[layout.Offset(n - 2, n - 2)] = *bad_pivot;
  return {attributes,
          {FromValues(dtype, a.shape, [&](int64_t i) { return entries[i]; })},
          bad_pivot ? std::optional(n - 2) : std::nullopt};
}

std::vector<TestCase> Cases(DType dtype, bool thorough) {
  constexpr int64_t kThreePanels = 317;
  std::vector<TestCase> cases;
  for (int variant = 0; variant < 4; ++variant) {
    cases.push_back(Case(dtype, variant, 9));
    cases.push_back(Case(dtype, variant, thorough ? 270 : 9, variant < 2 ? -1 : NAN));
    cases.push_back(Case(dtype, variant, kThreePanels));
    if (thorough) cases.push_back(Case(dtype, variant, 517));
  }
  for (int64_t n = 1; thorough && n <= 34; ++n) cases.push_back(Case(dtype, 2 + n % 2, n));
  cases.push_back(Case(dtype, 0, 150));  // Two of an accelerator's panels.
  return cases;
}

}  // namespace

std::vector<Op> CholeskyOps() {
  return {OverStacks(
      {.info = {"cholesky",
                "Factors a positive definite matrix. Without packed, the factor is packed if a is",
                {"a"},
                {"factor"},
                {{.name = "lower", .default_value = false, .required = true},
                 {.name = "packed", .default_value = false, .required = true},
                 {"check_singular", true}}},
       .dtypes = {DType::kFloat32, DType::kFloat64},
       .may_omit = {"packed"},
       .may_pack = true,
       .shape_rule = ShapeRule,
       .cost = [](const Attributes&,
                  InputSpecs inputs) { return Cost{std::pow(*OrderOf("a", inputs[0]), 3) / 6}; },
       .reference = {Cases, Judge}},
      {2})};
}

TriangleLayout LowerLayout(const Attributes& attributes, const TensorSpec& a) {
  const bool lower = Get<bool>(attributes, "lower");
  return {TriangleAttributes(lower, !lower), a, *OrderOf("a", a)};
}

absl::Status NotPositiveDefiniteAt(int64_t column) {
  return FailAt(column, Reason::kNotPositiveDefinite,
                "a is not positive definite: the pivot of column ", column,
                " (from 0) is zero, negative or NaN; expected a positive one");
}

}  // namespace linalgd
