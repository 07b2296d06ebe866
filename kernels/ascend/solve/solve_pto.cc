// solve_triangular in float32. Each vector core takes whole right-hand sides, so a column's bits do
// not depend on its batch.
//
// x is solved in panels that fit on the chip. Within a panel, blocks of eight unknowns are solved
// by the scalar pipe, and the vector pipe applies their eight lines to the rest while the next
// eight lines load. Blocks start on multiples of eight because a tile must start on 32 bytes.

#include "kernels/ascend/runtime/tiles.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

constexpr int kPanel = 2048;
constexpr int kBlock = 8;
constexpr int kStagedRows = 256;
constexpr uint32_t kPanelBytes = kPanel * sizeof(float);

// The on-chip buffer.
constexpr uint32_t kUnknowns = 0;                      // The panel being solved.
constexpr uint32_t kKnowns = kUnknowns + kPanelBytes;  // An earlier panel.
constexpr uint32_t kSumScratch = kKnowns + kPanelBytes;
constexpr uint32_t kStaging =
    kSumScratch + kPanelBytes;  // A strided column, a block for each element.
constexpr uint32_t kLines = kStaging + kStagedRows * kBlockBytes;   // Two buffers of eight.
constexpr uint32_t kTriangles = kLines + 2 * kBlock * kPanelBytes;  // Likewise.
constexpr uint32_t kSums = kTriangles + 2 * kBlock * kBlockBytes;
constexpr uint32_t kScalars = kSums + kBlock * kBlockBytes;
static_assert(kScalars + 3 * kBlockBytes <= kOnChipBytes);

using Line = Grid<float, 1, kPanel>;
using Short = Grid<float, 1, kBlock>;
using Staging = Grid<float, kStagedRows, kBlock>;

struct Span {
  int64_t begin;
  int64_t end;

  AICORE int64_t size() const { return end - begin; }
};

// Part `step` of `whole`, counting in solving order.
AICORE Span PartOf(Span whole, int64_t width, int64_t step, bool forward) {
  const int64_t begin =
      whole.begin + width * (forward ? step : DivideUp(whole.size(), width) - 1 - step);
  return {begin, Lesser(whole.end, begin + width)};
}

// Brings a value to within 2^±59, and returns how many factors of 2^90 that took out of it.
AICORE int TakeScale(float& value) {
  const float magnitude = value < 0 ? -value : value;
  const int scale = magnitude < 0x1p-40F ? -1 : magnitude > 0x1p40F ? 1 : 0;
  if (scale != 0) value *= scale < 0 ? 0x1p90F : 0x1p-90F;
  return scale;
}

// The divider may flush subnormal operands and results, so it is given none.
AICORE float Divide(float value, float pivot) {
  int scale = TakeScale(value);
  scale -= TakeScale(pivot);
  auto dividend = TileAt<Short>(kScalars, 1, 1);
  auto divisor = TileAt<Short>(kScalars + kBlockBytes, 1, 1);
  auto result = TileAt<Short>(kScalars + 2 * kBlockBytes, 1, 1);
  dividend.SetValue(0, value);
  divisor.SetValue(0, pivot);
  HAND_OVER(PIPE_S, PIPE_V);
  DivideTiles(result, dividend, divisor);
  HAND_OVER(PIPE_V, PIPE_S);
  float quotient = result.GetValue(0);
  for (; scale > 0; --scale) quotient *= 0x1p90F;
  for (; scale < 0; ++scale) quotient *= 0x1p-90F;
  return quotient;
}

class ColumnSolver {
 public:
  AICORE ColumnSolver(const Item& item, int64_t column, int64_t n, bool forward, bool unit)
      : item_(item),
        column_(column),
        n_(n),
        forward_(forward),
        unit_(unit),
        lines_are_rows_(item.fields[kSolveLinesAreRows] != 0),
        lines_follow_diagonal_(forward != lines_are_rows_) {}

  // Returns the first row with a zero pivot, or -1.
  AICORE int32_t Solve() {
    for (int64_t p = 0; p < DivideUp(n_, kPanel); ++p) {
      const Span panel = PartOf({0, n_}, kPanel, p, forward_);
      Gather(item_.fields[kSolveB], panel, kUnknowns);
      for (int64_t q = 0; q < p; ++q) {
        const Span known = PartOf({0, n_}, kPanel, q, forward_);
        Gather(item_.fields[kSolveX], known, kKnowns);
        Sweep(panel, known);
      }
      Sweep(panel, panel);
      Scatter(panel);
    }
    return static_cast<int32_t>(zero_pivot_);
  }

 private:
  // Eight lines, and the part of them that lies outside the diagonal block.
  struct Step {
    Span lines;
    Span part;
    bool on_diagonal;
    int buffer;
  };

