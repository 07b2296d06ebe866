#include "kernels/cpu/stacks/lanes.h"

#include <bit>

#include "kernels/ops/factor/cholesky.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/stacks/lanes.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/stacks/packing-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// A row or a column of a matrix in slots.
template <typename T>
struct Line {
  Vector<T>& operator[](int64_t i) const { return first[i * step]; }

  Vector<T>* first;
  int64_t step;
};

// Takes from each of `count` targets its own line's product with `shared`, or adds it. The lines
// are `gap` slots apart. Every product is summed in order, however the targets are grouped.
template <typename T, bool kAdds = false, int kAtOnce = 4>
HWY_INLINE void SubtractProducts(Line<T> targets, int64_t count, Line<T> lines, int64_t gap,
                                 Line<T> shared, int64_t length) {
  for (; count >= kAtOnce; count -= kAtOnce) {
    Vector<T> sums[kAtOnce];
    LINALGD_UNROLL for (int r = 0; r < kAtOnce; ++r) sums[r] = targets[r];
    for (int64_t k = 0; k < length; ++k) {
      const Vector<T> factor = shared[k];
      LINALGD_UNROLL for (int r = 0; r < kAtOnce; ++r) {
        const Vector<T> entry = (&lines[k])[r * gap];
        sums[r] =
            kAdds ? hn::MulAdd(entry, factor, sums[r]) : hn::NegMulAdd(entry, factor, sums[r]);
      }
    }
    LINALGD_UNROLL for (int r = 0; r < kAtOnce; ++r) targets[r] = sums[r];
    targets.first += kAtOnce * targets.step;
    lines.first += kAtOnce * gap;
  }
  if constexpr (kAtOnce > 1)
    SubtractProducts<T, kAdds, kAtOnce / 2>(targets, count, lines, gap, shared, length);
}

template <typename T>
HWY_INLINE T LaneOf(const Vector<T>& slot, int64_t lane) {
  return reinterpret_cast<const T*>(&slot)[lane];
}

template <typename T>
HWY_INLINE int64_t LanesInUse(Problems problems, size_t first) {
  return std::min<int64_t>(kLanes<T>, problems.size() - first);
}

// A bad pivot leaves a NaN or a zero on the diagonal. Returns whether there is none.
template <typename T>
HWY_INLINE bool FactorCholesky(Vector<T>* a, int64_t n) {
  const hn::ScalableTag<T> d;
  const int64_t pitch = PitchOf(n);
  auto positive = hn::FirstN(d, kLanes<T>);
  for (int64_t j = 0; j < n; ++j) {
    const Line<T> row{a + j * pitch, 1};
    const Line<T> column{&row[j], pitch};
    SubtractProducts<T>(column, n - j, row, pitch, row, j);
    positive = hn::And(positive, hn::Gt(column[0], hn::Zero(d)));
    column[0] = hn::Sqrt(column[0]);
    // The reciprocal of a square root can neither overflow nor underflow.
    const Vector<T> scale = hn::Div(hn::Set(d, 1), column[0]);
    for (int64_t i = 1; i < n - j; ++i) column[i] = hn::Mul(column[i], scale);
  }
  return hn::AllTrue(d, positive);
}

template <typename T>
void Cholesky(const TriangleLayout& source, const TriangleLayout& target, Problems problems) {
  const int64_t n = source.n();
  Packing<T> in(problems[0].cores->inputs[0].elements());
  Packing<T> out(problems[0].cores->outputs[0].elements());
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      in.Place(source.Offset(i, j), i * PitchOf(n) + j);
      out.Place(target.Offset(i, j), i * PitchOf(n) + j);
    }
  }
  Slots<T> a;
  for (size_t first = 0; first < problems.size(); first += kLanes<T>) {
    in.Pack(problems, first, 0, a);
    const bool definite = FactorCholesky<T>(&a[1], n);
    out.Unpack(a, problems, first);
    for (int64_t lane = 0; !definite && lane < LanesInUse<T>(problems, first); ++lane) {
      int64_t j = 0;
      while (j < n && LaneOf<T>(a[1 + j * (PitchOf(n) + 1)], lane) > 0) ++j;
      if (j < n) problems[first + lane].fault = NotPositiveDefiniteAt(j);
    }
  }
}

