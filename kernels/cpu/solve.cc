// Turns a batch of solves into passes over each matrix.

#include "kernels/ops/solve.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/substitution.h"
#include "kernels/cpu/transpose.h"

namespace linalgd::cpu {
namespace {

// Right-hand sides in one pass over the matrix. By 64 the pass is bound by arithmetic, and more
// would only push them out of the cache.
constexpr int64_t kPassColumns = 64;

// Neighbouring columns of one job's b, and of its x.
struct Piece {
  LaunchItem* item;
  int64_t first;
  int64_t count;
};

struct Pass {
  std::vector<Piece> pieces;
  int64_t columns = 0;

  const View& matrix() const { return pieces.front().item->inputs[0]; }
};

// Packs the right-hand sides of the jobs that share a matrix into as few passes as possible.
std::vector<Pass> FormPasses(Launch& launch) {
  std::vector<Pass> passes;
  for (LaunchItem& item : launch.items) {
    const View& a = item.inputs[0];
    const auto open = std::ranges::find_if(passes, [&](const Pass& pass) {
      return pass.columns < kPassColumns && pass.matrix().data == a.data &&
             *pass.matrix().spec == *a.spec;
    });
    auto index = static_cast<size_t>(open - passes.begin());
    const int64_t total = RightHandSides(*item.inputs[1].spec);
    for (int64_t first = 0; first < total; index = passes.size()) {
      if (index == passes.size()) passes.emplace_back();
      const int64_t count = std::min(total - first, kPassColumns - passes[index].columns);
      passes[index].pieces.push_back({&item, first, count});
      passes[index].columns += count;
      first += count;
    }
  }
  return passes;
}

template <typename T>
absl::Status RunPass(const Pass& pass, std::span<const Attributes> phases, int64_t n,
                     ThreadPool& pool) {
  const int64_t stride = ColumnStride<T>(n);
  LINALGD_ASSIGN_OR_RETURN(
      const Tensor scratch,
      AllocateTensor({DTypeOf<T>(), {kColumnPadding + pass.columns * stride}}));
  T* const columns = reinterpret_cast<T*>(scratch.bytes.data()) + kColumnPadding;
  std::fill(columns - kColumnPadding, columns, T{0});

  T* column = columns;
  for (const Piece& piece : pass.pieces) {
    const View& b = piece.item->inputs[1];
    Transpose(sizeof(T), b.as<const T>() + piece.first, RightHandSides(*b.spec), column, stride, n,
              piece.count);
    for (int64_t c = 0; c < piece.count; ++c, column += stride) {
      std::fill(column + n, column + stride, T{0});
    }
  }
  for (const Attributes& phase : phases) {
    Substitute({phase, *pass.matrix().spec, n}, pass.matrix().as<const T>(),
               {columns, stride, pass.columns}, pool);
  }
  column = columns;
  for (const Piece& piece : pass.pieces) {
    const View& x = piece.item->outputs[0];
    Transpose(sizeof(T), column, stride, x.as<T>() + piece.first, RightHandSides(*x.spec),
              piece.count, n);
    column += piece.count * stride;
  }
  return absl::OkStatus();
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
  const std::vector<Pass> passes = FormPasses(launch);
  std::mutex faults_mutex;
  const auto run_pass = [&](int64_t index) {
    const Pass& pass = passes[index];
    const absl::Status status = RunPass<T>(pass, phases, n, pool);
    if (status.ok()) return;
    const std::lock_guard lock(faults_mutex);
    for (const Piece& piece : pass.pieces) piece.item->fault = status;
  };
  int64_t columns = 0;
  for (const Pass& pass : passes) columns += pass.columns;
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
