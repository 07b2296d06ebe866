// Turns a batch of solves into passes over each matrix.

#include "kernels/ops/solve/triangle.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/solve/substitution.h"

namespace linalgd::cpu {
namespace {

// Right-hand sides in one pass over the matrix. By 64 the pass is bound by arithmetic, and more
// would only push them out of the cache.
constexpr int64_t kPassColumns = 64;

// Right-hand sides that share a matrix, and the job of each. A job's columns may make many whole
// passes, which differ only in where they start, so one of these stands for all of them.
template <typename T>
struct Pass {
  std::vector<RhsColumns<T>> rhs;
  std::vector<LaunchItem*> items;
  int64_t columns = 0;
  int64_t repeats = 1;

  const View& matrix() const { return items.front()->inputs[0]; }
};

// Packs the right-hand sides of the jobs that share a matrix into as few passes as possible.
template <typename T>
std::vector<Pass<T>> FormPasses(Launch& launch) {
  std::vector<Pass<T>> passes;
  for (LaunchItem& item : launch.items) {
    const View& a = item.inputs[0];
    const auto open = std::ranges::find_if(passes, [&](const Pass<T>& pass) {
      return pass.columns < kPassColumns && pass.matrix().data == a.data &&
             *pass.matrix().spec == *a.spec;
    });
    auto index = static_cast<size_t>(open - passes.begin());
    const int64_t total = RightHandSides(*item.inputs[1].spec);
    for (int64_t first = 0; first < total; index = passes.size()) {
      Pass<T>& pass = index == passes.size() ? passes.emplace_back() : passes[index];
      const int64_t count = std::min(total - first, kPassColumns - pass.columns);
      if (count == kPassColumns) pass.repeats = (total - first) / kPassColumns;
      pass.rhs.push_back(
          {item.inputs[1].as<T>() + first, item.outputs[0].as<T>() + first, total, count});
      pass.items.push_back(&item);
      pass.columns += count;
      first += count * pass.repeats;
    }
  }
  return passes;
}

// Calls task(0) to task(count - 1), on several threads if their `work` pays for that.
void RunTasks(int64_t count, int64_t work, const Executor& executor,
              absl::FunctionRef<void(int64_t)> task) {
  if (work >= 2 * kMinTaskWork) return executor.ParallelFor(count, task);
  for (int64_t i = 0; i < count; ++i) task(i);
}

int64_t WorkOf(int64_t n, int64_t columns) {
  return std::min(n * columns / 2, kMinTaskWork * 2) * n;
}

// `fail` hears of a lack of memory.
template <typename T>
void RunPass(const Pass<T>& pass, std::span<const TriangleLayout> phases, const Executor& executor,
             absl::FunctionRef<void(const absl::Status&)> fail) {
  const int64_t work = WorkOf(phases.front().n(), pass.columns * pass.repeats);
  RunTasks(pass.repeats, work, executor, [&](int64_t repeat) {
    RhsColumns<T> shifted = pass.rhs.front();
    shifted.b += repeat * kPassColumns;
    shifted.x += repeat * kPassColumns;
    const absl::Status status =
        Substitute(phases, pass.matrix().template as<const T>(),
                   repeat == 0 ? pass.rhs : std::span<const RhsColumns<T>>(&shifted, 1), executor);
    if (!status.ok()) fail(status);
  });
}

// Dividing by zero always leaves an infinity or a NaN in that row of x. So a finite column clears
// the diagonal, and a healthy solve never walks it, which would miss the cache in every row.
template <typename T>
absl::Status CheckPivots(const LaunchItem& item, const TriangleLayout& layout) {
  const View& x = item.outputs[0];
  const int64_t columns = RightHandSides(*x.spec);
  const T* a = item.inputs[0].as<T>();
  for (int64_t row = 0; row < layout.n(); ++row) {
    const bool cleared = columns > 0 && std::isfinite(x.as<T>()[row * columns]);
    if (!cleared && a[layout.Offset(row, row)] == 0) return SingularAt(row);
  }
  return absl::OkStatus();
}

template <typename T>
void SolveAll(Launch& launch, std::span<const Attributes> phases, int64_t n,
              const Executor& executor) {
  const std::vector<Pass<T>> passes = FormPasses<T>(launch);
  std::mutex faults_mutex;
  int64_t columns = 0;
  for (const Pass<T>& pass : passes) columns += pass.columns * pass.repeats;
  RunTasks(std::ssize(passes), WorkOf(n, columns), executor, [&](int64_t index) {
    const Pass<T>& pass = passes[index];
    std::vector<TriangleLayout> layouts;
    for (const Attributes& phase : phases) layouts.emplace_back(phase, *pass.matrix().spec, n);
    // These jobs share the pass, so it goes on while any of them is wanted.
    RunPass(pass, layouts, executor.For(pass.items), [&](const absl::Status& status) {
      const std::lock_guard lock(faults_mutex);
      for (LaunchItem* item : pass.items) item->fault = status;
    });
  });

  if (!ChecksPivots(phases.back())) return;
  for (LaunchItem& item : launch.items) {
    if (item.fault.ok())
      item.fault = CheckPivots<T>(item, {phases.back(), *item.inputs[0].spec, n});
  }
}

// Each phase is one triangular solve, of the last one's result.
void SolveInPhases(Launch& launch, std::span<const Attributes> phases, const Executor& executor) {
  const TensorSpec& b = *launch.items.front().inputs[1].spec;
  if (b.shape[0] == 0) return;
  (b.dtype == DType::kFloat32 ? SolveAll<float> : SolveAll<double>)(launch, phases, b.shape[0],
                                                                    executor);
}

void SolveTriangular(Launch& launch, const Executor& executor) {
  SolveInPhases(launch, {launch.attributes, 1}, executor);
}

void ChoSolve(Launch& launch, const Executor& executor) {
  SolveInPhases(launch, ChoSolvePhases(*launch.attributes), executor);
}

}  // namespace

std::vector<Kernel> SolveKernels() {
  return {{"solve_triangular", SolveTriangular}, {"cho_solve", ChoSolve}};
}

}  // namespace linalgd::cpu