  AICORE int64_t columns() const { return item_.fields[kSolveColumns]; }
  AICORE int64_t ColumnAddress(int64_t tensor, int64_t row) const {
    return tensor + 4 * (row * columns() + column_);
  }
  AICORE int64_t LineAddress(int64_t line, int64_t index) const {
    const int64_t offset =
        line * (item_.fields[kSolveLinear] + item_.fields[kSolveQuadratic] * line) / 2;
    return item_.fields[kSolveA] + 4 * (offset + index);
  }
  static AICORE Line LineTile(const Step& step, int64_t i) {
    return TileAt<Line>(kLines + (step.buffer * kBlock + i) * kPanelBytes, 1, step.part.size());
  }
  static AICORE Short TriangleTile(const Step& step, int64_t i, int64_t size) {
    return TileAt<Short>(kTriangles + (step.buffer * kBlock + i) * kBlockBytes, 1, size);
  }

  // A job with no columns still has its pivots checked, on a column of zeros that is never stored.
  AICORE void Gather(int64_t tensor, Span rows, uint32_t to) const {
    auto panel = TileAt<Line>(to, 1, rows.size());
    for (int64_t first = 0; first < rows.size(); first += kStagedRows) {
      const int64_t count = Lesser(kStagedRows, rows.size() - first);
      auto staging = TileAt<Staging>(kStaging, count, 1);
      if (columns() > 0) Fetch(staging, ColumnAddress(tensor, rows.begin + first), columns());
      for (int64_t i = 0; i < count; ++i)
        panel.SetValue(first + i, columns() > 0 ? staging.GetValue(i * kBlock) : 0.0F);
    }
  }

  AICORE void Scatter(Span rows) const {
    auto panel = TileAt<Line>(kUnknowns, 1, rows.size());
    for (int64_t first = 0; columns() > 0 && first < rows.size(); first += kStagedRows) {
      const int64_t count = Lesser(kStagedRows, rows.size() - first);
      auto staging = TileAt<Staging>(kStaging, count, 1);
      for (int64_t i = 0; i < count; ++i) staging.SetValue(i * kBlock, panel.GetValue(first + i));
      Store(staging, ColumnAddress(item_.fields[kSolveX], rows.begin + first), columns());
    }
  }

  AICORE Step StepOf(Span panel, Span known, int64_t index) const {
    const Span lines = PartOf(lines_are_rows_ ? panel : known, kBlock, index, forward_);
    const bool on_diagonal = panel.begin == known.begin;
    Span part = lines_are_rows_ ? known : panel;
    if (on_diagonal)
      part = lines_follow_diagonal_ ? Span{lines.end, panel.end} : Span{panel.begin, lines.begin};
    return {lines, part, on_diagonal, static_cast<int>(index % 2)};
  }

  // Subtracts what `known` contributes to `panel`. If they are the same, that solves it.
  AICORE void Sweep(Span panel, Span known) {
    const int64_t steps = DivideUp(lines_are_rows_ ? panel.size() : known.size(), kBlock);
    const uint32_t knowns = panel.begin == known.begin ? kUnknowns : kKnowns;
    StartLoading(StepOf(panel, known, 0));
    for (int64_t index = 0; index < steps; ++index) {
      if (index + 1 < steps) StartLoading(StepOf(panel, known, index + 1));
      const Step step = StepOf(panel, known, index);
      AWAIT_LOAD(step.buffer);
      if (lines_are_rows_)
        SubtractDots(step, knowns + 4 * (step.part.begin - known.begin),
                     step.lines.begin - panel.begin);
      if (step.on_diagonal) SolveBlock(step, step.lines.begin - panel.begin);
      if (!lines_are_rows_)
        SubtractLines(step, knowns + 4 * (step.lines.begin - known.begin),
                      step.part.begin - panel.begin);
    }
  }

  // The part of line `i` that is inside a diagonal block of `size`, and may be read.
  AICORE Span InBlock(int64_t i, int64_t size) const {
    const int64_t skipped = unit_ ? 1 : 0;
    return lines_follow_diagonal_ ? Span{i + skipped, size} : Span{0, i + 1 - skipped};
  }

  AICORE void StartLoading(const Step& step) const {
    HAND_OVER(PIPE_S, PIPE_MTE2);
    for (int64_t i = 0; i < step.lines.size(); ++i) {
      if (step.part.size() > 0) {
        auto line = LineTile(step, i);
        Load(line, LineAddress(step.lines.begin + i, step.part.begin));
      }
      const Span inside = InBlock(i, step.lines.size());
      if (step.on_diagonal && inside.size() > 0) {
        auto corner = TriangleTile(step, i, inside.size());
        Load(corner, LineAddress(step.lines.begin + i, step.lines.begin + inside.begin));
      }
    }
    ANNOUNCE_LOAD(step.buffer);
  }

