// What every PTO kernel shares: its entry, its flags and the dealing of units to cores. Device code
// is C++17 with no lambdas and no library calls.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/ascend/runtime/kernel_abi.h"
#include "pto/pto-inst.hpp"

// A build for the host supplies its own.
#ifndef LINALGD_LAUNCH
// clang-format off
#define LINALGD_LAUNCH(kernel, core, blocks, stream, ...) kernel<<<blocks, nullptr, stream>>>(__VA_ARGS__)
// clang-format on
#endif

// Defines a kernel and its launcher. `core` is VectorCore or CubeCore, and the file must have a
// function Work(const name##Item&, Units).
#define LINALGD_KERNEL(name, core)                                                              \
  __global__ AICORE void Linalgd##name(uint32_t blocks, __gm__ int64_t* items, int32_t count) { \
    LINALGD_KERNEL_BODY(name, core)                                                             \
  }                                                                                             \
  void linalgd_launch_##name(uint32_t blocks, void* stream, int64_t* items, int32_t count) {    \
    LINALGD_LAUNCH(Linalgd##name, core, blocks, stream, blocks, items, count);                  \
  }

// Huawei's compiler reads each file twice, and PTO exists only in its pass for the device.
#if !defined(__CCE_AICORE__) && !defined(__CPU_SIM)
#define LINALGD_KERNEL_BODY(name, core)
#else
#define LINALGD_DEVICE_PASS 1

#define LINALGD_KERNEL_BODY(name, core)                                       \
  using namespace linalgd::ascend;                                            \
  for (Dealer<name##Item, core> dealer(blocks, items, count); dealer.Next();) \
    Work(dealer.item(), dealer.units());

// `to` waits for all that `from` has been given so far. PTO uses event 0 itself.
#define HAND_OVER(from, to)         \
  do {                              \
    set_flag(from, to, EVENT_ID1);  \
    wait_flag(from, to, EVENT_ID1); \
  } while (false)

// The two halves of that, for one of two buffers, with other work between them.
#define ANNOUNCE(from, to, buffer) set_flag(from, to, static_cast<event_t>(2 + (buffer)))
#define AWAIT(from, to, buffer) wait_flag(from, to, static_cast<event_t>(2 + (buffer)))

namespace linalgd::ascend {

// For A5's registers that repeat each load, in two nested loops: once in each.
constexpr uint64_t kNoLoops = 1 << 21 | 1;

AICORE inline int64_t Lesser(int64_t a, int64_t b) { return a < b ? a : b; }
AICORE inline int64_t Greater(int64_t a, int64_t b) { return a > b ? a : b; }
AICORE inline int64_t DivideUp(int64_t total, int64_t part) { return (total + part - 1) / part; }

// A tile at a byte address in its on-chip buffer, of which `rows` by `columns` is valid.
template <typename Tile>
AICORE inline Tile TileAt(uint32_t address, int64_t rows, int64_t columns) {
  Tile tile(static_cast<unsigned>(rows), static_cast<unsigned>(columns));
  TASSIGN(tile, address);
  return tile;
}

template <typename T>
AICORE inline __gm__ T* GlobalPointer(int64_t address) {
  return reinterpret_cast<__gm__ T*>(address);  // NOLINT(performance-no-int-to-ptr)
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
  return Global<T>(GlobalPointer<T>(address), {rows, columns}, {rows > 1 ? pitch : columns});
}

template <typename Tile>
AICORE inline void Load(Tile& tile, int64_t address, int64_t pitch = 0) {
  auto global = GlobalFor(tile, address, pitch);
  TLOAD(tile, global);
}

// This core's units of an item: `first`, and every `step`th after it.
struct Units {
  int64_t first;
  int64_t step;
};

// Deals the units of successive items to the blocks in turn. Blocks never exchange data.
template <typename Item, typename Core>
class Dealer {
 public:
  AICORE Dealer(uint32_t blocks, __gm__ int64_t* items, int32_t count)
      : core_(reinterpret_cast<int64_t>(items), count * kFields),
        count_(count),
        blocks_(blocks),
        next_(get_block_idx()) {}

  // Moves to the next item of which this block has a unit.
  AICORE bool Next() {
    while (++index_ < count_) {
      const int64_t units = core_.Field(index_ * kFields);
      first_ = next_;
      next_ = (next_ + blocks_ - units % blocks_) % blocks_;
      if (first_ >= units) continue;
      auto* fields = reinterpret_cast<int64_t*>(&item_);
      for (int64_t i = 0; i < kFields; ++i) fields[i] = core_.Field(index_ * kFields + i);
      return true;
    }
    return false;
  }

  AICORE const Item& item() const { return item_; }
  AICORE Units units() const { return {first_, blocks_}; }

 private:
  static constexpr int64_t kFields = sizeof(Item) / sizeof(int64_t);

  Core core_;
  const int64_t count_;
  const int64_t blocks_;
  int64_t next_;
  int64_t index_ = -1;
  int64_t first_ = 0;
  Item item_{};
};

}  // namespace linalgd::ascend

#endif
