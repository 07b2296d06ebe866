// The one kernel of the cube cores: a float32 matrix product. The solves, matmul, cholesky and
// nearest all use it.
//
// Four pipes form a chain. MTE2 loads the operands' next chunk of k into one of two buffers in L1,
// MTE1 moves the other to L0A and L0B, M adds their product to L0C, and FIX stores the finished
// tile. An entry's terms are added in an order that depends on k alone, so its bits do not depend
// on the other rows and columns, or on the tiles.

#include "kernels/ascend/runtime/kernel.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

constexpr int kChunk = 64;  // With kProductColumns it fills L0B, as a whole tile fills L0C.
constexpr uint32_t kLeftBytes = kProductRows * kChunk * sizeof(float);
constexpr uint32_t kBufferBytes = kLeftBytes + kChunk * kProductColumns * sizeof(float);

// Starts a cube core. It has no buffer that the scalar pipe can read, so the table of items is read
// in place, past the cache.
class CubeCore {
 public:
  AICORE CubeCore(int64_t table, int64_t /*fields*/) : table_(table) {
    // These modes outlast the kernel that set them. HF32 would keep only 11 bits of each operand.
    constexpr int kHf32Bit = 46;
    set_atomic_none();
    set_ctrl(sbitset0(get_ctrl(), kHf32Bit));
#ifdef PTO_NPU_ARCH_A5
    set_loop_size_outtol1(kNoLoops);
#endif
  }

  AICORE int64_t Field(int64_t index) const {
    return static_cast<int64_t>(ld_dev(GlobalPointer<uint64_t>(table_ + 8 * index), 0));
  }

 private:
  const int64_t table_;
};

// A part of op(operand) in L1, whose fragments run as the operand does in device memory.
template <int kRows, int kColumns, bool kTransposed>
using Staged =
    pto::Tile<pto::TileType::Mat, float, kRows, kColumns,
              kTransposed ? pto::BLayout::RowMajor : pto::BLayout::ColMajor, pto::DYNAMIC,
              pto::DYNAMIC, kTransposed ? pto::SLayout::ColMajor : pto::SLayout::RowMajor, 512>;
using ByColumns = pto::GlobalTensor<float, pto::Shape<1, 1, 1, pto::DYNAMIC, pto::DYNAMIC>,
                                    pto::Stride<1, 1, 1, 1, pto::DYNAMIC>, pto::Layout::DN>;

// Only compact tiles lay out a valid part as the multiplier expects it.
using Left = pto::TileLeftCompact<float, kProductRows, kChunk, pto::DYNAMIC, pto::DYNAMIC>;
using Right = pto::TileRightCompact<float, kChunk, kProductColumns, pto::DYNAMIC, pto::DYNAMIC>;
using Sums = pto::TileAccCompact<float, kProductRows, kProductColumns, pto::DYNAMIC, pto::DYNAMIC>;

template <bool kTransposed, typename Tile>
AICORE void LoadPart(Tile& tile, const Operand& operand, int64_t row, int64_t column) {
  if constexpr (kTransposed) {
    const int64_t rows = tile.GetValidRow();
    const int64_t columns = tile.GetValidCol();
    ByColumns global(GlobalPointer<float>(operand.address + 4 * (column * operand.pitch + row)),
                     {rows, columns}, {columns > 1 ? operand.pitch : rows});
    TLOAD(tile, global);
  } else {
    Load(tile, operand.address + 4 * (row * operand.pitch + column), operand.pitch);
  }
}

template <bool kTransposedA, bool kTransposedB>
class Multiplier {
 public:
  AICORE explicit Multiplier(const ProductItem& item) : item_(item) {}

  AICORE void Run(Units units) {
    const int64_t across = DivideUp(item_.n, item_.tile_columns);
    for (int64_t unit = units.first; unit < item_.units; unit += units.step) {
      const int64_t row = unit / across * kProductRows;
      const int64_t column = unit % across * item_.tile_columns;
      if (item_.lower == 0 || column < row + kProductRows) MakeTile(row, column);
    }
    for (int64_t buffer = 0; buffer < Lesser(chunks_, 2); ++buffer) AwaitBuffer(buffer);
  }

 private:
  static AICORE void AwaitBuffer(int64_t buffer) { AWAIT(PIPE_MTE1, PIPE_MTE2, buffer); }

  AICORE void MakeTile(int64_t row, int64_t column) {
    auto sums = TileAt<Sums>(0, Lesser(kProductRows, item_.m - row),
                             Lesser(item_.tile_columns, item_.n - column));
    for (int64_t first = 0; first < item_.k; first += kChunk) AddChunk(sums, row, first, column);
    auto global =
        GlobalFor(sums, item_.c.address + 4 * (row * item_.c.pitch + column), item_.c.pitch);
    HAND_OVER(PIPE_M, PIPE_FIX);
    if (item_.accumulate != 0) {
      pto::TSTORE<Sums, Global<float>, pto::AtomicType::AtomicAdd>(global, sums);
    } else {
      TSTORE(global, sums);
    }
    HAND_OVER(PIPE_FIX, PIPE_M);
  }

  AICORE void AddChunk(Sums& sums, int64_t row, int64_t first, int64_t column) {
    const int64_t rows = sums.GetValidRow();
    const int64_t columns = sums.GetValidCol();
    const int64_t depth = Lesser(kChunk, item_.k - first);
    const int64_t buffer = chunks_ % 2;
    auto a = TileAt<Staged<kProductRows, kChunk, kTransposedA>>(buffer * kBufferBytes, rows, depth);
    auto b = TileAt<Staged<kChunk, kProductColumns, kTransposedB>>(
        buffer * kBufferBytes + kLeftBytes, depth, columns);
    if (chunks_++ >= 2) AwaitBuffer(buffer);
    LoadPart<kTransposedA>(a, item_.a, row, first);
    LoadPart<kTransposedB>(b, item_.b, first, column);
    ANNOUNCE(PIPE_MTE2, PIPE_MTE1, buffer);

    auto left = TileAt<Left>(0, rows, depth);
    auto right = TileAt<Right>(0, depth, columns);
    // On A2/A3, a transposing move pads k to 16, and the multiplier must know.
    left.SetKAligned(kTransposedA);
    right.SetKAligned(false);
    AWAIT(PIPE_MTE2, PIPE_MTE1, buffer);
    TMOV(left, a);
    TMOV(right, b);
    ANNOUNCE(PIPE_MTE1, PIPE_MTE2, buffer);

    HAND_OVER(PIPE_MTE1, PIPE_M);
    if (first == 0) {
      TMATMUL(sums, left, right);
    } else {
      TMATMUL_ACC(sums, sums, left, right);
    }
    HAND_OVER(PIPE_M, PIPE_MTE1);
  }

  const ProductItem& item_;
  int64_t chunks_ = 0;  // Loaded so far.
};

AICORE void Work(const ProductItem& item, Units units) {
  const bool a = item.a.transposed != 0;
  const bool b = item.b.transposed != 0;
  if (!a && !b) Multiplier<false, false>(item).Run(units);
  if (!a && b) Multiplier<false, true>(item).Run(units);
  if (a && !b) Multiplier<true, false>(item).Run(units);
  if (a && b) Multiplier<true, true>(item).Run(units);
}

}  // namespace
}  // namespace linalgd::ascend
#endif

LINALGD_KERNEL(Product, CubeCore)