  // Each of the unknowns from `first` loses its line's dot product with the values at `knowns`.
  static AICORE void SubtractDots(const Step& step, uint32_t knowns, int64_t first) {
    if (step.part.size() == 0) return;
    auto known = TileAt<Line>(knowns, 1, step.part.size());
    auto scratch = TileAt<Line>(kSumScratch, 1, step.part.size());
    HAND_OVER(PIPE_S, PIPE_V);
    for (int64_t i = 0; i < step.lines.size(); ++i) {
      auto line = LineTile(step, i);
      auto sum = TileAt<Short>(kSums + i * kBlockBytes, 1, 1);
      VECTOR(TMUL(line, line, known));
      VECTOR(TROWSUM(sum, line, scratch));
    }
    HAND_OVER(PIPE_V, PIPE_S);
    auto unknowns = TileAt<Short>(kUnknowns + 4 * first, 1, kBlock);
    auto sums = TileAt<Grid<float, kBlock, kBlock>>(kSums, kBlock, 1);
    for (int64_t i = 0; i < step.lines.size(); ++i)
      unknowns.SetValue(i, unknowns.GetValue(i) - sums.GetValue(i * kBlock));
  }

  // The unknowns from `first` lose each line times its value at `knowns`.
  static AICORE void SubtractLines(const Step& step, uint32_t knowns, int64_t first) {
    if (step.part.size() == 0) return;
    auto known = TileAt<Short>(knowns, 1, kBlock);
    auto unknowns = TileAt<Line>(kUnknowns + 4 * first, 1, step.part.size());
    HAND_OVER(PIPE_S, PIPE_V);
    for (int64_t i = 0; i < step.lines.size(); ++i) {
      auto line = LineTile(step, i);
      VECTOR(TAXPY(unknowns, line, -known.GetValue(i)));
    }
    HAND_OVER(PIPE_V, PIPE_S);
  }

  // op(A)'s entry at a row and column of the diagonal block.
  AICORE float Entry(const Step& step, int64_t row, int64_t column) const {
    const int64_t line = lines_are_rows_ ? row : column;
    const int64_t along = lines_are_rows_ ? column : row;
    return TriangleTile(step, line, kBlock)
        .GetValue(along - InBlock(line, step.lines.size()).begin);
  }

  AICORE void SolveBlock(const Step& step, int64_t first) {
    const int64_t size = step.lines.size();
    auto unknowns = TileAt<Short>(kUnknowns + 4 * first, 1, kBlock);
    for (int64_t solved = 0; solved < size; ++solved) {
      const int64_t row = forward_ ? solved : size - 1 - solved;
      float value = unknowns.GetValue(row);
      for (int64_t earlier = 0; earlier < solved; ++earlier) {
        const int64_t column = forward_ ? earlier : size - 1 - earlier;
        value -= Entry(step, row, column) * unknowns.GetValue(column);
      }
      if (!unit_) {
        const float pivot = Entry(step, row, row);
        const int64_t index = step.lines.begin + row;
        if (pivot == 0 && (zero_pivot_ < 0 || index < zero_pivot_)) zero_pivot_ = index;
        value = Divide(value, pivot);
      }
      unknowns.SetValue(row, value);
    }
  }

  const Item& item_;
  const int64_t column_;
  const int64_t n_;
  const bool forward_;
  const bool unit_;
  const bool lines_are_rows_;
  const bool lines_follow_diagonal_;  // Else they lead up to it.
  int64_t zero_pivot_ = -1;
};

AICORE void SolveItems(uint32_t blocks, __gm__ int64_t* items, int32_t count,
                       __gm__ int32_t* zero_pivots, int64_t n, bool forward, bool unit) {
  Dealer dealer(blocks);
  for (int32_t index = 0; index < count; ++index) {
    const Item item = FetchItem(items, index, kScalars);
    const int64_t columns = item.fields[kSolveColumns] > 0 ? item.fields[kSolveColumns] : 1;
    for (int64_t column = dealer.FirstOf(columns); column < columns; column += blocks) {
      const int32_t zero_pivot = ColumnSolver(item, column, n, forward, unit).Solve();
      if (column > 0) continue;
      auto report = TileAt<Grid<int32_t, 1, kBlock>>(kScalars, 1, 1);
      report.SetValue(0, zero_pivot);
      Store(report, reinterpret_cast<int64_t>(zero_pivots + index));
    }
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

__global__ AICORE void LinalgdSolve(uint32_t blocks, __gm__ int64_t* items, int32_t count,
                                    __gm__ int32_t* zero_pivots, int64_t n, int32_t forward,
                                    int32_t unit_diagonal) {
#ifdef LINALGD_DEVICE_PASS
  linalgd::ascend::SolveItems(blocks, items, count, zero_pivots, n, forward != 0,
                              unit_diagonal != 0);
#endif
}

void linalgd_launch_solve(uint32_t blocks, void* stream, int64_t* items, int32_t count,
                          int32_t* zero_pivots, int64_t n, int32_t forward, int32_t unit_diagonal) {
  LINALGD_LAUNCH(LinalgdSolve, blocks, stream, blocks, items, count, zero_pivots, n, forward,
                 unit_diagonal);
}

int32_t linalgd_kernel_abi_version() { return linalgd::ascend::kKernelAbiVersion; }
