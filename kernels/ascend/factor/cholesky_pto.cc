// The Cholesky factor of one diagonal block, on one vector core. It works on the upper triangle,
// whose rows are contiguous.

#include "kernels/ascend/elementwise/functions.h"
#include "kernels/ascend/runtime/quotient.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

constexpr uint32_t kRowBytes = kMaxFactor * sizeof(float);

// The on-chip buffer.
constexpr uint32_t kPivot = kOwnBytes;
constexpr uint32_t kEntries = kPivot + kBlockBytes;
static_assert(kEntries + (kMaxFactor + 1) * kRowBytes <= ValuePool::kFirst);

using Square = Grid<float, kMaxFactor, kMaxFactor>;

AICORE float RootOf(float pivot) {
  ValuePool pool(1);
  const Floats operand(pool, kPivot);
  operand.tile().SetValue(0, pivot);
  HAND_OVER(PIPE_S, PIPE_V);
  const Floats root = Sqrt(operand);
  HAND_OVER(PIPE_V, PIPE_S);
  return root.tile().GetValue(0);
}

// A tile starts on 32 bytes, so this takes in a few entries below the diagonal, which nothing
// reads.
AICORE Grid<float, 1, kMaxFactor> RowFrom(int64_t row, int64_t column, int64_t size) {
  const int64_t begin = column / 8 * 8;
  return TileAt<Grid<float, 1, kMaxFactor>>(kEntries + row * kRowBytes + 4 * begin, 1,
                                            size - begin);
}

// Finishes row j of the factor, and takes its share from the later rows.
AICORE void Eliminate(Square& square, int64_t j, int64_t size) {
  const int64_t row = j * kMaxFactor;
  const float root = RootOf(square.GetValue(row + j));
  square.SetValue(row + j, root);
  float entries[kMaxFactor];
  for (int64_t i = j + 1; i < size; ++i) {
    entries[i] = Quotient(square.GetValue(row + i), root);
    square.SetValue(row + i, entries[i]);
  }
  HAND_OVER(PIPE_S, PIPE_V);
  for (int64_t i = j + 1; i < size; ++i) {
    auto later = RowFrom(i, i, size);
    auto finished = RowFrom(j, i, size);
    TAXPY(later, finished, -entries[i]);
  }
  HAND_OVER(PIPE_V, PIPE_S);
}

AICORE void Work(const FactorItem& item, Units /*units*/) {
  auto square = TileAt<Square>(kEntries, item.size, item.size);
  Fetch(square, item.block, item.pitch);
  int64_t j = 0;
  for (; j < item.size && square.GetValue(j * kMaxFactor + j) > 0; ++j)
    Eliminate(square, j, item.size);
  StoreWord(item.bad_pivot, j < item.size ? j : -1);
  for (int64_t row = 1; row < item.size; ++row) {
    for (int64_t column = 0; column < row; ++column)
      square.SetValue(row * kMaxFactor + column, square.GetValue(column * kMaxFactor + row));
  }
  Store(square, item.block, item.pitch);
}

}  // namespace
}  // namespace linalgd::ascend
#endif

LINALGD_KERNEL(Factor, VectorCore)
