// Where a tiled copy keeps each entry of its triangle.
//
// Rows and columns count in solving order, so every variant becomes a lower triangle, which is
// padded with the identity to whole micro-panels. A micro-panel is a few vectors' worth of rows.
// For each segment of columns in turn, the copy has each micro-panel's part of it, a column after
// another. The micro-panel's diagonal square, if it lies there, comes last.
#if defined(LINALGD_SUBSTITUTION_TILED_LAYOUT_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_TILED_LAYOUT_INL_H_
#undef LINALGD_SUBSTITUTION_TILED_LAYOUT_INL_H_
#else
#define LINALGD_SUBSTITUTION_TILED_LAYOUT_INL_H_
#endif

#include "kernels/cpu/solve/order-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

template <typename T>
class TiledLayout {
 public:
  static constexpr int64_t kHeight = std::max(2 * kLanes<T>, kBlock<T>);  // Of a micro-panel.
  static constexpr int64_t kHeader = kCacheLine<T>;                       // It holds n.

  explicit TiledLayout(const TriangleLayout& layout)
      : rows_(DivideUp(layout.n(), kHeight) * kHeight), by_lane_(layout.lines_are_rows()) {}

  int64_t rows() const { return rows_; }
  int64_t elements() const { return ElementsBefore(rows_); }
  Range SegmentFrom(int64_t begin) const { return {begin, std::min(rows_, begin + kSegment)}; }

  // Where the micro-panel from row `top` has its part of the segment from column `begin`.
  int64_t Offset(int64_t top, int64_t begin) const {
    const int64_t beside = std::min(top - begin, kSegment);
    return ElementsBefore(begin) + beside * (beside + kHeight) / 2 +
           (top - begin - beside) * kSegment;
  }

  // Where the j-th of a segment's first `count` columns stands among them. For dot products, the
  // columns whose terms go to one lane come together.
  int64_t Place(int64_t j, int64_t count) const {
    return by_lane_ ? j % kLanes<T> * (count / kLanes<T>)+j / kLanes<T> : j;
  }

 private:
  int64_t ElementsBefore(int64_t column) const {
    return kHeader + column * rows_ - column * (column - kHeight) / 2;
  }

  const int64_t rows_;
  const bool by_lane_;
};

// Like a solve, it reads nothing outside the triangle, nor a unit diagonal.
template <typename T>
void FillTiledCopy(const TriangleLayout& layout, const T* a, T* copy) {
  constexpr int64_t kHeight = TiledLayout<T>::kHeight;
  const TiledLayout<T> tiled(layout);
  *reinterpret_cast<int64_t*>(copy) = layout.n();
  const auto fill_column = [&](int64_t top, int64_t j, T* to) {
    for (int64_t i = top; i < top + kHeight; ++i) {
      const bool stored = i < layout.n() && (j < i || (j == i && !layout.unit_diagonal()));
      *to++ = stored ? a[layout.Offset(layout.Unknown(i), layout.Unknown(j))] : i == j ? 1 : 0;
    }
  };
  for (int64_t begin = 0; begin < tiled.rows(); begin += kSegment) {
    for (int64_t top = begin; top < tiled.rows(); top += kHeight) {
      T* const panel = copy + tiled.Offset(top, begin);
      const int64_t count = std::min(top - begin, kSegment);
      for (int64_t j = 0; j < count; ++j)
        fill_column(top, begin + j, panel + tiled.Place(j, count) * kHeight);
      for (int64_t j = 0; count < kSegment && j < kHeight; ++j)
        fill_column(top, top + j, panel + (count + j) * kHeight);
    }
  }
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
