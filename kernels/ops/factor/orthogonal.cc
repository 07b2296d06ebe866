// The factorisations by orthogonal transformations: qr, eigh, svd and lstsq. All are judged by
// backward error, in norm.
#include <cmath>

#include "kernels/ops/factor/lapack.h"
#include "kernels/ops/families.h"
#include "kernels/ops/solve/triangle.h"
#include "kernels/ops/stack.h"
#include "kernels/ops/wide_matrix.h"

namespace linalgd {
namespace {

// The sizes of a matrix [m,n], and the lesser of them.
struct Sizes {
  explicit Sizes(const TensorSpec& a) : m(a.shape[0]), n(a.shape[1]), p(std::min(m, n)) {}
  double elements() const { return static_cast<double>(m) * n; }

  int64_t m;
  int64_t n;
  int64_t p;
};

int64_t QColumns(const Attributes& attributes, const Sizes& sizes) {
  return Get<std::string>(attributes, "mode") == "complete" ? sizes.m : sizes.p;
}

OutputSpecs QrShape(const Attributes& attributes, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(RequireMatrix("a", inputs[0]));
  const Sizes sizes(inputs[0]);
  const TensorSpec q{inputs[0].dtype, {sizes.m, QColumns(attributes, sizes)}};
  const TensorSpec r{inputs[0].dtype, {q.shape[1], sizes.n}};
  if (Get<std::string>(attributes, "mode") == "r") return std::vector{r};
  LINALGD_RETURN_IF_ERROR(RequireMatrix("q", q));
  return std::vector{q, r};
}

Cost QrCost(const Attributes& attributes, InputSpecs inputs) {
  const Sizes sizes(inputs[0]);
  const int64_t columns = QColumns(attributes, sizes);
  const double copy = static_cast<double>(sizes.m) * std::max(sizes.n, columns);
  return LapackCost(2 * copy * sizes.p, inputs[0],
                    copy + sizes.p + QrWorkspace(sizes.m, sizes.n, columns));
}

OutputSpecs EighShape(const Attributes& attributes, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(RequireSquare("a", inputs[0]));
  std::vector<TensorSpec> outputs = {{inputs[0].dtype, {inputs[0].shape[0]}}};
  if (Get<bool>(attributes, "vectors")) outputs.push_back(inputs[0]);
  return outputs;
}

// Half of a reduction to tridiagonal or bidiagonal form is bound by memory, so it counts for more.
Cost EighCost(const Attributes& attributes, InputSpecs inputs) {
  const Sizes sizes(inputs[0]);
  const bool vectors = Get<bool>(attributes, "vectors");
  return LapackCost((vectors ? 5 : 3) * sizes.elements() * sizes.n, inputs[0],
                    sizes.elements() + EighWorkspace(sizes.n, vectors));
}

OutputSpecs SvdShape(const Attributes& attributes, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(RequireMatrix("a", inputs[0]));
  const auto [m, n, p] = Sizes(inputs[0]);
  const DType dtype = inputs[0].dtype;
  if (!Get<bool>(attributes, "vectors")) return OneOutput(dtype, {p});
  const bool full = Get<bool>(attributes, "full_matrices");
  std::vector<TensorSpec> outputs = {
      {dtype, {m, full ? m : p}}, {dtype, {p}}, {dtype, {full ? n : p, n}}};
  LINALGD_RETURN_IF_ERROR(RequireMatrix("u", outputs[0]));
  LINALGD_RETURN_IF_ERROR(RequireMatrix("vh", outputs[2]));
  return outputs;
}

Cost SvdCost(const Attributes& attributes, InputSpecs inputs) {
  const Sizes sizes(inputs[0]);
  const bool vectors = Get<bool>(attributes, "vectors");
  const double longer = std::max(sizes.m, sizes.n);
  const double both =
      longer * (Get<bool>(attributes, "full_matrices") ? longer : sizes.p) + sizes.p * sizes.p;
  const double made = vectors ? both : 0;
  return LapackCost((8 * sizes.elements() + 2 * made) * sizes.p, inputs[0],
                    sizes.elements() + made + SvdWorkspace(sizes.m, sizes.n, vectors));
}

OutputSpecs LstsqShape(const Attributes& attributes, InputSpecs inputs) {
  LINALGD_RETURN_IF_ERROR(RequireMatrix("a", inputs[0]));
  LINALGD_RETURN_IF_ERROR(CheckRightHandSides("a", inputs[0], inputs[1]));
  if (const double rcond = Find<double>(attributes, "rcond").value_or(0);
      !(rcond >= 0 && rcond < 1)) {
    return Fail(Reason::kBadAttribute, "rcond is ", rcond, "; expected at least 0 and less than 1");
  }
  const auto [m, n, p] = Sizes(inputs[0]);
  TensorSpec x = inputs[1];
  LINALGD_RETURN_IF_ERROR(RequireMatrix("b", {x.dtype, {m, RightHandSides(x)}}));
  LINALGD_RETURN_IF_ERROR(RequireMatrix("x", {x.dtype, {n, RightHandSides(x)}}));
  x.shape[0] = n;
  return std::vector<TensorSpec>{x, {DType::kInt64, {}}, {x.dtype, {p}}};
}

Cost LstsqCost(const Attributes& /*attributes*/, InputSpecs inputs) {
  const Sizes sizes(inputs[0]);
  const int64_t k = std::max<int64_t>(RightHandSides(inputs[1]), 1);
  return LapackCost(sizes.elements() * (8 * sizes.p + 4 * k) + 8.0 * inputs[1].elements(),
                    inputs[0],
                    sizes.elements() + static_cast<double>(std::max(sizes.m, sizes.n)) * k +
                        LstsqWorkspace(sizes.m, sizes.n, k));
}

// What the judges of one matrix share.
class Bounds {
 public:
  Bounds(const WideMatrix& a, DType dtype, Sampler& sampler)
      : limits(dtype),
        norm(a.Norm(sampler)),
        relative((64 + 4 * (a.rows() + a.columns())) * limits.epsilon),
        absolute(relative * norm + 4 * (a.rows() + 1) * (a.columns() + 1) * limits.least),
        sampler_(sampler) {}

