// Substitution on a matrix as it was given, a panel at a time.
#if defined(LINALGD_SUBSTITUTION_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_INL_H_
#undef LINALGD_SUBSTITUTION_INL_H_
#else
#define LINALGD_SUBSTITUTION_INL_H_
#endif

#include "kernels/cpu/solve/blocking-inl.h"
#include "kernels/cpu/solve/columns-inl.h"
#include "kernels/cpu/solve/sharing-inl.h"
#include "kernels/cpu/solve/single_rhs-inl.h"
#include "kernels/cpu/solve/slabs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// Unknowns that one thread solves between two rounds of shared work.
constexpr int64_t kPanel = kSegment;

// Below this, a second core gains a single right-hand side less than the shorter runs cost it.
constexpr int64_t kMinSharedOrder = 2048;
// One thread's panel for a single right-hand side, which cannot be stopped.
constexpr int64_t kLongPanel = 4 * kSegment;

// Rows pull in all that is known before their panel is solved; columns push it out afterwards.
// Either way each line is read in long runs.
template <class Matrix, class Solver>
HWY_INLINE void SolveInPanels(const Matrix& matrix, const Solver& solver, int64_t panel_size,
                              const Executor& executor) {
  using T = typename Matrix::Element;
  const Range whole = matrix.WholeBlocks();
  const Range rest = matrix.ShortBlock();
  const auto panel_from = [&](int64_t begin) {
    return Range{begin, std::min(whole.end, begin + panel_size)};
  };
  if (!Matrix::kLinesAreRows && rest.size() > 0) solver.SolveShortBlock(rest);
  if (whole.size() > 0) solver.SolvePanel(panel_from(whole.begin));
  for (Range solved = panel_from(whole.begin); solved.end < whole.end && !executor.ShouldStop();
       solved = panel_from(solved.end)) {
    const Range next = panel_from(solved.end);
    if constexpr (Matrix::kLinesAreRows) {
      SubtractOnThreads<kBlock<T>>(solver, next, {0, next.begin}, {}, executor);
      solver.SolvePanel(next);
    } else {
      SubtractOnThreads<kBlock<T>>(solver, {next.begin, whole.end}, solved, next, executor);
    }
  }
  if (Matrix::kLinesAreRows && rest.size() > 0) solver.SolveShortBlock(rest);
}

template <typename T, typename Solve>
HWY_INLINE void ForEachPhase(std::span<const TriangleLayout> phases, const T* a,
                             const Solve& solve) {
  for (const TriangleLayout& layout : phases) {
    if (layout.lines_are_rows()) {
      layout.forward() ? solve(Triangle<T, true, true>(layout, a))
                       : solve(Triangle<T, true, false>(layout, a));
    } else {
      layout.forward() ? solve(Triangle<T, false, true>(layout, a))
                       : solve(Triangle<T, false, false>(layout, a));
    }
  }
}

template <typename T>
HWY_INLINE void SolveSingleRhs(std::span<const TriangleLayout> phases, const T* a,
                               const RhsColumns<T>& rhs, const Executor& executor) {
  const int64_t n = phases.front().n();
  if (rhs.b != rhs.x) std::copy_n(rhs.b, n, rhs.x);
  const int64_t panel_size = n >= kMinSharedOrder && executor.available() > 1 ? kPanel : kLongPanel;
  ForEachPhase(phases, a, [&]<class Matrix>(const Matrix& matrix) HWY_ATTR {
    SolveInPanels(matrix, SingleRhs<Matrix>(matrix, rhs.x), panel_size, executor);
  });
}

// Threads take right-hand sides of their own where there are enough. They then never wait for each
// other, and x stays in one core's cache, which is worth reading the matrix once each.
template <class Storage, typename T>
HWY_NOINLINE absl::Status SolveMany(std::span<const TriangleLayout> phases, const T* a,
                                    std::span<const RhsColumns<T>> rhs, int64_t count,
                                    const Executor& executor) {
  const int64_t n = phases.front().n();
  LINALGD_ASSIGN_OR_RETURN(const Tensor scratch,
                           AllocateTensor({DTypeOf<T>(), {Storage::Elements(n, count)}}));
  const Storage x(As<T>(scratch.bytes.data()), n, count);
  x.Gather(rhs);
  const int64_t parts = CountParts(n, count, x.count() / Storage::kLeastPart, executor);
  executor.ParallelFor(parts, [&](int64_t part) HWY_ATTR {
    ForEachPhase(phases, a, [&]<class Matrix>(const Matrix& matrix) HWY_ATTR {
      SolveInPanels(matrix, Blocked<Matrix, Storage>(matrix, x.Part(part, parts), executor), kPanel,
                    executor);
    });
  });
  x.Scatter(rhs);
  return absl::OkStatus();
}

// Slabs have the faster kernels, by about an eighth, but pay for their empty lanes. On a small
// matrix the diagonal counts for more, and they pay off when two thirds full.
template <typename T>
bool SuitsSlabs(int64_t n, int64_t count) {
  constexpr int64_t kSmallOrder = 256;
  const int64_t unit = n <= kSmallOrder ? kLanes<T> : Slabs<T>::kWidth;
  const int64_t empty = -count & (unit - 1);
  return n <= kSmallOrder ? 2 * empty <= count : 7 * empty <= count;
}

template <typename T>
HWY_INLINE absl::Status SubstituteAny(std::span<const TriangleLayout> phases, const T* a,
                                      std::span<const RhsColumns<T>> rhs,
                                      const Executor& executor) {
  if (rhs.size() == 1 && rhs.front().stride == 1) {
    SolveSingleRhs(phases, a, rhs.front(), executor);
    return absl::OkStatus();
  }
  const int64_t count = CountColumns(rhs);
  return SuitsSlabs<T>(phases.front().n(), count)
             ? SolveMany<Slabs<T>>(phases, a, rhs, count, executor)
             : SolveMany<Columns<T>>(phases, a, rhs, count, executor);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
