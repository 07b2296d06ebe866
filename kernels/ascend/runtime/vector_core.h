// What the kernels of the vector cores share.
//
// The load, vector, store and scalar pipes run at once. These kernels keep one discipline: the
// scalar pipe is the hub, and data passes between two other pipes only by way of it.
#pragma once

#include "kernels/ascend/runtime/kernel.h"

#ifdef LINALGD_DEVICE_PASS

// A vector instruction whose result the next may use. A2/A3 need the barrier, and A5 rejects it.
#ifdef PTO_NPU_ARCH_A2A3
#define VECTOR(instruction) \
  do {                      \
    instruction;            \
    pipe_barrier(PIPE_V);   \
  } while (false)
#else
#define VECTOR(instruction) instruction
#endif

namespace linalgd::ascend {

constexpr uint32_t kBlockBytes = 32;  // Tiles and their rows start on these boundaries.
// The on-chip buffer starts with a part of the table of items and a few words on their way to or
// from device memory. The rest is the kernel's own.
constexpr int kHeldFields = 512;
constexpr uint32_t kWords = kHeldFields * sizeof(int64_t);
constexpr uint32_t kOwnBytes = kWords + kBlockBytes;
// A2/A3 have 192 KiB on the chip, and PTO keeps the top 8 for itself.
constexpr uint32_t kOnChipBytes = 184 * 1024;

template <typename T, int kRows, int kColumns>
using Grid = pto::Tile<pto::TileType::Vec, T, kRows, kColumns, pto::BLayout::RowMajor, pto::DYNAMIC,
                       pto::DYNAMIC>;

// One float for each row of a Grid, side by side.
template <int kRows>
using PerRow = pto::Tile<pto::TileType::Vec, float, kRows, 1, pto::BLayout::ColMajor, pto::DYNAMIC,
                         pto::DYNAMIC>;

using Words = Grid<int64_t, 1, kBlockBytes / sizeof(int64_t)>;

// Stores what the scalar pipe holds, and returns once the tile may be written again.
template <typename Tile>
AICORE inline void Store(Tile& tile, int64_t address, int64_t pitch = 0) {
  auto global = GlobalFor(tile, address, pitch);
  HAND_OVER(PIPE_S, PIPE_MTE3);
  TSTORE(global, tile);
  HAND_OVER(PIPE_MTE3, PIPE_S);
}

// Loads for the scalar pipe to read at once.
template <typename Tile>
AICORE inline void Fetch(Tile& tile, int64_t address, int64_t pitch = 0) {
  HAND_OVER(PIPE_S, PIPE_MTE2);
  Load(tile, address, pitch);
  HAND_OVER(PIPE_MTE2, PIPE_S);
}

// Starts a load into one of two buffers, which the scalar pipe awaits later. Each buffer has flags
// of its own, since a flag must not be set again before its wait has run.
template <typename Tile>
AICORE inline void StartLoad(int buffer, Tile& tile, int64_t address, int64_t pitch) {
  ANNOUNCE(PIPE_S, PIPE_MTE2, buffer);
  AWAIT(PIPE_S, PIPE_MTE2, buffer);
  Load(tile, address, pitch);
  ANNOUNCE(PIPE_MTE2, PIPE_S, buffer);
}

// Single words go through the on-chip buffer, because the scalar pipe's cache is not coherent.
AICORE inline void StoreWord(int64_t address, int64_t value) {
  auto word = TileAt<Words>(kWords, 1, 1);
  word.SetValue(0, value);
  Store(word, address);
}

AICORE inline int64_t FetchWord(int64_t address) {
  auto word = TileAt<Words>(kWords, 1, 1);
  Fetch(word, address);
  return word.GetValue(0);
}

AICORE inline bool IsNan(float x) { return x != x; }  // NOLINT(misc-redundant-expression)
AICORE inline bool IsFinite(float x) { return !IsNan(x * 0); }

// Starts a vector core, and reads its table of items from first to last.
class VectorCore {
 public:
  AICORE VectorCore(int64_t table, int64_t fields) : table_(table), fields_(fields) {
    // These modes outlast the kernel that set them, and an aborted one leaves them anyhow.
    set_atomic_none();
#ifdef PTO_NPU_ARCH_A2A3
    set_mask_norm();
    set_vector_mask(-1, -1);
#endif
#ifdef PTO_NPU_ARCH_A5
    set_loop_size_outtoub(kNoLoops);
#endif
  }

  AICORE int64_t Field(int64_t index) {
    if (index >= end_) {
      begin_ = index;
      end_ = Lesser(fields_, index + kHeldFields);
      auto held = Held();
      Fetch(held, table_ + index * 8);
    }
    return Held().GetValue(index - begin_);
  }

 private:
  AICORE Grid<int64_t, 1, kHeldFields> Held() const {
    return TileAt<Grid<int64_t, 1, kHeldFields>>(0, 1, end_ - begin_);
  }

  const int64_t table_;
  const int64_t fields_;
  int64_t begin_ = 0;
  int64_t end_ = 0;
};

}  // namespace linalgd::ascend

#endif