// Exchanges, in each lane, the first row with the one that holds the greatest entry of `column`.
// Returns how far down that was.
template <typename T>
HWY_INLINE Vector<T> Pivot(Line<T> column, int64_t rows, Vector<T>* first_row, int64_t n) {
  const hn::ScalableTag<T> d;
  Vector<T> greatest = hn::Abs(column[0]);
  Vector<T> found = hn::Zero(d);
  for (int64_t i = 1; i < rows; ++i) {
    const auto greater = hn::Gt(hn::Abs(column[i]), greatest);
    greatest = hn::IfThenElse(greater, hn::Abs(column[i]), greatest);
    found = hn::IfThenElse(greater, hn::Set(d, static_cast<T>(i)), found);
  }
  uint32_t wanted = 0;
  for (int64_t lane = 0; lane < kLanes<T>; ++lane)
    wanted |= 1U << static_cast<int>(LaneOf<T>(found, lane));
  for (wanted &= ~1U; wanted != 0; wanted &= wanted - 1) {
    const int i = std::countr_zero(wanted);
    const auto here = hn::Eq(found, hn::Set(d, static_cast<T>(i)));
    Vector<T>* const other = first_row + i * column.step;
    for (int64_t c = 0; c < n; ++c) {
      const Vector<T> upper = first_row[c];
      first_row[c] = hn::IfThenElse(here, other[c], upper);
      other[c] = hn::IfThenElse(here, upper, other[c]);
    }
  }
  return found;
}

template <typename T>
bool Lu(Problems problems) {
  const hn::ScalableTag<T> d;
  const int64_t m = problems[0].cores->inputs[0].shape[0];
  const int64_t n = problems[0].cores->inputs[0].shape[1];
  const int64_t pitch = PitchOf(n);
  Packing<T> packing(m * n);
  packing.PlaceAll(m, n, pitch, 1);
  Slots<T> slots;
  Vector<T>* const a = &slots[1];
  Vector<T> nan_unless_finite = hn::Zero(d);
  for (size_t first = 0; first < problems.size(); first += kLanes<T>) {
    packing.Pack(problems, first, 0, slots);
    for (int64_t j = 0; j < std::min(m, n); ++j) {
      const Line<T> row{a + j * pitch, 1};
      const Line<T> column{&row[j], pitch};
      SubtractProducts<T>(column, m - j, row, pitch, {a + j, pitch}, j);
      const Vector<T> distance = Pivot<T>(column, m - j, row.first, n);
      for (int64_t lane = 0; lane < LanesInUse<T>(problems, first); ++lane) {
        As<int32_t>(problems[first + lane].outputs[1])[j] =
            static_cast<int32_t>(j + LaneOf<T>(distance, lane));
      }
      // A true division, so that equal rows cancel exactly. Below a zero pivot all is zero.
      const auto pivot = hn::IfThenElse(hn::Eq(column[0], hn::Zero(d)), hn::Set(d, 1), column[0]);
      Vector<T> probe = hn::Zero(d);
      for (int64_t i = 1; i < m - j; ++i) {
        column[i] = hn::Div(column[i], pivot);
        probe = hn::Or(probe, hn::Sub(column[i], column[i]));
      }
      SubtractProducts<T>({&row[j + 1], 1}, n - j - 1, {a + j + 1, pitch}, 1, row, j);
      for (int64_t c = j; c < n; ++c) probe = hn::Or(probe, hn::Sub(row[c], row[c]));
      nan_unless_finite = hn::Or(nan_unless_finite, probe);
    }
    packing.Unpack(slots, problems, first);
  }
  return hn::AllFalse(d, hn::IsNaN(nan_unless_finite));
}

