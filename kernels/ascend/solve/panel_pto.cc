// Substitution in one diagonal block of a triangle. The scalar pipe divides for one unknown of each
// right-hand side, and the vector pipe takes that unknown's column from the rest. No instruction
// mixes two right-hand sides, so neither their bits nor their NaNs reach each other.

#include "kernels/ascend/runtime/quotient.h"
#include "kernels/ascend/runtime/vector_core.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

constexpr int kStripColumns = 32;  // Of the triangle. One strip loads while the last is applied.
constexpr int kVector = 64;        // The floats that the vector pipe takes at once.
constexpr uint32_t kRowBytes = kMaxPanel * sizeof(float);

// The on-chip buffer.
constexpr uint32_t kResiduals = kOwnBytes;
constexpr uint32_t kUnknowns = kResiduals + kMaxGroup * kRowBytes;
constexpr uint32_t kStrips = kUnknowns + kMaxGroup * kRowBytes;
// A strip's tile starts part of the way along its first row, so it needs one more.
constexpr uint32_t kStripBytes = (kStripColumns + 1) * kRowBytes;
static_assert(kStrips + 2 * kStripBytes <= kOnChipBytes);

using Row = Grid<float, 1, kMaxPanel>;
using Group = Grid<float, kMaxGroup, kMaxPanel>;
using StripTile = Grid<float, kStripColumns, kMaxPanel>;

class PanelSolver {
 public:
  AICORE PanelSolver(const PanelItem& item, int64_t unit)
      : item_(item),
        first_(unit * item.group),
        count_(Lesser(item.group, item.count - first_)),
        strips_(DivideUp(item.size, kStripColumns)) {}

  // Returns the first row with a zero pivot, or -1. It looks even with no right-hand side.
  AICORE int64_t Solve() {
    const int64_t x = item_.x + 4 * first_ * item_.x_pitch;
    auto residuals = TileAt<Group>(kResiduals, count_, item_.size);
    if (count_ > 0) Fetch(residuals, x, item_.x_pitch);
    StartLoading(StripOf(0));
    for (int64_t index = 0; index < strips_; ++index) {
      if (index + 1 < strips_) StartLoading(StripOf(index + 1));
      const Strip strip = StripOf(index);
      AWAIT(PIPE_MTE2, PIPE_S, strip.buffer);
      for (int64_t i = 0; i < strip.columns; ++i)
        Eliminate(strip, item_.forward != 0 ? i : strip.columns - 1 - i);
    }
    if (count_ == 0) return zero_pivot_;
    auto unknowns = TileAt<Group>(kUnknowns, count_, item_.size);
    Store(unknowns, x, item_.x_pitch);
    if (item_.negated == 0) return zero_pivot_;
    HAND_OVER(PIPE_S, PIPE_V);
    VECTOR(TMULS(unknowns, unknowns, -1.0F));
    HAND_OVER(PIPE_V, PIPE_S);
    Store(unknowns, item_.negated + 4 * first_ * item_.size, item_.size);
    return zero_pivot_;
  }

 private:
  // Some columns of the triangle, and the rows that they have between them.
  struct Strip {
    int64_t first_column;
    int64_t columns;
    int64_t first_row;
    int64_t rows;
    int buffer;

    AICORE uint32_t Address(int64_t column, int64_t row) const {
      return kStrips + buffer * kStripBytes + column * kRowBytes + 4 * row;
    }
  };

  // `index` counts in solving order.
  AICORE Strip StripOf(int64_t index) const {
    const bool forward = item_.forward != 0;
    const int64_t first = kStripColumns * (forward ? index : strips_ - 1 - index);
    const int64_t columns = Lesser(kStripColumns, item_.size - first);
    return {first, columns, forward ? first : 0, forward ? item_.size - first : first + columns,
            static_cast<int>(index % 2)};
  }

  AICORE void StartLoading(const Strip& strip) const {
    auto tile = TileAt<StripTile>(strip.Address(0, strip.first_row), strip.columns, strip.rows);
    StartLoad(strip.buffer, tile,
              item_.block + 4 * (strip.first_column * item_.block_pitch + strip.first_row),
              item_.block_pitch);
  }

  AICORE void Eliminate(const Strip& strip, int64_t column) {
    const int64_t j = strip.first_column + column;
    const bool divides = item_.unit_diagonal == 0;
    auto whole = TileAt<Row>(strip.Address(column, 0), 1, item_.size);
    const float pivot = divides ? whole.GetValue(j) : 1;
    if (pivot == 0 && (zero_pivot_ < 0 || j < zero_pivot_)) zero_pivot_ = j;

    auto residuals = TileAt<Group>(kResiduals, count_, item_.size);
    auto unknowns = TileAt<Group>(kUnknowns, count_, item_.size);
    float solved[kMaxGroup];
    for (int64_t r = 0; r < count_; ++r) {
      const float residual = residuals.GetValue(r * kMaxPanel + j);
      solved[r] = divides ? Quotient(residual, pivot) : residual;
      unknowns.SetValue(r * kMaxPanel + j, solved[r]);
    }

    // A part of a vector would cost a second instruction and two changes of mask. Whole ones spoil
    // only residuals that have been used already, or that lie past the block.
    const int64_t begin = item_.forward != 0 ? (j + 1) / kVector * kVector : 0;
    const int64_t length = DivideUp(item_.forward != 0 ? item_.size : j, kVector) * kVector - begin;
    if (length == 0) return;
    auto entries = TileAt<Row>(strip.Address(column, begin), 1, length);
    HAND_OVER(PIPE_S, PIPE_V);
    for (int64_t r = 0; r < count_; ++r) {
      auto rest = TileAt<Row>(kResiduals + r * kRowBytes + 4 * begin, 1, length);
      TAXPY(rest, entries, -solved[r]);
    }
    HAND_OVER(PIPE_V, PIPE_S);
  }

  const PanelItem& item_;
  const int64_t first_;
  const int64_t count_;
  const int64_t strips_;
  int64_t zero_pivot_ = -1;
};

AICORE void Work(const PanelItem& item, Units units) {
  for (int64_t unit = units.first; unit < item.units; unit += units.step) {
    const int64_t zero_pivot = PanelSolver(item, unit).Solve();
    if (unit == 0 && item.zero_pivot != 0) StoreWord(item.zero_pivot, zero_pivot);
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

LINALGD_KERNEL(Panel, VectorCore)

// The library needs this in one of its files.
int32_t linalgd_kernel_abi_version() { return linalgd::ascend::kKernelAbiVersion; }
