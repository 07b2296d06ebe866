// What the PTO kernels share. Device code is C++17 with no lambdas and no library calls.
//
// The load, vector, store and scalar pipes run at once. These kernels keep one discipline: the
// scalar pipe is the hub, and data passes between two other pipes only by way of it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/ascend/runtime/kernel_abi.h"
#include "pto/pto-inst.hpp"

// A build for the host supplies its own.
#ifndef LINALGD_LAUNCH
// clang-format off
#define LINALGD_LAUNCH(kernel, blocks, stream, ...) kernel<<<blocks, nullptr, stream>>>(__VA_ARGS__)
// clang-format on
#endif

// Huawei's compiler reads each file twice, and PTO exists only in its pass for the device.
#if defined(__CCE_AICORE__) || defined(__CPU_SIM)
#define LINALGD_DEVICE_PASS 1

// `to` waits for all that `from` has been given so far. PTO uses event 0 itself.
#define HAND_OVER(from, to)         \
  do {                              \
    set_flag(from, to, EVENT_ID1);  \
    wait_flag(from, to, EVENT_ID1); \
  } while (false)

// A load into one of two buffers, which the scalar pipe awaits later.
#define ANNOUNCE_LOAD(buffer) set_flag(PIPE_MTE2, PIPE_S, static_cast<event_t>(2 + (buffer)))
#define AWAIT_LOAD(buffer) wait_flag(PIPE_MTE2, PIPE_S, static_cast<event_t>(2 + (buffer)))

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
// A2/A3 have 192 KiB on the chip, and PTO keeps the top 8 for itself.
constexpr uint32_t kOnChipBytes = 184 * 1024;

template <typename T, int kRows, int kColumns>
using Grid = pto::Tile<pto::TileType::Vec, T, kRows, kColumns, pto::BLayout::RowMajor, pto::DYNAMIC,
                       pto::DYNAMIC>;

AICORE inline int64_t Lesser(int64_t a, int64_t b) { return a < b ? a : b; }
AICORE inline int64_t DivideUp(int64_t total, int64_t part) { return (total + part - 1) / part; }

// A tile at a byte address in the on-chip buffer, of which `rows` by `columns` is valid.
template <typename Tile>
AICORE inline Tile TileAt(uint32_t address, int64_t rows, int64_t columns) {
  Tile tile(static_cast<unsigned>(rows), static_cast<unsigned>(columns));
  TASSIGN(tile, address);
  return tile;
}

template <typename T>
using Global = pto::GlobalTensor<T, pto::Shape<1, 1, 1, pto::DYNAMIC, pto::DYNAMIC>,
                                 pto::Stride<1, 1, 1, pto::DYNAMIC, 1>>;

// The device memory that matches a tile's valid part, with rows `pitch` elements apart.
template <typename Tile>
AICORE inline Global<typename Tile::DType> GlobalFor(Tile& tile, int64_t address, int64_t pitch) {
  using T = typename Tile::DType;
  const int64_t rows = tile.GetValidRow();
  const int64_t columns = tile.GetValidCol();
  return Global<T>(reinterpret_cast<__gm__ T*>(address),  // NOLINT(performance-no-int-to-ptr)
                   {rows, columns}, {rows > 1 ? pitch : columns});
}

template <typename Tile>
AICORE inline void Load(Tile& tile, int64_t address, int64_t pitch = 0) {
  auto global = GlobalFor(tile, address, pitch);
  TLOAD(tile, global);
}

// Stores what the scalar pipe wrote, and returns once the tile may be written again.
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

// A5's default divider may be one unit off.
template <typename Tile>
AICORE inline void DivideTiles(Tile& quotients, Tile& dividends, Tile& divisors) {
#ifdef PTO_NPU_ARCH_A5
  pto::TDIV<pto::DivAlgorithm::HIGH_PRECISION>(quotients, dividends, divisors);
#else
  TDIV(quotients, dividends, divisors);
#endif
}

template <int kFields>
struct Fields {
  int64_t fields[kFields];
};
using Item = Fields<kItemFields>;

// It goes through the on-chip buffer because a scalar read of device memory may hit a stale cache.
template <int kFields = kItemFields>
AICORE inline Fields<kFields> FetchItem(__gm__ int64_t* items, int32_t index, uint32_t scratch) {
  auto tile = TileAt<Grid<int64_t, 1, kFields>>(scratch, 1, kFields);
  Fetch(tile, reinterpret_cast<int64_t>(items + index * kFields));
  Fields<kFields> item;
  for (int i = 0; i < kFields; ++i) item.fields[i] = tile.GetValue(i);
  return item;
}

// Deals the units of successive items to the blocks in turn. Blocks never exchange data.
class Dealer {
 public:
  AICORE explicit Dealer(uint32_t blocks) : blocks_(blocks), next_(get_block_idx()) {}

  // This block's first unit of the next item; its others follow at intervals of `blocks`.
  AICORE int64_t FirstOf(int64_t units) {
    const int64_t first = next_;
    next_ = (next_ + blocks_ - units % blocks_) % blocks_;
    return first;
  }

 private:
  int64_t blocks_;
  int64_t next_;
};

}  // namespace linalgd::ascend

#endif
