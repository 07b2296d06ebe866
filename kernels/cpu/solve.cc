// Turns a batch of solves into passes over each matrix.

#include "kernels/ops/solve.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/substitution.h"

namespace linalgd::cpu {
namespace {

// Right-hand sides in one pass over the matrix. By 64 the pass is bound by arithmetic, and more
// would only push them out of the cache.
constexpr int64_t kPassColumns = 64;

// Right-hand sides that share a matrix, and the job of each.
template <typename T>
struct Pass {
  std::vector<Sides<T>> sides;
  std::vector<LaunchItem*> items;
  int64_t columns = 0;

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
      pass.sides.push_back(
          {item.inputs[1].as<T>() + first, item.outputs[0].as<T>() + first, total, count});
      pass.items.push_back(&item);
      pass.columns += count;
      first += count;
    }
  }
  return passes;
}

template <typename T>
absl::Status RunPass(const Pass<T>& pass, std::span<const Attributes> phases, int64_t n,
                     ThreadPool& pool) {
  const View& a = pass.matrix();
  std::vector<TriangleLayout> layouts;
  for (const Attributes& phase : phases) layouts.emplace_back(phase, *a.spec, n);
  return Substitute(layouts, a.as<const T>(), pass.sides, pool);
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
void SolveAll(Launch& launch, std::span<const Attributes> phases, int64_t n, ThreadPool& pool) {
  const std::vector<Pass<T>> passes = FormPasses<T>(launch);
  std::mutex faults_mutex;
  const auto run_pass = [&](int64_t index) {
    const Pass<T>& pass = passes[index];
    const absl::Status status = RunPass<T>(pass, phases, n, pool);
    if (status.ok()) return;
    const std::lock_guard lock(faults_mutex);
    for (LaunchItem* item : pass.items) item->fault = status;
  };
  int64_t columns = 0;
  for (const Pass<T>& pass : passes) columns += pass.columns;
  if (columns * n / 2 >= 2 * kMinTaskWork / n) {
    pool.ParallelFor(std::ssize(passes), run_pass);
  } else {
    for (int64_t i = 0; i < std::ssize(passes); ++i) run_pass(i);
  }

  if (!ChecksPivots(phases.back())) return;
  for (LaunchItem& item : launch.items) {
    if (item.fault.ok())
      item.fault = CheckPivots<T>(item, {phases.back(), *item.inputs[0].spec, n});
  }
}

// Each phase is one triangular solve, of the last one's result.
void SolveInPhases(Launch& launch, std::span<const Attributes> phases, ThreadPool& pool) {
  const TensorSpec& b = *launch.items.front().inputs[1].spec;
  if (b.shape[0] == 0) return;
  (b.dtype == DType::kFloat32 ? SolveAll<float> : SolveAll<double>)(launch, phases, b.shape[0],
                                                                    pool);
}

}  // namespace

void SolveTriangular(Launch& launch, ThreadPool& pool) {
  SolveInPhases(launch, {launch.attributes, 1}, pool);
}

void ChoSolve(Launch& launch, ThreadPool& pool) {
  SolveInPhases(launch, ChoSolvePhases(*launch.attributes), pool);
}

}  // namespace linalgd::cpu
