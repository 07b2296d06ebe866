// Factors in the output itself, a column of tiles at a time. BLAS works on dense copies of single
// tiles, so a packed matrix is never unpacked whole.

#include <algorithm>
#include <memory>

#include "kernels/cpu/factor/copy_triangle.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/runtime/blas.h"
#include "kernels/cpu/stacks/lanes.h"
#include "kernels/ops/factor/cholesky.h"
#include "kernels/ops/solve/triangle.h"

namespace linalgd::cpu {
namespace {

// Large enough that copying a tile costs a twentieth of multiplying by it.
constexpr int64_t kTile = 256;

// Sees the named triangle as a lower one, L. An upper factor is then its transpose.
template <typename T>
class Factoring {
 public:
  Factoring(const TriangleLayout& layout, T* factor)
      : layout_(layout), factor_(factor), n_(layout.n()), pitch_(std::min(n_, kTile)) {}

  absl::Status Run(const Executor& executor) const {
    Tile pivots = NewTile();
    for (int64_t column = 0; column < n_ && !executor.ShouldStop(); column += kTile) {
      const int64_t tiles = DivideUp(n_ - column, kTile);
      if (column > 0) {
        executor.ParallelFor(
            tiles, [&](int64_t i) { SubtractEarlier(column + i * kTile, column, executor); });
        if (executor.ShouldStop()) break;
      }
      Load(column, column, pivots);
      const int64_t good = FactorLower(MatrixOf(pivots), Size(column));
      if (good < Size(column)) return NotPositiveDefiniteAt(column + good);
      Store(column, column, pivots);
      executor.ParallelFor(tiles - 1, [&](int64_t i) {
        const int64_t row = column + (i + 1) * kTile;
        Tile tile = NewTile();
        Load(row, column, tile);
        DivideByTranspose(MatrixOf(tile), MatrixOf(pivots), Size(row), kTile);
        Store(row, column, tile);
      });
    }
    return absl::OkStatus();
  }

 private:
  using Tile = std::vector<T>;

  Tile NewTile() const { return Tile(pitch_ * pitch_); }
  int64_t Size(int64_t first) const { return std::min(kTile, n_ - first); }
  Matrix<T> MatrixOf(Tile& tile) const { return {tile.data(), pitch_, !layout_.lines_are_rows()}; }

  // Calls `copy` with each line's part of the tile: in the factor, its offset in a copy, its
  // length.
  void ForEachLine(int64_t row, int64_t column, const auto& copy) const {
    const bool rows = layout_.lines_are_rows();
    const int64_t first_line = rows ? row : column;
    const int64_t start = rows ? column : row;
    for (int64_t i = 0; i < Size(first_line); ++i) {
      const int64_t begin = row == column && !rows ? i : 0;
      const int64_t end = row == column && rows ? i + 1 : Size(start);
      copy(factor_ + layout_.LineOffset(first_line + i) + start + begin, i * pitch_ + begin,
           end - begin);
    }
  }

  void Load(int64_t row, int64_t column, Tile& tile) const {
    ForEachLine(row, column,
                [&](T* line, int64_t at, int64_t count) { std::copy_n(line, count, &tile[at]); });
  }

  void Store(int64_t row, int64_t column, const Tile& tile) const {
    ForEachLine(row, column,
                [&](T* line, int64_t at, int64_t count) { std::copy_n(&tile[at], count, line); });
  }

  void SubtractEarlier(int64_t row, int64_t column, const Executor& executor) const {
    Tile tile = NewTile();
    Tile left = NewTile();
    Tile above = NewTile();
    Load(row, column, tile);
    for (int64_t k = 0; k < column && !executor.ShouldStop(); k += kTile) {
      Load(row, k, left);
      if (row == column) {
        SubtractSquare(MatrixOf(left), MatrixOf(tile), Size(row), kTile);
      } else {
        Load(column, k, above);
        AddProduct<T>(-1, MatrixOf(left), MatrixOf(above).Transposed(), MatrixOf(tile), Size(row),
                      kTile, kTile);
      }
    }
    Store(row, column, tile);
  }

  const TriangleLayout layout_;
  T* const factor_;
  const int64_t n_;
  const int64_t pitch_;
};

template <typename T>
absl::Status Factor(const Attributes& attributes, const Problem& problem,
                    const Executor& executor) {
  const View a = problem.input(0);
  const View factor = problem.output(0);
  const TriangleLayout layout = LowerLayout(attributes, *factor.spec);
  CopyTriangle(a.as<const T>(), LowerLayout(attributes, *a.spec), factor.as<T>(), layout, executor);
  return Factoring<T>(layout, factor.as<T>()).Run(executor);
}

void Cholesky(Launch& launch, const Executor& executor) {
  const Attributes& attributes = *launch.attributes;
  ForEachGroup(launch, executor, IsSmall, [&](Problems problems, const Executor& group) {
    const Cores& cores = *problems.front().cores;
    if (IsSmall(cores)) {
      return CholeskyInLanes(LowerLayout(attributes, cores.inputs[0]),
                             LowerLayout(attributes, cores.outputs[0]), problems);
    }
    const bool single = cores.inputs[0].dtype == DType::kFloat32;
    ForEachProblem(problems, group, [&](const Problem& problem, const Executor& own) {
      return (single ? Factor<float> : Factor<double>)(attributes, problem, own);
    });
  });
}

}  // namespace

std::vector<Kernel> CholeskyKernels() { return {{"cholesky", Cholesky}}; }

}  // namespace linalgd::cpu