// One phase on one vector of right-hand sides. `entry` takes an offset in the matrix.
template <typename T, typename Entry>
HWY_INLINE void Substitute(const TriangleLayout& layout, int64_t pitch, const Entry& entry,
                           Vector<T>* unknowns) {
  const int64_t n = layout.n();
  const int64_t sign = layout.forward() ? 1 : -1;
  const int64_t down = sign * (layout.lines_are_rows() ? pitch : 1);
  const int64_t along = sign * (layout.lines_are_rows() ? 1 : pitch);
  const Line<T> x{unknowns + layout.Unknown(0), sign};
  for (int64_t i = 0, row = layout.Unknown(0) * (pitch + 1); i < n; ++i, row += down) {
    Vector<T> rest = x[i];
    for (int64_t j = 0; j < i; ++j) rest = hn::NegMulAdd(entry(row + j * along), x[j], rest);
    x[i] = layout.unit_diagonal() ? rest : hn::Div(rest, entry(row + i * along));
  }
}

// Calls `place(element, position)` for each entry that the phases read. They share their lines.
template <typename Place>
HWY_INLINE void PlaceTriangles(std::span<const TriangleLayout> phases, const Place& place) {
  for (const TriangleLayout& layout : phases) {
    const int64_t n = layout.n();
    const int64_t unit = layout.unit_diagonal() ? 1 : 0;
    const bool up_to_diagonal = layout.lines_are_rows() == layout.forward();
    for (int64_t line = 0; line < n; ++line) {
      const int64_t end = up_to_diagonal ? line + 1 - unit : n;
      for (int64_t i = up_to_diagonal ? 0 : line + unit; i < end; ++i)
        place(layout.LineOffset(line) + i, line * PitchOf(n) + i);
    }
  }
}

// With enough right-hand sides to fill a vector, the lanes hold those of one problem.
template <typename T>
void SolveColumns(std::span<const TriangleLayout> phases, const Problem& problem, int64_t k,
                  const Executor& executor) {
  const int64_t n = phases[0].n();
  std::array<T, kMaxSmallOrder * PitchOf(kMaxSmallOrder)> a;
  PlaceTriangles(phases, [&](int64_t from, int64_t to) { a[to] = As<T>(problem.inputs[0])[from]; });
  const auto solve = [&](int64_t first, int64_t count) HWY_ATTR {
    const hn::ScalableTag<T> d;
    const auto entry = [&](int64_t at) HWY_ATTR { return hn::Set(d, a[at]); };
    Vector<T> x[kMaxSmallOrder];
    for (int64_t c = first * kLanes<T>; c < (first + count) * kLanes<T>; c += kLanes<T>) {
      const int64_t used = std::min(kLanes<T>, k - c);
      const auto copy = [used](const T* from, T* to) HWY_ATTR {
        const hn::ScalableTag<T> tag;
        if (used == kLanes<T>) return hn::StoreU(hn::LoadU(tag, from), tag, to);
        std::copy_n(from, used, to);
      };
      for (int64_t i = 0; used < kLanes<T> && i < n; ++i) x[i] = hn::Zero(d);
      for (int64_t i = 0; i < n; ++i)
        copy(As<T>(problem.inputs[1]) + i * k + c, reinterpret_cast<T*>(&x[i]));
      for (const TriangleLayout& layout : phases) Substitute<T>(layout, PitchOf(n), entry, x);
      for (int64_t i = 0; i < n; ++i)
        copy(reinterpret_cast<T*>(&x[i]), As<T>(problem.outputs[0]) + i * k + c);
    }
  };
  executor.For({&problem.item, 1})
      .ForEachRange(DivideUp(k, kLanes<T>), n * sizeof(Vector<T>), solve);
}

