// cholesky_update and cholesky_append: the factor of a changed matrix, from that of the old one.
#include <cmath>

#include "kernels/ops/factor/cholesky.h"
#include "kernels/ops/families.h"
#include "kernels/ops/stack.h"
#include "kernels/ops/wide_matrix.h"

namespace linalgd {
namespace {

// The second input has `kAdded` more values than the factor has rows, and so has the result.
template <int kAdded>
OutputSpecs ShapeRule(const Attributes& /*attributes*/, InputSpecs inputs) {
  const char* const name = kAdded == 0 ? "v" : "column";
  LINALGD_RETURN_IF_ERROR(RequireSameDType(name, inputs[1], "factor", inputs[0]));
  LINALGD_ASSIGN_OR_RETURN(int64_t n, OrderOf("factor", inputs[0]));
  n += kAdded;
  if (inputs[1].shape != Shape{n}) {
    return Fail(Reason::kBadShape, name, " has shape ", ToString(inputs[1].shape),
                "; the factor has order ", n - kAdded, ", so expected [", n, "]");
  }
  return OneOutput(inputs[0].dtype, inputs[0].rank() == 1 ? Shape{n * (n + 1) / 2} : Shape{n, n});
}

// A factor, seen as a lower triangle.
class Factor {
 public:
  Factor(const Attributes& attributes, const Tensor& tensor)
      : entries_(tensor), layout_(LowerLayout(attributes, tensor.spec)) {}

  int64_t n() const { return layout_.n(); }
  long double operator()(int64_t i, int64_t j) const { return entries_.Real(layout_.Offset(i, j)); }
  uint64_t Bits(int64_t i, int64_t j) const { return entries_.Bits(layout_.Offset(i, j)); }
  bool ClearsMirrorOf(int64_t i, int64_t j) const {
    return i == j || layout_.packed() || (*this)(j, i) == 0;
  }

  // Of rows i and j, over the columns up to j.
  long double Dot(int64_t i, int64_t j) const {
    long double sum = 0;
    for (int64_t k = 0; k <= j; ++k) sum += (*this)(i, k) * (*this)(j, k);
    return sum;
  }
  long double Length(int64_t i) const { return std::sqrt(Dot(i, i)); }

 private:
  const Reader entries_;
  const TriangleLayout layout_;
};

// Rotations keep each entry of L L' within a few roundings of the lengths of its two rows.
Verdict JudgeUpdate(const FinishedStep& step, Sampler& sampler) {
  const Factor before(step.attributes, step.inputs[0]);
  const Factor after(step.attributes, step.outputs[0]);
  const WideMatrix v(step.inputs[1]);
  const Limits limits(step.inputs[0].spec.dtype);
  const long double sign = Get<bool>(step.attributes, "downdate") ? -1 : 1;
  const int64_t n = before.n();
  return sampler.Each(n, n * n / 4, [&](int64_t i) {
    const long double row = before.Length(i) + std::abs(v(i, 0));
    return sampler.Each(i + 1, 3 * (i + 1), [&](int64_t j) {
      if (!(after(j, j) > 0) || !after.ClearsMirrorOf(i, j)) return Verdict::kFail;
      const long double other = before.Length(j) + std::abs(v(j, 0));
      if (!(row + other < limits.safe_sum)) return Verdict::kSkipped;
      const long double error = after.Dot(i, j) - before.Dot(i, j) - sign * v(i, 0) * v(j, 0);
      return PassIf(std::abs(error) <=
                    8 * (j + 4) * (limits.epsilon * row * other + limits.least * (row + other)));
    });
  });
}

// The old rows are copied, and the new one is as cholesky's would be.
Verdict JudgeAppend(const FinishedStep& step, Sampler& sampler) {
  const Factor before(step.attributes, step.inputs[0]);
  const Factor after(step.attributes, step.outputs[0]);
  const WideMatrix column(step.inputs[1]);
  const Limits limits(step.inputs[0].spec.dtype);
  const int64_t n = before.n();
  const long double length = after.Length(n);
  if (!(after(n, n) > 0) || !std::isfinite(length)) return Verdict::kFail;
  return sampler.Each(n + 1, 4 * n, [&](int64_t i) {
    for (int64_t j = 0; j <= i; ++j) {
      if (!after.ClearsMirrorOf(i, j) || (i < n && after.Bits(i, j) != before.Bits(i, j)))
        return Verdict::kFail;
    }
    const long double row = after.Length(i);
    if (!std::isfinite(row)) return Verdict::kSkipped;
    return PassIf(std::abs(after.Dot(n, i) - column(i, 0)) <=
                  (n + 16) * (limits.epsilon * row * length + limits.least * (1 + row)));
  });
}

// The bits of `variant` are lower and packed. The unused triangle is NaN.
TestCase Case(DType dtype, int variant, int64_t n, int64_t added, double last) {
  const Attributes attributes = {{"lower", (variant & 1) != 0}};
  const TensorSpec spec{dtype, (variant & 2) != 0 ? Shape{n * (n + 1) / 2} : Shape{n, n}};
  const TriangleLayout layout = LowerLayout(attributes, spec);
  Random random(n);
  const auto small = [&] { return random.Real() / static_cast<double>(n); };
  std::vector<double> entries(spec.elements(), NAN);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) entries[layout.Offset(i, j)] = small() + (i == j ? 3 : 0);
  }
  return {attributes,
          {FromValues(dtype, spec.shape, [&](int64_t i) { return entries[i]; }),
           FromValues(dtype, {n + added},
                      [&](int64_t i) { return i == n + added - 1 ? last : small(); })}};
}

std::vector<TestCase> Cases(int64_t added, DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  for (const int64_t n : {10, thorough ? 150 : 21}) {
    for (int variant = 0; variant < 4; ++variant) {
      cases.push_back(Case(dtype, variant, n, added, 0.75));
      if (added > 0) continue;
      cases.push_back(cases.back());
      cases.back().attributes["downdate"] = true;
    }
  }
  cases.push_back(Case(dtype, 0, 3, added, -9));
  if (added == 0) cases.back().attributes["downdate"] = true;
  cases.back().fault_index = 2 + added;
  return cases;
}

}  // namespace

std::vector<Op> CholeskyChangeOps() {
  const AttributeInfo lower{.name = "lower", .default_value = false, .required = true};
  return {OverStacks({.info = {"cholesky_update",
                               "Turns the factor of a into that of a + v v', or with downdate of "
                               "a - v v'",
                               {"factor", "v"},
                               {"result"},
                               {lower, {"downdate", false}}},
                      .dtypes = {DType::kFloat32, DType::kFloat64},
                      .may_pack = true,
                      .shape_rule = ShapeRule<0>,
                      .reference = {std::bind_front(Cases, 0), JudgeUpdate}},
                     {2, 1}),
          OverStacks({.info = {"cholesky_append",
                               "Turns the factor of a into that of a with one more row and column, "
                               "whose last value is on the diagonal",
                               {"factor", "column"},
                               {"result"},
                               {lower}},
                      .dtypes = {DType::kFloat32, DType::kFloat64},
                      .may_pack = true,
                      .shape_rule = ShapeRule<1>,
                      .appends =
                          [](const Attributes& attributes, InputSpecs inputs) {
                            return inputs[0].rank() == 1 && !Get<bool>(attributes, "lower");
                          },
                      .reference = {std::bind_front(Cases, 1), JudgeAppend}},
                     {2, 1})};
}

}  // namespace linalgd
