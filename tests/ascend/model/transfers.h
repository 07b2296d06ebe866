// The PTO instructions that move tiles from and to device memory, with the hardware's limits.
#pragma once

#include <cstring>

#include "tests/ascend/model/intrinsics.h"
#include "tests/ascend/model/tile.h"

namespace pto {
namespace detail {

// Returns where the host keeps the first line, after the checks that loads and stores share.
template <typename TileT, typename Global>
std::byte* IssueTransfer(linalgd::model::Pipe pipe, const TileT& tile, const Global& global) {
  using namespace linalgd::model;
  constexpr auto kWidth = static_cast<int64_t>(sizeof(typename TileT::DType));
  constexpr bool kByColumns = Global::layout == Layout::DN;
  static_assert(kByColumns == (TileT::isRowMajor != (TileT::Loc == TileType::Vec)),
                "the tile's layout does not suit the tensor's");
  const auto [rows, columns] = global.shape;
  const int64_t lines = kByColumns ? columns : rows;
  const int64_t length = kByColumns ? rows : columns;
  const int64_t pitch = global.stride.pitch;
  Require(rows == tile.GetValidRow() && columns == tile.GetValidCol(),
          "a transfer's shapes differ");
  Require(lines >= 1 && lines <= 4095 && length >= 1,
          "a transfer takes 1 to 4095 rows, none empty");
  const int64_t most =
      TileT::Loc == TileType::Mat ? 65535 : std::min<int64_t>(INT32_MAX, UINT32_MAX / kWidth);
  Require(pitch >= length && pitch <= most, "a transfer's pitch is out of range");
  Require(reinterpret_cast<uintptr_t>(global.data) % kWidth == 0,
          "a device address is not aligned to its element");
  Core& core = Core::Current();
  core.Issue(pipe);
  return core.TouchGlobal(pipe == kLoad ? Access::kRead : Access::kWrite, global.data,
                          ((lines - 1) * pitch + length) * kWidth, lines * length * kWidth);
}

}  // namespace detail

// On a vector core, the rest of each row's last block becomes garbage.
template <typename TileT, typename Global>
void TLOAD(TileT& tile, Global& global) {
  using namespace linalgd::model;
  using T = typename TileT::DType;
  static_assert(TileT::Loc == TileType::Vec || TileT::Loc == TileType::Mat);
  const T* from = reinterpret_cast<const T*>(detail::IssueTransfer(kLoad, tile, global));
  const int64_t pitch = global.stride.pitch;
  const unsigned columns = tile.GetValidCol();
  T* const whole = TileT::Loc == TileType::Mat ? tile.Whole(Access::kWrite) : nullptr;
  for (unsigned r = 0; r < tile.GetValidRow(); ++r) {
    T* const row = whole != nullptr ? whole + r * columns : tile.Row(Access::kWrite, r);
    if constexpr (Global::layout == Layout::DN) {
      for (unsigned c = 0; c < columns; ++c) row[c] = from[c * pitch + r];
    } else {
      std::memcpy(row, from + r * pitch, columns * sizeof(T));
    }
    if (whole == nullptr)
      std::memset(static_cast<void*>(row + columns), 0xFF,
                  -(columns * sizeof(T)) % Core::kBlockBytes);
  }
}

template <typename TileT, typename Global, AtomicType kAtomic = AtomicType::AtomicNone>
void TSTORE(Global& global, TileT& tile) {
  using namespace linalgd::model;
  using T = typename TileT::DType;
  constexpr bool kFromCube = TileT::Loc == TileType::Acc;
  static_assert(TileT::Loc == TileType::Vec || kFromCube);
  Require(!Core::Current().modes().atomic, "stores may still be atomic");
  T* to = reinterpret_cast<T*>(detail::IssueTransfer(kFromCube ? kFix : kStore, tile, global));
  const unsigned columns = tile.GetValidCol();
  const T* const whole = kFromCube ? tile.Whole(Access::kRead) : nullptr;
  for (unsigned r = 0; r < tile.GetValidRow(); ++r, to += global.stride.pitch) {
    const T* const row = kFromCube ? whole + r * columns : tile.Row(Access::kRead, r);
    if constexpr (kAtomic == AtomicType::AtomicAdd) {
      for (unsigned c = 0; c < columns; ++c) to[c] += row[c];
    } else {
      std::memcpy(to, row, columns * sizeof(T));
    }
  }
}

}  // namespace pto
