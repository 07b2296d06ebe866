// The model's tiles and global tensors, spelled as PTO spells them.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

#include "tests/ascend/model/core.h"

namespace pto {

inline constexpr int DYNAMIC = -1;

enum class TileType : uint8_t { Vec, Mat, Left, Right, Acc };  // In the order of model::Buffer.
enum class BLayout : uint8_t { RowMajor, ColMajor };
enum class SLayout : uint8_t { NoneBox, RowMajor, ColMajor };
enum class Layout : uint8_t { ND, DN };
enum class AtomicType : uint8_t { AtomicNone, AtomicAdd };
enum class DivAlgorithm : uint8_t { DEFAULT, HIGH_PRECISION };
enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_ROUND,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_TRUNC
};
enum class SaturationMode : uint8_t { ON, OFF };

// Only tiles with both valid extents given at run time are modelled.
template <TileType kType, typename T, int kRows, int kColumns, BLayout kLayout, int kValidRows,
          int kValidColumns, SLayout kFragments = SLayout::NoneBox, int kFragmentBytes = 512>
class Tile {
 public:
  using DType = T;
  using Core = linalgd::model::Core;
  using Access = linalgd::model::Access;
  static constexpr TileType Loc = kType;
  static constexpr int Rows = kRows;
  static constexpr int Cols = kColumns;
  static constexpr bool isRowMajor = kLayout == BLayout::RowMajor;

  static_assert(kValidRows == DYNAMIC && kValidColumns == DYNAMIC);
  static_assert((isRowMajor ? kColumns : kRows) * sizeof(T) % 32 == 0,
                "a tile's line is whole blocks");
  static_assert(kType != TileType::Vec || isRowMajor || kColumns == 1,
                "only a single column is modelled column-major");
  static_assert(kType == TileType::Vec ||
                    (std::is_same_v<T, float> && kRows % 16 == 0 && kColumns % 16 == 0),
                "a cube core's tile is whole fragments of float32, whichever way it is read");
  static_assert(kFragments == (kType == TileType::Vec ? SLayout::NoneBox
                               : isRowMajor           ? SLayout::ColMajor
                                                      : SLayout::RowMajor),
                "fragments run across their tile");
  static_assert(kFragmentBytes == (kType == TileType::Acc ? 1024 : 512));

  Tile(unsigned rows, unsigned columns) : rows_(rows), columns_(columns) {
    linalgd::model::Require(rows <= kRows && columns <= kColumns, "a tile's valid part exceeds it");
  }

  unsigned GetValidRow() const { return rows_; }
  unsigned GetValidCol() const { return columns_; }

  T GetValue(uint32_t offset) { return *Scalar(Access::kRead, offset); }
  void SetValue(uint32_t offset, T value) { *Scalar(Access::kWrite, offset) = value; }
  void SetKAligned(bool aligned) { k_aligned_ = aligned; }

  // --- For the model's instructions.

  void Assign(int64_t address) {
    Core::Current().CheckPlacement(kBuffer, address, sizeof(T) * kRows * kColumns);
    address_ = address;
  }
  int64_t address() const { return address_; }
  std::optional<bool> k_aligned() const { return k_aligned_; }

  // The valid part of a row, for the instruction last issued.
  T* Row(Access access, unsigned row) const { return At(access, row * kColumns, columns_); }
  // The same for all of a cube core's tile.
  T* Whole(Access access) const { return At(access, 0, rows_ * columns_); }

 private:
  static constexpr auto kBuffer = static_cast<linalgd::model::Buffer>(kType);

  T* At(Access access, uint32_t offset, uint32_t count) const {
    linalgd::model::Require(rows_ > 0 && columns_ > 0, "a valid extent is 0");
    linalgd::model::Require(address_ >= 0, "a tile has no address");
    return reinterpret_cast<T*>(
        Core::Current().Touch(access, kBuffer, address_ + offset * sizeof(T), count * sizeof(T)));
  }

  T* Scalar(Access access, uint32_t offset) {
    static_assert(kType == TileType::Vec, "the scalar pipe cannot reach this buffer");
    linalgd::model::Require(offset < kRows * kColumns, "an element lies outside its tile");
    Core::Current().Issue(linalgd::model::kScalar);
    return At(access, offset, 1);
  }

  unsigned rows_;
  unsigned columns_;
  int64_t address_ = -1;
  std::optional<bool> k_aligned_;
};

// Only the compact forms are modelled, since no other may have a valid part smaller than itself.
template <typename T, int kRows, int kColumns, int kValidRows, int kValidColumns>
using TileLeftCompact = Tile<TileType::Left, T, kRows, kColumns, BLayout::ColMajor, kValidRows,
                             kValidColumns, SLayout::RowMajor>;
template <typename T, int kRows, int kColumns, int kValidRows, int kValidColumns>
using TileRightCompact = Tile<TileType::Right, T, kRows, kColumns, BLayout::RowMajor, kValidRows,
                              kValidColumns, SLayout::ColMajor>;
template <typename T, int kRows, int kColumns, int kValidRows, int kValidColumns>
using TileAccCompact = Tile<TileType::Acc, T, kRows, kColumns, BLayout::ColMajor, kValidRows,
                            kValidColumns, SLayout::RowMajor, 1024>;

template <int...>
struct Shape {
  int64_t rows;
  int64_t columns;
};

template <int...>
struct Stride {
  int64_t pitch;
};

template <typename T, typename ShapeType, typename StrideType, Layout kLayout = Layout::ND>
struct GlobalTensor {
  static constexpr Layout layout = kLayout;

  GlobalTensor(T* first, ShapeType extents, StrideType strides)
      : data(first), shape(extents), stride(strides) {}

  T* data;
  ShapeType shape;
  StrideType stride;
};

template <typename TileT>
void TASSIGN(TileT& tile, int64_t address) {
  tile.Assign(address);
}

}  // namespace pto
