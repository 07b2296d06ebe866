// Shares a substitution among threads: by right-hand sides, and by rows between two panels.
#if defined(LINALGD_SUBSTITUTION_SHARING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_SHARING_INL_H_
#undef LINALGD_SUBSTITUTION_SHARING_INL_H_
#else
#define LINALGD_SUBSTITUTION_SHARING_INL_H_
#endif

#include "kernels/cpu/runtime/executor.h"
#include "kernels/cpu/solve/order-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// The multiply-adds for each right-hand side in the longest task, which cannot be stopped.
constexpr int64_t kMaxTaskWork = 16 * kSegment * kSegment;
// A helper that is polling between two rounds starts at once, so small tasks pay.
constexpr int64_t kMinShareWork = kMinTaskWork / 8;

// Into how many parts to cut `count` right-hand sides. `most` leaves each part wide enough.
inline int64_t CountParts(int64_t n, int64_t count, int64_t most, const Executor& executor) {
  return std::max<int64_t>(
      1, std::min<int64_t>({n * n / 2 * count / kMinTaskWork, most, executor.available()}));
}

// Subtracts `known` from `rows`, which are cut among the free cores in whole units. The task that
// has the first rows goes on to solve the panel `next`, if there is one, and gets that many rows
// fewer.
template <int64_t kRowUnit, class Solver>
void SubtractOnThreads(const Solver& solver, Range rows, Range known, Range next,
                       const Executor& executor) {
  const int64_t blocks = (rows.size() + next.size()) / kRowUnit;
  const int64_t entries = rows.size() * known.size();
  const int64_t most = std::max<int64_t>(executor.available(), DivideUp(entries, kMaxTaskWork));
  const int64_t tasks =
      std::clamp<int64_t>(entries * solver.count() / kMinShareWork, 1, std::min(blocks, most));
  const auto end_of = [&](int64_t task) {
    return rows.begin + std::max(next.size(), blocks * (task + 1) / tasks * kRowUnit - next.size());
  };
  executor.ParallelFor(tasks, [&](int64_t task) HWY_ATTR {
    const Range share{task == 0 ? rows.begin : end_of(task - 1), end_of(task)};
    if (share.size() > 0) solver.Subtract(share, known);
    if (task == 0 && next.size() > 0) solver.SolvePanel(next);
  });
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
