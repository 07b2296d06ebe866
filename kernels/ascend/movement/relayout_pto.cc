// Changes of layout: copies of a band of each line, transposes, and a triangle's mirror image.

#include "kernels/ascend/runtime/vector_core.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

constexpr uint32_t kLineBytes = kBlockLength * sizeof(float);

// The on-chip buffer.
constexpr uint32_t kSource = kOwnBytes;
constexpr uint32_t kTransposed = kSource + kBlockLines * kLineBytes;
constexpr uint32_t kScratch = kTransposed + kBlockLines * kLineBytes;
static_assert(kScratch + kBlockLines * kLineBytes <= kOnChipBytes);

using Block = Grid<float, kBlockLines, kBlockLength>;
using Transposed = Grid<float, kBlockLength, kBlockLines>;

AICORE int64_t AddressOf(const Lines& lines, int64_t line, int64_t index, int64_t bytes = 4) {
  return lines.address + bytes * (line * (lines.linear + lines.quadratic * line) / 2 + index);
}

AICORE void Work(const CopyItem& item, Units units) {
  const int64_t runs = item.units / item.lines;
  const int64_t bytes = item.element_bytes;
  if (item.from.address == 0) {
    auto zeros = TileAt<Grid<int32_t, 1, kCopyBytes / 4>>(kSource, 1, kCopyBytes / 4);
    HAND_OVER(PIPE_S, PIPE_V);
    VECTOR(TEXPANDS(zeros, 0));
    HAND_OVER(PIPE_V, PIPE_S);
  }
  for (int64_t unit = units.first; unit < item.units; unit += units.step) {
    const int64_t line = unit / runs;
    const int64_t first = Greater(0, line + item.lowest) + unit % runs * (kCopyBytes / bytes);
    const int64_t left = Lesser(item.length, line + item.highest + 1) - first;
    if (left <= 0) continue;
    auto run = TileAt<Grid<uint8_t, 1, kCopyBytes>>(kSource, 1, Lesser(kCopyBytes, left * bytes));
    if (item.from.address != 0) Fetch(run, AddressOf(item.from, line, first, bytes));
    Store(run, AddressOf(item.to, line, first, bytes));
  }
}

// Parts of `lines` lines from `line`. The first has the elements from `begin` to `end`, and each of
// those moves on by its step from one line to the next.
struct Trapezoid {
  int64_t line;
  int64_t lines;
  int64_t begin;
  int64_t end;
  int64_t begin_step;
  int64_t end_step;
};

// Each line's part goes to the start of its row of the block.
AICORE Block FetchBlock(const Lines& from, const Trapezoid& part) {
  const bool even = from.quadratic == 0 && part.begin_step == 0 && part.end_step == 0;
  auto block = TileAt<Block>(kSource, part.lines, part.end - part.begin);
  HAND_OVER(PIPE_S, PIPE_MTE2);
  if (even) Load(block, AddressOf(from, part.line, part.begin), from.linear / 2);
  for (int64_t j = 0; !even && j < part.lines; ++j) {
    const int64_t begin = part.begin + j * part.begin_step;
    auto row = TileAt<Grid<float, 1, kBlockLength>>(kSource + j * kLineBytes, 1,
                                                    part.end + j * part.end_step - begin);
    Load(row, AddressOf(from, part.line + j, begin));
  }
  HAND_OVER(PIPE_MTE2, PIPE_S);
  return block;
}

AICORE void StoreTransposed(Block& block, const Lines& to, int64_t line, int64_t index) {
  auto transposed = TileAt<Transposed>(kTransposed, block.GetValidCol(), block.GetValidRow());
  auto scratch = TileAt<Transposed>(kScratch, block.GetValidCol(), block.GetValidRow());
  HAND_OVER(PIPE_S, PIPE_V);
  VECTOR(TTRANS(transposed, block, scratch));
  HAND_OVER(PIPE_V, PIPE_S);
  Store(transposed, AddressOf(to, index, line), to.linear / 2);
}

AICORE void Work(const TransposeItem& item, Units units) {
  const int64_t across = DivideUp(item.length, kBlockLength);
  for (int64_t unit = units.first; unit < item.units; unit += units.step) {
    const int64_t line = unit / across * kBlockLines;
    const int64_t index = unit % across * kBlockLength;
    Block block = FetchBlock(item.from, {line, Lesser(kBlockLines, item.lines - line), index,
                                         Lesser(item.length, index + kBlockLength), 0, 0});
    StoreTransposed(block, item.to, line, index);
  }
}

// A load cannot start in the middle of 32 bytes, so the scalar pipe puts these entries in place.
AICORE void MirrorDiagonal(const MirrorItem& item, int64_t line, int64_t size) {
  const bool starts = item.from_diagonal != 0;
  Block block = FetchBlock(item.from, starts ? Trapezoid{line, size, line, line + size, 1, 0}
                                             : Trapezoid{line, size, line, line + 1, 0, 1});
  auto square = TileAt<Transposed>(kTransposed, size, size);
  for (int64_t j = 0; j < size; ++j) {
    const int64_t begin = starts ? j : 0;
    for (int64_t i = begin; i < (starts ? size : j + 1); ++i) {
      const float entry = block.GetValue(j * kBlockLength + i - begin);
      square.SetValue(j * kBlockLines + i, entry);
      square.SetValue(i * kBlockLines + j, entry);
    }
  }
  Store(square, AddressOf(item.to, line, line), item.to.linear / 2);
}

AICORE void Work(const MirrorItem& item, Units units) {
  // The units run across the lines first, so that the cores share the empty ones evenly.
  const int64_t strips = DivideUp(item.n, kBlockLines);
  for (int64_t unit = units.first; unit < item.units; unit += units.step) {
    const int64_t line = unit % strips * kBlockLines;
    const int64_t lines = Lesser(kBlockLines, item.n - line);
    if (unit < strips) {
      MirrorDiagonal(item, line, lines);
      continue;
    }
    const bool starts = item.from_diagonal != 0;
    const int64_t index = (starts ? line + lines : 0) + (unit / strips - 1) * kBlockLength;
    const int64_t end = Lesser(starts ? item.n : line, index + kBlockLength);
    if (index >= end) continue;
    Block block = FetchBlock(item.from, {line, lines, index, end, 0, 0});
    Store(block, AddressOf(item.to, line, index), item.to.linear / 2);
    StoreTransposed(block, item.to, line, index);
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

LINALGD_KERNEL(Copy, VectorCore)
LINALGD_KERNEL(Mirror, VectorCore)
LINALGD_KERNEL(Transpose, VectorCore)
