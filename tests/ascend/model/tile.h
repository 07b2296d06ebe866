// The model's tiles and global tensors, spelled as PTO spells them.
#pragma once

#include <cstdint>

#include "tests/ascend/model/core.h"

namespace pto {

inline constexpr int DYNAMIC = -1;

enum class TileType : uint8_t { Vec };
enum class BLayout : uint8_t { RowMajor, ColMajor };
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
template <TileType, typename T, int kRows, int kColumns, BLayout kLayout, int kValidRows,
          int kValidColumns>
class Tile {
 public:
  using DType = T;
  using Core = linalgd::model::Core;
  using Access = linalgd::model::Access;
  static constexpr int Rows = kRows;
  static constexpr int Cols = kColumns;
  static constexpr bool isRowMajor = kLayout == BLayout::RowMajor;

  static_assert(kValidRows == DYNAMIC && kValidColumns == DYNAMIC);
  static_assert((isRowMajor ? kColumns : kRows) * sizeof(T) % 32 == 0,
                "a tile's line is whole blocks");
  static_assert(isRowMajor || kColumns == 1, "only a single column is modelled column-major");

  Tile(unsigned rows, unsigned columns) : rows_(rows), columns_(columns) {
    linalgd::model::Require(rows <= kRows && columns <= kColumns, "a tile's valid part exceeds it");
  }

  unsigned GetValidRow() const { return rows_; }
  unsigned GetValidCol() const { return columns_; }

  T GetValue(uint32_t offset) { return *Scalar(Access::kRead, offset); }
  void SetValue(uint32_t offset, T value) { *Scalar(Access::kWrite, offset) = value; }

  // --- For the model's instructions.

  void Assign(int64_t address) {
    Core::Current().CheckPlacement(address, sizeof(T) * kRows * kColumns);
    address_ = address;
  }
  int64_t address() const { return address_; }

  // The valid part of a row, for the instruction last issued.
  T* Row(Access access, unsigned row) const {
    linalgd::model::Require(rows_ > 0 && columns_ > 0, "a valid extent is 0");
    return At(access, row * kColumns, columns_);
  }

 private:
  T* At(Access access, uint32_t offset, uint32_t count) const {
    linalgd::model::Require(address_ >= 0, "a tile has no address");
    return reinterpret_cast<T*>(
        Core::Current().Touch(access, address_ + offset * sizeof(T), count * sizeof(T)));
  }

  T* Scalar(Access access, uint32_t offset) {
    linalgd::model::Require(offset < kRows * kColumns, "an element lies outside its tile");
    Core::Current().Issue(linalgd::model::kScalar);
    return At(access, offset, 1);
  }

  unsigned rows_;
  unsigned columns_;
  int64_t address_ = -1;
};

template <int...>
struct Shape {
  int64_t rows;
  int64_t columns;
};

template <int...>
struct Stride {
  int64_t pitch;
};

template <typename T, typename ShapeType, typename StrideType>
struct GlobalTensor {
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
