// solve_triangular, op(A) x = b, and cho_solve and lu_solve, each of which is two of those.
#include <cmath>
#include <numeric>

#include "absl/numeric/int128.h"
#include "kernels/ops/families.h"
#include "kernels/ops/solve/triangle.h"
#include "kernels/ops/stack.h"

namespace linalgd {
namespace {

OutputSpecs CheckSystem(const char* name, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  const TensorSpec& b = inputs[1];
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", b, name, a));
  if (b.rank() != 1 && b.rank() != 2) {
    return Fail(Reason::kBadShape, "b has shape ", ToString(b.shape), "; expected [n] or [n,k]");
  }
  const int64_t n = b.shape[0];
  const absl::int128 packed = absl::int128(n) * (n + 1) / 2;
  if (a.rank() == 1 ? a.shape[0] != packed : a.shape != Shape{n, n}) {
    const auto length = static_cast<int64_t>(packed);
    return Fail(Reason::kBadShape, name, " has shape ", ToString(a.shape), "; b has ", n,
                " rows, so expected [", length == packed ? absl::StrCat(length) : "n(n+1)/2",
                "] (packed) or [", n, ",", n, "] (full)");
  }
  return std::vector{b};
}

OutputSpecs LuSolveShape(const Attributes& /*attributes*/, InputSpecs inputs) {
  const TensorSpec& lu = inputs[0];
  const TensorSpec& pivots = inputs[1];
  if (lu.rank() != 2 || lu.shape[0] != lu.shape[1])
    return Fail(Reason::kBadShape, "lu has shape ", ToString(lu.shape), "; expected [n,n]");
  if (pivots.dtype != DType::kInt32)
    return Fail(Reason::kBadDtype, "pivots is ", Name(pivots.dtype), "; expected int32");
  if (pivots.shape != Shape{lu.shape[0]}) {
    return Fail(Reason::kBadShape, "pivots has shape ", ToString(pivots.shape), "; expected [",
                lu.shape[0], "], one for each row of lu");
  }
  LINALGD_RETURN_IF_ERROR(CheckRightHandSides("lu", lu, inputs[2]));
  return std::vector{inputs[2]};
}

int64_t Order(const Attributes& /*attributes*/, InputSpecs inputs) {
  const TensorSpec& b = inputs.back();
  return b.shape[std::max(b.rank() - 2, 0)];
}

// Any order of summation stays within n roundings. The reference BLAS's own test allows 16.
int64_t Roundings(int64_t n) { return std::max<int64_t>(16, n); }

// Judges one unknown of one right-hand side, given those solved before it: its row's residual must
// be a few roundings of the terms that made it. That holds however ill-conditioned the matrix is.
template <typename T>
Verdict JudgeUnknown(const TriangleLayout& layout, const T* a, const T* b, const T* x,
                     int64_t stride, int64_t position) {
  using Wide = Wider<T>::Type;
  // After an infinity or a NaN anything goes, so the first of those must account for itself.
  for (int64_t i = 0; i < position; ++i) {
    if (!std::isfinite(x[layout.Unknown(i) * stride])) position = i;
  }
  const int64_t row = layout.Unknown(position);
  Wide rest = b[row * stride];
  Wide magnitude = 0;
  for (int64_t i = 0; i < position; ++i) {
    const int64_t column = layout.Unknown(i);
    const Wide term = Wide{a[layout.Offset(row, column)]} * x[column * stride];
    rest -= term;
    magnitude += std::abs(term);
  }
  const Wide pivot = layout.unit_diagonal() ? 1 : a[layout.Offset(row, row)];
  const Wide got = x[row * stride];
  if (!(magnitude + std::abs(rest) < Wider<T>::kSafeSum) || !std::isfinite(pivot))
    return Verdict::kSkipped;
  if (pivot == 0) return PassIf(!std::isfinite(got));

  const Wide diagonal = std::isfinite(got) ? pivot * got : rest;
  const Wide slack = Roundings(layout.n()) * Wider<T>::kEpsilon * (magnitude + std::abs(diagonal)) +
                     (layout.n() + std::abs(pivot)) * Wider<T>::kLeast;
  if (std::isfinite(got)) return PassIf(std::abs(diagonal - rest) <= slack);
  return PassIf(std::abs(rest) + slack >= std::abs(pivot) * Wider<T>::kSafeSum);
}

Verdict JudgeSolve(const FinishedStep& step, Sampler& sampler) {
  const TensorSpec& b = step.inputs[1].spec;
  const int64_t columns = RightHandSides(b);
  const TriangleLayout layout(step.attributes, step.inputs[0].spec, b.shape[0]);
  return WithRealType(b.dtype, [&]<typename T>(T) {
    const T* const a = step.inputs[0].values<T>().data();
    const T* const given = step.inputs[1].values<T>().data();
    const T* const x = step.outputs[0].values<T>().data();
    return sampler.Each(b.elements(), layout.n(), [&](int64_t i) {
      return JudgeUnknown(layout, a, given + i % columns, x + i % columns, columns, i / columns);
    });
  });
}

// Calls `visit(row, column, entry)` on the triangle in the order of memory, where a column's
// entries never come before those of its own row.
template <typename T, typename Visit>
void ForEachEntry(const TriangleLayout& layout, const T* a, const Sampler& sampler,
                  const Visit& visit) {
  const bool by_rows = layout.lines_are_rows();
  for (int64_t i = 0; i < layout.n() && !sampler.cancelled(); ++i) {
    const int64_t line = layout.Unknown(i);
    for (int64_t j = by_rows ? 0 : i; j < (by_rows ? i + 1 : layout.n()); ++j) {
      const int64_t along = layout.Unknown(j);
      const T entry = i == j && layout.unit_diagonal() ? 1 : a[layout.LineOffset(line) + along];
      by_rows ? visit(line, along, entry) : visit(along, line, entry);
    }
  }
}

// Whether solving with each layout in turn could overflow, or meets a number that is not finite. It
// solves with magnitudes, in which no term cancels another.
template <typename T, typename Wide = Wider<T>::Type>
bool MayOverflow(std::span<const TriangleLayout> phases, const T* a, std::vector<Wide> bounds,
                 const Sampler& sampler) {
  bool safe = true;
  for (const TriangleLayout& layout : phases) {
    const Wide growth = 1 + Roundings(layout.n()) * Wider<T>::kEpsilon;
    ForEachEntry(layout, a, sampler, [&](int64_t row, int64_t column, Wide entry) {
      Wide& bound = bounds[row];
      if (row != column) return static_cast<void>(bound += std::abs(entry) * bounds[column]);
      safe &= bound < Wider<T>::kSafeSum && std::isfinite(entry);
      bound = growth * (bound + layout.n() * Wider<T>::kLeast) / std::abs(entry) + Wider<T>::kLeast;
      safe &= bound < Wider<T>::kSafeSum;
    });
  }
  return !safe;
}

// Multiplies one column of x by both triangles, which must give b within the bounds of both solves.
// The rows of b and x are taken in the orders given.
template <typename T>
Verdict JudgeTwoSolves(const FinishedStep& step, const std::array<Attributes, 2>& solves,
                       const Shape& b_rows, const Shape& x_rows, int64_t column,
                       const Sampler& sampler) {
  using Wide = Wider<T>::Type;
  const int64_t n = std::ssize(b_rows);
  const int64_t stride = RightHandSides(step.outputs[0].spec);
  const T* const a = step.inputs[0].values<T>().data();
  const T* const b = step.inputs.back().values<T>().data() + column;
  const T* const x = step.outputs[0].values<T>().data() + column;
  const std::array<TriangleLayout, 2> phases = {
      {{solves[0], step.inputs[0].spec, n}, {solves[1], step.inputs[0].spec, n}}};

  struct Bounded {
    Wide value = 0;
    Wide slack = 0;
  };
  const Wide roundings = 2 * Roundings(n) * Wider<T>::kEpsilon;
  std::vector<Bounded> product(n);
  for (int64_t i = 0; i < n; ++i)
    product[i] = {x[x_rows[i] * stride], roundings * std::abs(x[x_rows[i] * stride])};
  for (const TriangleLayout& layout : {phases[1], phases[0]}) {
    const auto factors = std::exchange(product, std::vector<Bounded>(n));
    ForEachEntry(layout, a, sampler, [&](int64_t row, int64_t j, Wide entry) {
      product[row].value += entry * factors[j].value;
      product[row].slack += std::abs(entry) * factors[j].slack;
      if (row == j) product[row].slack += 2 * (n + std::abs(entry)) * Wider<T>::kLeast;
    });
  }

  bool finite = true;
  bool near = true;
  std::vector<Wide> sizes(n);
  for (int64_t i = 0; i < n; ++i) {
    finite &= std::isfinite(product[i].value);
    near &= std::abs(product[i].value - b[b_rows[i] * stride]) <= product[i].slack;
    sizes[i] = std::abs(b[b_rows[i] * stride]);
  }
  if (finite) return PassIf(near);
  return MayOverflow(phases, a, std::move(sizes), sampler) ? Verdict::kSkipped : Verdict::kFail;
}

// With pivots it is lu_solve, whose exchanges of rows come before its solves, or with trans after.
Verdict JudgeFactored(const FinishedStep& step, Sampler& sampler) {
  const TensorSpec& b = step.outputs[0].spec;
  const int64_t n = b.shape[0];
  const bool pivoted = step.inputs.size() == 3;
  const bool trans = pivoted && Get<bool>(step.attributes, "trans");
  std::array rows = {Shape(n), Shape(n)};
  for (Shape& order : rows) std::iota(order.begin(), order.end(), 0);
  for (int64_t i = 0; pivoted && i < n; ++i) {
    const int32_t pivot = step.inputs[1].values<int32_t>()[i];
    if (pivot < 0 || pivot >= n) return Verdict::kFail;
    std::swap(rows[trans ? 1 : 0][i], rows[trans ? 1 : 0][pivot]);
  }
  const auto solves = pivoted ? LuSolvePhases(trans, true) : ChoSolvePhases(step.attributes);
  return WithRealType(b.dtype, [&]<typename T>(T) {
    return sampler.Each(RightHandSides(b), n * n, [&](int64_t column) {
      return JudgeTwoSolves<T>(step, solves, rows[0], rows[1], column, sampler);
    });
  });
}

// The bits of `variant` are lower, trans, unit_diagonal and full storage. The first four variants
// are the four ways in which a matrix's lines can run.
Attributes VariantAttributes(int variant) {
  return {{"lower", (variant & 1) != 0},
          {"trans", (variant & 2) != 0},
          {"unit_diagonal", (variant & 4) != 0}};
}

// Well conditioned, with NaN wherever the solve must not read.
Tensor RandomTriangle(DType dtype, int variant, int64_t n) {
  const Tensor a = Noise(dtype, (variant & 8) != 0 ? Shape{n, n} : Shape{n * (n + 1) / 2}, variant,
                         1 / static_cast<double>(n));
  const TriangleLayout layout(VariantAttributes(variant), a.spec, n);
  WithRealType(dtype, [&]<typename T>(T) {
    T* const entries = reinterpret_cast<T*>(a.bytes.data());
    for (int64_t i = 0; i < n; ++i) {
      const int64_t row = layout.Unknown(i);
      T& pivot = entries[layout.Offset(row, row)];
      pivot = layout.unit_diagonal() ? NAN : (3 + pivot * n) / 2;
      for (int64_t j = i + 1; j < n && !layout.packed(); ++j)
        entries[layout.Offset(row, layout.Unknown(j))] = NAN;
    }
  });
  return a;
}

Tensor Vector(DType dtype, const std::vector<double>& values) {
  return FromValues(dtype, {std::ssize(values)}, [&](int64_t i) { return values[i]; });
}

std::vector<TestCase> SolveCases(DType dtype, bool thorough) {
  const Attributes upper = {{"lower", false}};
  std::vector<TestCase> cases = {{upper, {Vector(dtype, {0x1p-140}), Vector(dtype, {0x1p-139})}},
                                 {upper, {Vector(dtype, {0x1p20}), Vector(dtype, {0x1p-120})}},
                                 {upper, {Vector(dtype, {1, 1, 0}), Vector(dtype, {1, 1})}, 1}};
  const auto add = [&](int variant, const Tensor& a, int64_t n, const Shape& column_counts) {
    for (const int64_t k : column_counts)
      cases.push_back({VariantAttributes(variant), {a, Noise(dtype, {n, k}, k)}});
  };
  const auto add_random = [&](int variant, int64_t n, const Shape& column_counts) {
    add(variant, RandomTriangle(dtype, variant, n), n, column_counts);
  };
  for (int variant = 0; variant < 16; ++variant) {
    add_random(variant, 7, {1 + variant % 2 * 20});
    add_random(variant, 37, {1, 2});
    if (thorough) add_random(variant, 300, {9});
  }
  for (int variant = 0; variant < 4; ++variant) {
    // Every shape of tile at every vector width, more than one pass, and more than one panel.
    add_random(variant, 53, {3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 16, 24, 48, 65});
    add_random(variant, 549, {1, 5, 32});
    for (int64_t n = 1; thorough && n <= 70; ++n) add_random(variant, n, {1, 1 + n % 35});
  }
  // Two of an accelerator's panels, in each direction, and with subnormal updates between them.
  for (const int variant : {0, 2}) add_random(variant, 260, {1});
  cases.push_back(
      {VariantAttributes(1), {RandomTriangle(dtype, 1, 260), Noise(dtype, {260, 2}, 1, 0x1p-127)}});
  // Past the longest panel of any back end. With a unit diagonal, one matrix serves every variant.
  constexpr int64_t kLong = 2100;
  const Tensor a = Noise(dtype, {kLong * (kLong + 1) / 2}, 1, 1.0 / kLong);
  for (int variant = 4; variant < 8; ++variant) add(variant, a, kLong, {1});
  return cases;
}

std::vector<TestCase> ChoSolveCases(DType dtype, bool thorough) {
  std::vector<TestCase> cases = {
      {{{"lower", false}}, {Vector(dtype, {1, 1, 0}), Noise(dtype, {2}, 1)}, 1}};
  for (const int variant : {0, 1, 8, 9}) {
    const int64_t n = thorough ? 300 : 37;
    cases.push_back(
        {{{"lower", (variant & 1) != 0}},
         {RandomTriangle(dtype, variant, 9), Noise(dtype, {9, 1 + variant % 2 * 4}, 1)}});
    const Tensor factor = RandomTriangle(dtype, variant, n);
    for (const int64_t k : {1, 3, 16})
      cases.push_back({{{"lower", (variant & 1) != 0}}, {factor, Noise(dtype, {n, k}, k)}});
  }
  return cases;
}

std::vector<TestCase> LuSolveCases(DType dtype, bool thorough) {
  const auto pivots = [](int64_t n, int64_t bound) {
    return FromBits(DType::kInt32, {n}, [&](int64_t i) { return (i * 7 + 1) % bound; });
  };
  const Tensor ones = FromValues(dtype, {2, 2}, [](int64_t i) { return i < 3 ? 1 : 0; });
  std::vector<TestCase> cases = {{{}, {ones, pivots(2, 2), Noise(dtype, {2}, 1)}, 1},
                                 {{}, {ones, pivots(2, 9), Noise(dtype, {2}, 1)}, 1}};
  for (const int64_t n : {6, thorough ? 300 : 37}) {
    Random random(n);
    const Tensor lu = FromValues(dtype, {n, n}, [&](int64_t at) {
      return random.Real() / static_cast<double>(n) + (at % (n + 1) == 0 ? 2 : 0);
    });
    for (const int64_t k : {1, 5}) {
      for (const bool trans : {false, true})
        cases.push_back({{{"trans", trans}}, {lu, pivots(n, n), Noise(dtype, {n, k}, k)}});
    }
  }
  return cases;
}

Op SolveOp(const OperationInfo& info, decltype(Op::shape_rule) shape_rule, Reference reference,
           std::vector<int> core_ranks) {
  return OverStacks({.info = info,
                     .dtypes = {DType::kFloat32, DType::kFloat64},
                     .shape_rule = shape_rule,
                     .batch_extent = Order,
                     .shared_input = 0,
                     .terms = Order,
                     .reference = std::move(reference)},
                    std::move(core_ranks));
}

}  // namespace

std::vector<Op> SolveOps() {
  const AttributeInfo lower{.name = "lower", .default_value = false, .required = true};
  const AttributeInfo check_singular{"check_singular", true};
  return {
      SolveOp({"solve_triangular",
               "Solves a x = b for a packed or full triangular a, or for its transpose with trans",
               {"a", "b"},
               {"x"},
               {lower, {"trans", false}, {"unit_diagonal", false}, check_singular}},
              [](const Attributes&, InputSpecs inputs) { return CheckSystem("a", inputs); },
              {SolveCases, JudgeSolve}, {2, 2}),
      SolveOp({"cho_solve",
               "Solves a x = b, given a's packed or full Cholesky factor",
               {"factor", "b"},
               {"x"},
               {lower, check_singular}},
              [](const Attributes&, InputSpecs inputs) { return CheckSystem("factor", inputs); },
              {ChoSolveCases, JudgeFactored}, {2, 2}),
      SolveOp({.name = "lu_solve",
               .summary =
                   "Solves a x = b, or with trans the transposed system, given lu_factor's results",
               .inputs = {"lu", "pivots", "b"},
               .outputs = {"x"},
               .attributes = {{"trans", false}, check_singular},
               .input_ranks = {InputRank::kMatrix, InputRank::kAny, InputRank::kAny}},
              LuSolveShape, {LuSolveCases, JudgeFactored}, {2, 1, 2}),
  };
}

}  // namespace linalgd