template <typename T>
bool Solve(std::span<const TriangleLayout> phases, Problems problems, const Executor& executor) {
  const int64_t n = phases[0].n();
  const int64_t k = RightHandSides(problems[0].cores->outputs[0]);
  if (k >= kLanes<T> || std::ssize(problems) <= k) {
    for (const Problem& problem : problems) SolveColumns<T>(phases, problem, k, executor);
    return false;
  }
  Packing<T> matrix(problems[0].cores->inputs[0].elements());
  PlaceTriangles(phases, [&](int64_t from, int64_t to) { matrix.Place(from, to); });
  Packing<T> columns(n * k);
  columns.PlaceAll(n, k, 1, n);
  Slots<T> a;
  Slots<T> x;
  const hn::ScalableTag<T> d;
  auto finite = hn::FirstN(d, kLanes<T>);
  const auto entry = [&](int64_t at) HWY_ATTR { return a[1 + at]; };
  for (size_t first = 0; first < problems.size(); first += kLanes<T>) {
    matrix.Pack(problems, first, 0, a);
    columns.Pack(problems, first, 1, x);
    for (const TriangleLayout& layout : phases) {
      for (int64_t c = 0; c < k; ++c) Substitute<T>(layout, PitchOf(n), entry, &x[1 + c * n]);
    }
    for (int64_t i = 1; k > 0 && i <= n; ++i) finite = hn::And(finite, hn::IsFinite(x[i]));
    columns.Unpack(x, problems, first);
  }
  return k > 0 && hn::AllTrue(d, finite);
}

template <typename T>
void Multiply(const Product& product, Problems problems) {
  const auto [trans_a, trans_b, m, k, n] = product;
  // The rows of op(a), the columns of op(b) and the rows of the result are each contiguous.
  Packing<T> left(m * k);
  Packing<T> right(k * n);
  Packing<T> result(m * n);
  trans_a ? left.PlaceAll(k, m, 1, k) : left.PlaceAll(m, k, k, 1);
  trans_b ? right.PlaceAll(n, k, k, 1) : right.PlaceAll(k, n, 1, k);
  result.PlaceAll(m, n, n, 1);
  Slots<T> a;
  Slots<T> b;
  Slots<T> c;
  for (size_t first = 0; first < problems.size(); first += kLanes<T>) {
    left.Pack(problems, first, 0, a);
    right.Pack(problems, first, 1, b);
    std::fill_n(&c[1], m * n, hn::Zero(hn::ScalableTag<T>()));
    for (int64_t j = 0; j < n; ++j)
      SubtractProducts<T, /*kAdds=*/true>({&c[1 + j], n}, m, {&a[1], 1}, k, {&b[1 + j * k], 1}, k);
    result.Unpack(c, problems, first);
  }
}

bool IsSingle(Problems problems) { return problems[0].cores->inputs[0].dtype == DType::kFloat32; }

}  // namespace

void CholeskyAny(const TriangleLayout& source, const TriangleLayout& target, Problems problems) {
  (IsSingle(problems) ? Cholesky<float> : Cholesky<double>)(source, target, problems);
}

bool LuAny(Problems problems) { return (IsSingle(problems) ? Lu<float> : Lu<double>)(problems); }

bool SolveAny(std::span<const TriangleLayout> phases, Problems problems, const Executor& executor) {
  return (IsSingle(problems) ? Solve<float> : Solve<double>)(phases, problems, executor);
}

void MultiplyAny(const Product& product, Problems problems) {
  (IsSingle(problems) ? Multiply<float> : Multiply<double>)(product, problems);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(CholeskyAny);
HWY_EXPORT(LuAny);
HWY_EXPORT(SolveAny);
HWY_EXPORT(MultiplyAny);

void CholeskyInLanes(const TriangleLayout& source, const TriangleLayout& target,
                     Problems problems) {
  LINALGD_DISPATCH(CholeskyAny)(source, target, problems);
}

bool LuInLanes(Problems problems) { return LINALGD_DISPATCH(LuAny)(problems); }

bool SubstituteInLanes(std::span<const TriangleLayout> phases, Problems problems,
                       const Executor& executor) {
  return LINALGD_DISPATCH(SolveAny)(phases, problems, executor);
}

void MultiplyInLanes(const Product& product, Problems problems) {
  LINALGD_DISPATCH(MultiplyAny)(product, problems);
}

}  // namespace linalgd::cpu
#endif
