// Cuts a substitution into panels, and shares the work between them among threads.

#include "kernels/cpu/substitution.h"

#include <algorithm>

#include "kernels/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/substitution.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "kernels/cpu/substitution/blocking-inl.h"
#include "kernels/cpu/substitution/columns-inl.h"
#include "kernels/cpu/substitution/lone-inl.h"
#include "kernels/cpu/substitution/slabs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// Unknowns that one thread solves between two rounds of shared work.
constexpr int64_t kPanel = kSegment;

// Below this, a second core gains a lone side less than the shorter runs cost it.
constexpr int64_t kMinSharedOrder = 2048;
// A helper that is polling between two rounds starts at once, so small tasks pay.
constexpr int64_t kMinShareWork = kMinTaskWork / 8;

// Subtracts `known` from `rows`, which are cut among the free cores. The task that has the first
// rows goes on to solve the panel `next`, if there is one, and gets that many rows fewer.
template <typename T, class Solver>
void SubtractOnThreads(const Solver& solver, Range rows, Range known, Range next,
                       ThreadPool& pool) {
  const int64_t blocks = (rows.size() + next.size()) / kBlock<T>;
  const int64_t tasks =
      std::clamp<int64_t>(rows.size() * known.size() * solver.count() / kMinShareWork, 1,
                          std::min<int64_t>(blocks, pool.available()));
  const auto end_of = [&](int64_t task) {
    return rows.begin +
           std::max(next.size(), blocks * (task + 1) / tasks * kBlock<T> - next.size());
  };
  pool.ParallelFor(tasks, [&](int64_t task) HWY_ATTR {
    const Range share{task == 0 ? rows.begin : end_of(task - 1), end_of(task)};
    if (share.size() > 0) solver.Subtract(share, known);
    if (task == 0 && next.size() > 0) solver.SolvePanel(next);
  });
}

// Rows pull in all that is known before their panel is solved; columns push it out afterwards.
// Either way each line is read in long runs.
template <class Matrix, class Solver>
HWY_INLINE void SolveInPanels(const Matrix& matrix, const Solver& solver, int64_t panel_size,
                              ThreadPool& pool) {
  using T = typename Matrix::Element;
  const Range whole = matrix.WholeBlocks();
  const Range rest = matrix.ShortBlock();
  const auto panel_from = [&](int64_t begin) {
    return Range{begin, std::min(whole.end, begin + panel_size)};
  };
  if (!Matrix::kLinesAreRows && rest.size() > 0) solver.SolveShortBlock(rest);
  if (whole.size() > 0) solver.SolvePanel(panel_from(whole.begin));
  for (Range solved = panel_from(whole.begin); solved.end < whole.end;
       solved = panel_from(solved.end)) {
    const Range next = panel_from(solved.end);
    if constexpr (Matrix::kLinesAreRows) {
      SubtractOnThreads<T>(solver, next, {0, next.begin}, {}, pool);
      solver.SolvePanel(next);
    } else {
      SubtractOnThreads<T>(solver, {next.begin, whole.end}, solved, next, pool);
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
HWY_INLINE void SolveLone(std::span<const TriangleLayout> phases, const T* a, const Sides<T>& side,
                          ThreadPool& pool) {
  const int64_t n = phases.front().n();
  std::copy_n(side.b, n, side.x);
  const int64_t panel_size = n >= kMinSharedOrder && pool.available() > 1 ? kPanel : n;
  ForEachPhase(phases, a, [&]<class Matrix>(const Matrix& matrix) HWY_ATTR {
    SolveInPanels(matrix, Lone<Matrix>(matrix, side.x), panel_size, pool);
  });
}

// Threads take sides of their own where there are enough. They then never wait for each other, and
// x stays in one core's cache, which is worth reading the matrix once each.
template <class Storage, typename T>
HWY_NOINLINE absl::Status SolveMany(std::span<const TriangleLayout> phases, const T* a,
                                    std::span<const Sides<T>> sides, int64_t count,
                                    ThreadPool& pool) {
  const int64_t n = phases.front().n();
  LINALGD_ASSIGN_OR_RETURN(const Tensor scratch,
                           AllocateTensor({DTypeOf<T>(), {Storage::Elements(n, count)}}));
  const Storage x(As<T>(scratch.bytes.data()), n, count);
  x.Gather(sides);
  const int64_t parts =
      std::max<int64_t>(1, std::min<int64_t>({n * n / 2 * count / kMinTaskWork,
                                              x.count() / Storage::kLeastPart, pool.available()}));
  pool.ParallelFor(parts, [&](int64_t part) HWY_ATTR {
    ForEachPhase(phases, a, [&]<class Matrix>(const Matrix& matrix) HWY_ATTR {
      SolveInPanels(matrix, Blocked<Matrix, Storage>(matrix, x.Part(part, parts)), kPanel, pool);
    });
  });
  x.Scatter(sides);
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
                                      std::span<const Sides<T>> sides, ThreadPool& pool) {
  if (sides.size() == 1 && sides.front().stride == 1) {
    SolveLone(phases, a, sides.front(), pool);
    return absl::OkStatus();
  }
  int64_t count = 0;
  for (const Sides<T>& job : sides) count += job.count;
  return SuitsSlabs<T>(phases.front().n(), count)
             ? SolveMany<Slabs<T>>(phases, a, sides, count, pool)
             : SolveMany<Columns<T>>(phases, a, sides, count, pool);
}

}  // namespace

absl::Status SubstituteFloat(std::span<const TriangleLayout> phases, const float* a,
                             std::span<const Sides<float>> sides, ThreadPool& pool) {
  return SubstituteAny(phases, a, sides, pool);
}

absl::Status SubstituteDouble(std::span<const TriangleLayout> phases, const double* a,
                              std::span<const Sides<double>> sides, ThreadPool& pool) {
  return SubstituteAny(phases, a, sides, pool);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(SubstituteFloat);
HWY_EXPORT(SubstituteDouble);

absl::Status Substitute(std::span<const TriangleLayout> phases, const float* a,
                        std::span<const Sides<float>> sides, ThreadPool& pool) {
  return HWY_DYNAMIC_DISPATCH(SubstituteFloat)(phases, a, sides, pool);
}

absl::Status Substitute(std::span<const TriangleLayout> phases, const double* a,
                        std::span<const Sides<double>> sides, ThreadPool& pool) {
  return HWY_DYNAMIC_DISPATCH(SubstituteDouble)(phases, a, sides, pool);
}

}  // namespace linalgd::cpu
#endif
