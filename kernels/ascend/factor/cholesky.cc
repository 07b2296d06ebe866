// The blocked Cholesky factorisation, in a square whose rows become those of the lower factor. For
// each panel, one vector core factors the diagonal block, all of them solve for the rows below it,
// and the cube cores take those rows' products from what is left.

#include "kernels/ops/factor/cholesky.h"

#include <algorithm>

#include "kernels/ascend/kernels.h"
#include "kernels/ascend/movement/relayout.h"
#include "kernels/ascend/product/product.h"
#include "kernels/ascend/solve/panel.h"

namespace linalgd::ascend {
namespace {

struct Matrix {
  int64_t panels() const { return DivideUp(n, kMaxFactor); }
  int64_t At(int64_t row, int64_t column) const {
    return square + 4 * (row * SquarePitch(n) + column);
  }
  Lines rows() const { return Rows(square, SquarePitch(n)); }

  LaunchItem* job;
  int64_t n;
  int64_t square = 0;
  int64_t negated = 0;
  int64_t bad_pivots = 0;  // One for each panel.
};

void AddPanel(std::span<const Matrix> matrices, int64_t panel, const AscendStream& stream,
              Program& program) {
  const int64_t first = panel * kMaxFactor;
  const int64_t next = first + kMaxFactor;
  std::vector<FactorItem> blocks;
  std::vector<PanelItem> solves;
  std::vector<ProductItem> updates;
  for (const Matrix& a : matrices) {
    if (first >= a.n) continue;
    const int64_t pitch = SquarePitch(a.n);
    blocks.push_back(
        {1, a.At(first, first), pitch, std::min(next, a.n) - first, a.bad_pivots + 8 * panel});
    if (next >= a.n) continue;
    solves.push_back(Grouped({.block = a.At(first, first),
                              .block_pitch = pitch,
                              .size = kMaxFactor,
                              .forward = true,
                              .x = a.At(next, first),
                              .x_pitch = pitch,
                              .count = a.n - next,
                              .negated = a.negated},
                             stream.vector_cores()));
    updates.push_back(Tiled({.a = {a.negated, kMaxFactor},
                             .b = {a.At(next, first), pitch, /*transposed=*/true},
                             .c = {a.At(next, next), pitch},
                             .m = a.n - next,
                             .k = kMaxFactor,
                             .n = a.n - next,
                             .accumulate = true,
                             .lower = true},
                            stream.cube_cores()));
  }
  program.Add(blocks);
  program.Add(solves);
  program.Add(updates);
}

void AddOutputs(std::span<const Matrix> matrices, const Attributes& attributes, Program& program) {
  std::vector<MirrorItem> mirrors;
  std::vector<CopyItem> copies;
  for (const Matrix& a : matrices) {
    const View& factor = a.job->outputs[0];
    const TriangleLayout layout = LowerLayout(attributes, *factor.spec);
    const Lines to = LinesOf(AddressOf(factor), layout);
    // Such lines are the factor's columns.
    const bool starts = FromDiagonal(layout);
    if (starts) mirrors.push_back(Mirror(a.rows(), /*from_diagonal=*/false, a.rows(), a.n));
    copies.push_back(CopyBand(a.rows(), to, a.n, a.n, starts ? Band{0, a.n} : Band{-a.n, 0}));
    if (!layout.packed())
      copies.push_back(CopyBand({}, to, a.n, a.n, starts ? Band{-a.n, -1} : Band{1, a.n}));
  }
  program.Add(mirrors);
  program.Add(copies);
}

}  // namespace

bool CanFactor(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  return a.dtype == DType::kFloat32 && Get<bool>(attributes, "check_singular") &&
         (a.rank() == 0 || SquarePitch(*OrderOf("a", a)) <= kMaxCubePitch);
}

int64_t CholeskyScratch(InputSpecs inputs) {
  return SquareBytes(*OrderOf("a", inputs[0])) + inputs[0].bytes();
}

absl::Status Cholesky(Launch& launch, AscendStream& stream) {
  std::vector<Matrix> matrices;
  std::vector<MirrorItem> mirrors;
  int64_t panels = 0;
  for (LaunchItem& item : launch.items) {
    const View& given = item.inputs[0];
    Matrix& a = matrices.emplace_back(Matrix{&item, *OrderOf("a", *given.spec)});
    LINALGD_ASSIGN_OR_RETURN(a.square, stream.Scratch(SquareBytes(a.n)));
    LINALGD_ASSIGN_OR_RETURN(a.negated, stream.Scratch(a.panels() > 1 ? 4 * a.n * kMaxFactor : 0));
    LINALGD_ASSIGN_OR_RETURN(a.bad_pivots, stream.Scratch(8 * a.panels()));
    const TriangleLayout layout = LowerLayout(*launch.attributes, *given.spec);
    mirrors.push_back(
        Mirror(LinesOf(AddressOf(given), layout), FromDiagonal(layout), a.rows(), a.n));
    panels = std::max(panels, a.panels());
  }
  Program program;
  program.Add(mirrors);
  for (int64_t panel = 0; panel < panels; ++panel) AddPanel(matrices, panel, stream, program);
  AddOutputs(matrices, *launch.attributes, program);
  LINALGD_RETURN_IF_ERROR(stream.Run(program));
  for (const Matrix& a : matrices) {
    stream.Read(a.bad_pivots, a.panels(), [job = a.job](std::span<const int64_t> columns) {
      for (int64_t panel = std::ssize(columns); panel-- > 0;) {
        if (columns[panel] >= 0)
          job->fault = NotPositiveDefiniteAt(panel * kMaxFactor + columns[panel]);
      }
    });
  }
  return absl::OkStatus();
}

}  // namespace linalgd::ascend
