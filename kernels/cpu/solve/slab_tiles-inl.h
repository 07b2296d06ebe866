// The inner kernels for right-hand sides in slabs.

#if defined(LINALGD_SUBSTITUTION_SLAB_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_SLAB_TILES_INL_H_
#undef LINALGD_SUBSTITUTION_SLAB_TILES_INL_H_
#else
#define LINALGD_SUBSTITUTION_SLAB_TILES_INL_H_
#endif

#include <span>

#include "kernels/cpu/solve/prefetch-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// A tile is kRows rows of kVectors vectors of unknowns, held in registers. In memory its rows
// follow one another, by index.
template <typename T, int kRows, int kVectors>
class Tile {
 public:
  static constexpr int64_t kWidth = kVectors * kLanes<T>;

  // rows[r] -= lines[j][index + r] * known[j * kStep], for one j after another.
  template <int64_t kStep>
  static HWY_INLINE void SubtractTerms(std::span<const T* const> lines, int64_t index,
                                       const T* known, T* rows, Ahead<T> ahead) {
    Tile tile;
    tile.ForEach([&](Vector<T>& v, int64_t at) HWY_ATTR { v = hn::Load(kD, rows + at); });
#pragma GCC unroll 2
    for (const T* line : lines) {
      ahead.Step();
      tile.template Accumulate<true>([&](int r) { return line[index + r]; }, known);
      known += kStep * kWidth;
    }
    tile.ForEach([&](Vector<T>& v, int64_t at) HWY_ATTR { hn::Store(v, kD, rows + at); });
  }

  // rows[r] -= the dot product of lines[r] and x, over the indices of one segment. Each lane takes
  // its own Ahead from `prefetcher`.
  template <int64_t kStep, class Prefetcher>
  static HWY_INLINE void SubtractDots(const T* const* lines, Range segment, const T* x, T* rows,
                                      Prefetcher& prefetcher) {
    Vector<T> by_lane[kRows * kVectors][kLanes<T>];
    for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
      Tile tile;
      tile.ForEach([&](Vector<T>& v, int64_t) HWY_ATTR { v = hn::Zero(kD); });
      Ahead<T> ahead = prefetcher.Next();
      int64_t j = lane + (kStep > 0 ? segment.begin : segment.end - kLanes<T>);
      const int64_t end = j + kStep * segment.size();
#pragma GCC unroll 2
      for (; j != end; j += kStep * kLanes<T>) {
        ahead.Step();
        tile.template Accumulate<false>([&](int r) { return lines[r][j]; }, x + j * kWidth);
      }
      tile.ForEach([&](Vector<T>& v, int64_t at) HWY_ATTR { by_lane[at / kLanes<T>][lane] = v; });
    }
    for (int i = 0; i < kRows * kVectors; ++i) {
      T* const at = rows + i * kLanes<T>;
      hn::Store(hn::Sub(hn::Load(kD, at), SumByLane<T>(by_lane[i])), kD, at);
    }
  }

 private:
  static constexpr hn::ScalableTag<T> kD{};

  // GCC gives an implicit constructor the wrong target.
  HWY_INLINE Tile() {}  // NOLINT(modernize-use-equals-default)

  template <typename Visit>
  HWY_INLINE void ForEach(const Visit& visit) {
    LINALGD_UNROLL for (int i = 0; i < kRows * kVectors; ++i) visit(sums_[i], i * kLanes<T>);
  }

  template <bool kSubtract, typename Entry>
  HWY_INLINE void Accumulate(const Entry& entry_of_row, const T* known) {
    Vector<T> factors[kVectors];
    LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) factors[v] =
        hn::Load(kD, known + v * kLanes<T>);
    LINALGD_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector<T> m = hn::Set(kD, entry_of_row(r));
      LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
        Vector<T>& sum = sums_[r * kVectors + v];
        sum = kSubtract ? hn::NegMulAdd(m, factors[v], sum) : hn::MulAdd(m, factors[v], sum);
      }
    }
  }

  Vector<T> sums_[kRows * kVectors];
};

// Solves a diagonal block for one vector of right-hand sides, whose rows are `width` apart.
// Everything known before it has been subtracted.
template <class Matrix, typename T>
HWY_INLINE void SolveBlockOfVectors(const Matrix& matrix, const T* const* lines, Range block, T* x,
                                    int64_t width) {
  const hn::ScalableTag<T> d;
  const int64_t first = matrix.Index(block.begin);
  Vector<T> solved[kBlock<T>];
  LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) {
    if (i >= block.size()) break;
    T* const row = x + (first + i * Matrix::kStep) * width;
    Vector<T> value = hn::Load(d, row);
    LINALGD_UNROLL for (int j = 0; j < i; ++j) {
      value = hn::NegMulAdd(hn::Set(d, Matrix::InBlock(lines, i, j)), solved[j], value);
    }
    solved[i] = matrix.divides() ? hn::Div(value, hn::Set(d, Matrix::InBlock(lines, i, i))) : value;
    hn::Store(solved[i], d, row);
  }
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