  // Near overflow anything goes, and a bound as wide as the matrix shows nothing.
  Verdict Of(bool right) const {
    if (!(4 * norm < limits.safe_sum)) return Verdict::kSkipped;
    return right && relative > 0.25 ? Verdict::kSkipped : PassIf(right);
  }

  bool HasOrthonormalColumns(const WideMatrix& q) const {
    const WideVector probe = Probe(q.columns());
    return Norm(Difference(q.Transposed().Times(q.Times(probe, sampler_), sampler_), probe)) <=
           relative;
  }

  // Whether a v = u diag(scales), over as many columns as there are scales.
  bool Maps(const WideMatrix& a, const WideMatrix& v, const WideMatrix& u,
            WideVector scales) const {
    const WideVector probe = Probe(std::ssize(scales));
    for (size_t i = 0; i < probe.size(); ++i) scales[i] *= probe[i];
    return Norm(Difference(a.Times(v.Times(probe, sampler_), sampler_),
                           u.Times(scales, sampler_))) <= absolute;
  }

  // An orthogonal transformation keeps the sum of the squares.
  bool KeepsNorm(const WideVector& values) const {
    return std::abs(Norm(values) - norm) <= absolute;
  }
  bool AreSingularValues(const WideVector& s) const {
    return KeepsNorm(s) && std::ranges::is_sorted(s, std::greater()) &&
           (s.empty() || s.back() >= 0);
  }

  const Limits limits;
  const long double norm;
  const long double relative;
  const long double absolute;

