// The order of arithmetic that substitution keeps, for one right-hand side as for many.
//
// Unknowns are solved a block at a time. Each subtracts the terms of its own block one by one, in
// solving order, and is divided by its pivot. Before that it subtracts those of earlier blocks:
// - where the matrix's lines are columns, one by one too;
// - where they are rows, as one dot product for each segment. That is summed in solving order in
//   the lanes of one vector, which are then added in a fixed tree.

#if defined(LINALGD_SUBSTITUTION_ORDER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_ORDER_INL_H_
#undef LINALGD_SUBSTITUTION_ORDER_INL_H_
#else
#define LINALGD_SUBSTITUTION_ORDER_INL_H_
#endif

#include <algorithm>
#include <array>

#include "kernels/cpu/runtime/simd-inl.h"
#include "kernels/ops/solve/triangle.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// A multiple of the vector width, so that no vector has to stop short.
template <typename T>
constexpr int64_t kBlock = std::max<int64_t>(8, kLanes<T>);

// Long enough to hide the cost of adding up the lanes, and short enough that a tile's rows stay in
// L1 while many right-hand sides go over them once for each lane.
constexpr int64_t kSegment = 512;

// The most columns that are subtracted for one load and store of a tile of x.
constexpr int64_t kMaxStrip = 32;

template <typename T>
constexpr int64_t kCacheLine = 64 / sizeof(T);

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// A matrix seen by "positions", which count the unknowns in solving order, whichever way that runs.
// If n is not a multiple of the block, the short block goes where no vector along a line crosses
// it: last for rows, and first for columns.
template <typename T, bool kByRows, bool kForward>
class Triangle {
 public:
  using Element = T;
  static constexpr bool kLinesAreRows = kByRows;
  static constexpr int64_t kStep = kForward ? 1 : -1;

  Triangle(const TriangleLayout& layout, const T* a) : layout_(layout), a_(a) {}

  int64_t n() const { return layout_.n(); }
  bool divides() const { return !layout_.unit_diagonal(); }

  Range WholeBlocks() const {
    const int64_t odd = n() & (kBlock<T> - 1);
    return kLinesAreRows ? Range{0, n() - odd} : Range{odd, n()};
  }
  Range ShortBlock() const {
    return kLinesAreRows ? Range{WholeBlocks().end, n()} : Range{0, WholeBlocks().begin};
  }

  int64_t Index(int64_t position) const { return kForward ? position : n() - 1 - position; }
  Range Indices(Range positions) const {
    return kForward ? positions : Range{n() - positions.end, n() - positions.begin};
  }

  // For `count` positions that start `ahead` of some position: their lowest index, less its index.
  static constexpr int64_t Lowest(int64_t ahead, int64_t count) {
    return kForward ? ahead : 1 - ahead - count;
  }
  // Where the i-th of `count` positions stands when they are ordered by index.
  static constexpr int64_t Place(int64_t i, int64_t count) { return kForward ? i : count - 1 - i; }

  // To be indexed as x is.
  const T* Line(int64_t position) const { return a_ + layout_.LineOffset(Index(position)); }

  // Those from `position` on, each at that position's index. Differences cost less than products.
  template <int kCount>
  HWY_INLINE std::array<const T*, kCount> Lines(int64_t position) const {
    std::array<const T*, kCount> lines;
    lines[0] = Line(position) + Index(position);
    int64_t gap = kStep * layout_.LineGap(Index(position) - (kForward ? 0 : 1));
    LINALGD_UNROLL for (int i = 1; i < kCount; ++i, gap += layout_.quadratic()) {
      lines[i] = lines[i - 1] + gap;
    }
    return lines;
  }

  // The same for a block that may be short, whose last line stands in for those that it lacks.
  std::array<const T*, kBlock<T>> PaddedLines(Range block) const {
    std::array<const T*, kBlock<T>> lines;
    for (int64_t i = 0; i < kBlock<T>; ++i) {
      lines[i] = Line(std::min(block.begin + i, block.end - 1)) + Index(block.begin);
    }
    return lines;
  }

  // Entry (i, j) of the diagonal block whose lines these are.
  static HWY_INLINE T InBlock(const T* const* lines, int64_t i, int64_t j) {
    return kLinesAreRows ? lines[i][j * kStep] : lines[j][i * kStep];
  }

 private:
  const TriangleLayout layout_;
  const T* const a_;
};

// to[r] = from[r] - the sum of the lanes of sums[r], for four rows.
template <typename T>
HWY_INLINE void SubtractLaneSums(const Vector<T>* sums, const T* from, T* to) {
  ReduceFour(
      hn::ScalableTag<T>(), sums, [](auto a, auto b) HWY_ATTR { return hn::Add(a, b); },
      [&](auto d, auto totals, int r)
          HWY_ATTR { hn::StoreU(hn::Sub(hn::LoadU(d, from + r), totals), d, to + r); });
}

// ReduceFour's tree, where each lane's sums are a vector of their own.
template <typename T>
HWY_INLINE Vector<T> SumByLane(Vector<T>* sums) {
  constexpr int kPerBlock = std::min<int>(kLanes<T>, 16 / sizeof(T));
  LINALGD_UNROLL for (int block = 0; block < kLanes<T>; block += kPerBlock) {
    Vector<T>* const lanes = sums + block;
    LINALGD_UNROLL for (int half = kPerBlock / 2; half > 0; half /= 2) {
      LINALGD_UNROLL for (int l = 0; l < half; ++l) lanes[l] = hn::Add(lanes[l], lanes[l + half]);
    }
  }
  LINALGD_UNROLL for (int half = kLanes<T> / 2; half >= kPerBlock; half /= 2) {
    LINALGD_UNROLL for (int l = 0; l < half; l += kPerBlock) {
      sums[l] = hn::Add(sums[l], sums[l + half]);
    }
  }
  return sums[0];
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
