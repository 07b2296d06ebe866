#include "kernels/cpu/solve/tiled.h"

#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/solve/tiled.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/solve/sharing-inl.h"
#include "kernels/cpu/solve/tiled_solver-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// The fewest right-hand sides that pay for a thread's own pass over the matrix.
constexpr int64_t kLeastPart = 12;

template <typename T>
CopyRequest Request(const TriangleLayout& layout) {
  return {TiledLayout<T>(layout).elements() * int64_t{sizeof(T)},
          [layout](const std::byte* a, std::byte* copy)
              HWY_ATTR { FillTiledCopy(layout, As<T>(a), As<T>(copy)); }};
}

template <typename T>
std::vector<RhsColumns<T>> Slice(std::span<const RhsColumns<T>> rhs, Range columns) {
  std::vector<RhsColumns<T>> slice;
  slice.reserve(rhs.size());
  for (int64_t first = 0; const RhsColumns<T>& job : rhs) {
    const int64_t begin = std::max<int64_t>(columns.begin - first, 0);
    const int64_t end = std::min(columns.end - first, job.count);
    if (begin < end) slice.push_back({job.b + begin, job.x + begin, job.stride, end - begin});
    first += job.count;
  }
  return slice;
}

template <class Solver, typename T>
void SolvePhase(const TriangleLayout& layout, const std::byte* copy,
                std::span<const RhsColumns<T>> rhs, int64_t count, T* scratch,
                const Executor& executor) {
  const TiledLayout<T> tiled(layout);
  const Solver solver(layout, As<T>(copy), count, scratch, executor);
  solver.Gather(rhs);
  solver.SolvePanel(tiled.SegmentFrom(0));
  for (Range solved = tiled.SegmentFrom(0); !executor.ShouldStop();) {
    solver.Scatter(rhs, solved);
    if (solved.end == tiled.rows()) return;
    const Range next = tiled.SegmentFrom(solved.end);
    SubtractOnThreads<Solver::kHeight>(solver, {next.begin, tiled.rows()}, solved, next, executor);
    solved = next;
  }
}

// Threads take right-hand sides of their own where there are enough, and otherwise share the rows.
template <typename T>
absl::Status Solve(std::span<const TriangleLayout> phases, std::span<const Buffer> copies,
                   std::span<const RhsColumns<T>> rhs, const Executor& executor) {
  const int64_t count = CountColumns(rhs);
  const int64_t parts = CountParts(phases.front().n(), count, count / kLeastPart, executor);
  const int64_t size = TiledSolver<T, true>::ScratchElements(phases[0], DivideUp(count, parts));
  LINALGD_ASSIGN_OR_RETURN(const Tensor scratch, AllocateTensor({DTypeOf<T>(), {parts, size}}));
  executor.ParallelFor(parts, [&](int64_t part) HWY_ATTR {
    const Range columns{count * part / parts, count * (part + 1) / parts};
    std::vector<RhsColumns<T>> own = Slice(rhs, columns);
    for (size_t i = 0; i < phases.size(); ++i) {
      const auto solve = phases[i].lines_are_rows() ? SolvePhase<TiledSolver<T, true>, T>
                                                    : SolvePhase<TiledSolver<T, false>, T>;
      solve(phases[i], copies[i].data(), own, columns.size(),
            As<T>(scratch.bytes.data()) + part * size, executor);
      for (RhsColumns<T>& job : own) job.b = job.x;
    }
  });
  return absl::OkStatus();
}

}  // namespace

TiledFunctions Functions() {
  return {{Request<float>, Solve<float>}, {Request<double>, Solve<double>}};
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(Functions);

TiledFunctions CurrentTiledFunctions() { return LINALGD_DISPATCH(Functions)(); }

}  // namespace linalgd::cpu
#endif