 private:
  Sampler& sampler_;
};

Verdict JudgeQr(const FinishedStep& step, Sampler& sampler) {
  const WideMatrix a(step.inputs[0]);
  const WideMatrix r(step.outputs.back());
  const Bounds bounds(a, step.inputs[0].spec.dtype, sampler);
  for (int64_t i = 0; i < r.rows(); ++i) {
    for (int64_t j = 0; j < std::min(i, r.columns()); ++j) {
      if (r(i, j) != 0) return Verdict::kFail;
    }
  }
  const WideVector probe = Probe(a.columns());
  const WideVector by_a = a.Times(probe, sampler);
  const WideVector by_r = r.Times(probe, sampler);
  if (step.outputs.size() == 1) {
    const long double error =
        Norm(Difference(a.Transposed().Times(by_a, sampler), r.Transposed().Times(by_r, sampler)));
    return bounds.Of(error <= bounds.absolute * (2 * bounds.norm + bounds.absolute));
  }
  const WideMatrix q(step.outputs[0]);
  return bounds.Of(bounds.HasOrthonormalColumns(q) &&
                   Norm(Difference(by_a, q.Times(by_r, sampler))) <= bounds.absolute);
}

Verdict JudgeEigh(const FinishedStep& step, Sampler& sampler) {
  const WideMatrix a = WideMatrix(step.inputs[0]).Symmetric(Get<bool>(step.attributes, "lower"));
  const WideVector w = WideMatrix(step.outputs[0]).Column(0);
  const Bounds bounds(a, step.inputs[0].spec.dtype, sampler);
  long double trace_error = 0;
  for (int64_t i = 0; i < a.rows(); ++i) trace_error += a(i, i) - w[i];
  const bool values = std::ranges::is_sorted(w) && bounds.KeepsNorm(w) &&
                      std::abs(trace_error) <= std::sqrt(a.rows()) * bounds.absolute;
  if (step.outputs.size() == 1) return bounds.Of(values);
  const WideMatrix v(step.outputs[1]);
  return bounds.Of(values && bounds.HasOrthonormalColumns(v) && bounds.Maps(a, v, v, w));
}

Verdict JudgeSvd(const FinishedStep& step, Sampler& sampler) {
  const WideMatrix a(step.inputs[0]);
  const WideVector s = WideMatrix(step.outputs[step.outputs.size() / 2]).Column(0);
  const Bounds bounds(a, step.inputs[0].spec.dtype, sampler);
  if (step.outputs.size() == 1) return bounds.Of(bounds.AreSingularValues(s));
  const WideMatrix u(step.outputs[0]);
  const WideMatrix v = WideMatrix(step.outputs[2]).Transposed();
  return bounds.Of(bounds.AreSingularValues(s) && bounds.HasOrthonormalColumns(u) &&
                   bounds.HasOrthonormalColumns(v) && bounds.Maps(a, v, u, s) &&
                   bounds.Maps(a.Transposed(), u, v, s));
}

// The residual must be orthogonal to the columns, but for the singular values that were dropped.
// Of the least norm it checks only the bound that the least one kept gives.
Verdict JudgeLstsq(const FinishedStep& step, Sampler& sampler) {
  const WideMatrix a(step.inputs[0]);
  const WideMatrix x(step.outputs[0]);
  const int64_t rank = step.outputs[1].values<int64_t>()[0];
  const WideVector s = WideMatrix(step.outputs[2]).Column(0);
  const Bounds bounds(a, step.inputs[0].spec.dtype, sampler);
  if (!bounds.AreSingularValues(s) || rank < 0 || rank > std::ssize(s)) return bounds.Of(false);
  const long double cut = s.empty() ? 0 : s[0] * RcondOf(step.attributes, step.inputs[0].spec);
  const long double kept = rank > 0 ? s[rank - 1] : INFINITY;
  const long double dropped = rank < std::ssize(s) ? s[rank] : 0;
  const long double least = bounds.limits.least;
  if (kept < 0.99 * cut - least || dropped > 1.01 * cut + least) return bounds.Of(false);
  if (x.rows() == 0) return Verdict::kPass;
  const long double all_b = WideMatrix(step.inputs[1]).Norm(sampler);
  // LAPACK divides by the singular values with the matrix scaled to 1, and b unscaled.
  if (!(4 * all_b * std::max({1.0L, 1 / kept, bounds.norm / kept}) < bounds.limits.safe_sum))
    return Verdict::kSkipped;
  return sampler.Each(x.columns(), 2 * (a.rows() + 1) * a.columns(), [&](int64_t column) {
    const WideVector b = WideMatrix(step.inputs[1]).Column(column);
    const WideVector solution = x.Column(column);
    // All the columns are scaled together, so a small one may underflow beside a large one.
    const long double b_size = Norm(b) + least * (1 + all_b) / bounds.limits.epsilon;
    // A huge b is scaled down, and x may underflow before it is scaled back.
    const long double floor = least / bounds.limits.epsilon;
    const long double x_size = Norm(solution) + floor * (1 + all_b * floor / bounds.limits.epsilon);
    const long double error =
        Norm(a.Transposed().Times(Difference(a.Times(solution, sampler), b), sampler));
    return bounds.Of(
        error <= 2 * bounds.absolute * (bounds.norm * x_size + b_size) + 2 * dropped * b_size &&
        Norm(solution) <= 2 * b_size / std::max(kept - least, 0.0L) + a.columns() * least);
  });
}

// Tall and wide ones. Past order 25, divide and conquer begins.
std::vector<TestCase> Cases(const std::vector<Attributes>& variants, bool with_b, DType dtype,
                            bool thorough) {
  const bool square = variants[0].contains("lower");
  std::vector<std::pair<int64_t, int64_t>> sizes = {{6, 4}, {3, 7}};
  if (thorough) sizes.insert(sizes.end(), {{1, 1}, {30, 30}, {150, 40}, {40, 150}, {140, 135}});
  std::vector<TestCase> cases;
  const auto add = [&](const Attributes& attributes, const Tensor& a) {
    cases.push_back({attributes, {a}});
    if (with_b) cases.back().inputs.push_back(Noise(dtype, {a.spec.shape[0], 2}, 2));
  };
  for (const auto& [m, n] : sizes) {
    for (const Attributes& attributes : variants)
      add(attributes, Noise(dtype, {m, square ? m : n}, 1));
  }
  add(variants[0], Noise(dtype, {28, 28}, 1));
  add(variants[0], FromValues(dtype, {2, 2}, [](int64_t i) { return i == 3 ? INFINITY : 1; }));
  cases.back().fault_index = 1;
  return cases;
}

Op OrthogonalOp(OperationInfo info, decltype(Op::shape_rule) shape_rule, decltype(Op::cost) cost,
                Verdict (*judge)(const FinishedStep&, Sampler&),
                const std::vector<Attributes>& variants) {
  info.input_ranks.assign(info.inputs.size(), InputRank::kAny);
  info.input_ranks[0] = InputRank::kMatrix;
  return OverStacks({.info = info,
                     .dtypes = {DType::kFloat32, DType::kFloat64},
                     .may_omit = {"rcond"},
                     .shape_rule = shape_rule,
                     .cost = cost,
                     .reference = {std::bind_front(Cases, variants, info.inputs.size() > 1),
                                   [judge](const FinishedStep& step, Sampler& sampler) {
                                     const bool too_long =
                                         std::ranges::max(step.inputs[0].spec.shape) >
                                         kMaxJudgedSide;
                                     return too_long ? Verdict::kSkipped : judge(step, sampler);
                                   }}},
                    std::vector(info.inputs.size(), 2));
}

}  // namespace

double RcondOf(const Attributes& attributes, const TensorSpec& a) {
  const double rcond = Find<double>(attributes, "rcond")
                           .value_or(std::min(0.5, Epsilon(a.dtype) * std::ranges::max(a.shape)));
  // LAPACK takes 0 and 1 to mean epsilon.
  const double least_normal = std::ldexp(1, FormatOf(a.dtype).min_exponent);
  return std::clamp(rcond, least_normal, 1 - Epsilon(a.dtype));
}

std::vector<Op> OrthogonalOps() {
  return {
      OrthogonalOp({.name = "qr",
                    .summary = "Factors a matrix into an orthonormal q and an upper triangular r",
                    .inputs = {"a"},
                    .outputs = {"q", "r"},
                    .attributes = {{.name = "mode",
                                    .default_value = "reduced",
                                    .choices = {"reduced", "complete", "r"}}},
                    .omissions = {{"q", "mode", "r"}}},
                   QrShape, QrCost, JudgeQr, {{}, {{"mode", "complete"}}, {{"mode", "r"}}}),
      OrthogonalOp(
          {.name = "lstsq",
           .summary = "Finds the least-squares solution of least norm, the rank and the "
                      "singular values. Without rcond, it is epsilon times the longer side",
           .inputs = {"a", "b"},
           .outputs = {"x", "rank", "s"},
           .attributes = {{.name = "rcond", .default_value = 0.0, .required = true}}},
          LstsqShape, LstsqCost, JudgeLstsq, {{}, {{"rcond", 0.5}}}),
      OrthogonalOp({.name = "eigh",
                    .summary = "Finds a symmetric matrix's eigenvalues, ascending, and its "
                               "eigenvectors, as columns",
                    .inputs = {"a"},
                    .outputs = {"w", "v"},
                    .attributes = {{.name = "lower", .default_value = false, .required = true},
                                   {"vectors", true}},
                    .omissions = {{"v", "vectors", false}}},
                   EighShape, EighCost, JudgeEigh,
                   {{{"lower", true}}, {{"lower", false}}, {{"lower", true}, {"vectors", false}}}),
      OrthogonalOp({.name = "svd",
                    .summary = "Factors a matrix into u, its descending singular values s, and vh",
                    .inputs = {"a"},
                    .outputs = {"u", "s", "vh"},
                    .attributes = {{"vectors", true}, {"full_matrices", false}},
                    .omissions = {{"u", "vectors", false}, {"vh", "vectors", false}}},
                   SvdShape, SvdCost, JudgeSvd,
                   {{}, {{"full_matrices", true}}, {{"vectors", false}}}),
  };
}

}  // namespace linalgd
