// The inner kernels of substitution: x[rows] -= M[rows, known] * x[known] for one register tile,
// and the solve of one block on the diagonal. Compiled once for each SIMD target.

#if defined(LINALGD_SUBSTITUTION_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_TILES_INL_H_
#undef LINALGD_SUBSTITUTION_TILES_INL_H_
#else
#define LINALGD_SUBSTITUTION_TILES_INL_H_
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "kernels/cpu/simd-inl.h"
#include "kernels/cpu/substitution.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// Rows solved together on the diagonal. A multiple of the vector width, so no tile has a tail.
template <typename T>
constexpr int64_t kBlock = std::max<int64_t>(8, kLanes<T>);
static_assert(kBlock<float> <= kColumnPadding);

template <typename T>
constexpr int64_t kCacheLine = 64 / sizeof(T);

struct Range {
  int64_t begin;
  int64_t end;

  int64_t size() const { return end - begin; }
};

// --- Where lines are columns of M: each x[i] subtracts its terms one by one, in solving order.
// That order is the same however the work is cut up.

// `lines[j]` multiplies the unknown at index `first + j * step`.
template <typename T>
struct Strip {
  const T* const* lines;
  int64_t count;
  int64_t first;
  int64_t step;
};

constexpr int64_t kMaxStrip = 32;

// `factors[j * kColumns + c]` multiplies line j in column c.
template <int kVectors, int kColumns, typename T>
HWY_INLINE void SubtractScaledTile(const Strip<T>& strip, const T* HWY_RESTRICT factors,
                                   int64_t row, T* HWY_RESTRICT x, int64_t stride) {
  const hn::ScalableTag<T> d;
  Vector<T> sums[kColumns][kVectors];
  LINALGD_UNROLL for (int c = 0; c < kColumns; ++c) {
    LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[c][v] = hn::LoadU(d, x + c * stride + row + v * kLanes<T>);
    }
  }
  const T* const* const end = strip.lines + strip.count;
#pragma GCC unroll 2
  for (const T* const* line = strip.lines; line != end; ++line, factors += kColumns) {
    Vector<T> m[kVectors];
    LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
      m[v] = hn::LoadU(d, *line + row + v * kLanes<T>);
    }
    LINALGD_UNROLL for (int c = 0; c < kColumns; ++c) {
      const Vector<T> factor = hn::Set(d, factors[c]);
      LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
        sums[c][v] = hn::NegMulAdd(m[v], factor, sums[c][v]);
      }
    }
  }
  LINALGD_UNROLL for (int c = 0; c < kColumns; ++c) {
    LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[c][v], d, x + c * stride + row + v * kLanes<T>);
    }
  }
}

// Runs down the rows for kColumns columns, asking on the way for the same rows of the `coming`
// lines. Tiles of 3 vectors by 4 columns fill AVX2's 16 registers exactly.
template <int kColumns, typename T>
HWY_NOINLINE void SubtractScaledLines(const Strip<T> strip, Range rows,
                                      std::span<const T* const> coming, T* x, int64_t stride) {
  constexpr int64_t kRows = 3 * kLanes<T>;
  constexpr int kIntoL2 = 2;
  T factors[kMaxStrip * kColumns];
  for (int64_t j = 0; j < strip.count; ++j) {
    LINALGD_UNROLL for (int c = 0; c < kColumns; ++c) {
      factors[j * kColumns + c] = x[c * stride + strip.first + j * strip.step];
    }
  }
  int64_t row = rows.begin;
  for (; row + kRows <= rows.end; row += kRows) {
    for (const T* line : coming) {
      LINALGD_UNROLL for (int64_t at = 0; at < kRows; at += kCacheLine<T>) {
        __builtin_prefetch(line + row + at, 0, kIntoL2);
      }
    }
    SubtractScaledTile<3, kColumns>(strip, factors, row, x, stride);
  }
  for (; row < rows.end; row += kLanes<T>) {
    SubtractScaledTile<1, kColumns>(strip, factors, row, x, stride);
  }
}

// The same for a lone right-hand side and kLines lines, whose factors then fit in registers.
template <int kLines, typename T>
HWY_INLINE void SubtractScaledLinesFromOne(const Strip<T>& strip, Range rows, T* x) {
  const hn::ScalableTag<T> d;
  const T* lines[kLines];
  Vector<T> factors[kLines];
  LINALGD_UNROLL for (int j = 0; j < kLines; ++j) {
    lines[j] = strip.lines[j];
    factors[j] = hn::Set(d, x[strip.first + j * strip.step]);
  }
  for (int64_t row = rows.begin; row < rows.end; row += kLanes<T>) {
    Vector<T> sum = hn::LoadU(d, x + row);
    LINALGD_UNROLL for (int j = 0; j < kLines; ++j) {
      sum = hn::NegMulAdd(hn::LoadU(d, lines[j] + row), factors[j], sum);
    }
    hn::StoreU(sum, d, x + row);
  }
}

// --- Where lines are rows of M: each x[i] subtracts one dot product for each segment, summed in
// one vector and then across its lanes in a fixed tree. The segments' bounds fix the order.

#if HWY_TARGET != HWY_SCALAR
// Adds up a vector's 128-bit blocks.
template <class D>
HWY_INLINE auto SumBlocks(D /*d*/, hn::Vec<D> v) {
  if constexpr (sizeof(v) <= 16) {
    return v;
  } else {
    const hn::Half<D> half;
    return SumBlocks(half, hn::Add(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
}
#endif

// x[r] -= the sum of the lanes of sums[r], for four rows.
template <typename T>
HWY_INLINE void SubtractLaneSums(const Vector<T>* sums, T* x) {
#if HWY_TARGET == HWY_SCALAR
  for (int r = 0; r < 4; ++r) x[r] -= hn::GetLane(sums[r]);
#else
  const hn::ScalableTag<T> d;
  const hn::Full128<T> d128;
  const Vector<T> low =
      hn::Add(hn::InterleaveLower(d, sums[0], sums[1]), hn::InterleaveUpper(d, sums[0], sums[1]));
  const Vector<T> high =
      hn::Add(hn::InterleaveLower(d, sums[2], sums[3]), hn::InterleaveUpper(d, sums[2], sums[3]));
  if constexpr (sizeof(T) == 8) {
    hn::StoreU(hn::Sub(hn::LoadU(d128, x), SumBlocks(d, low)), d128, x);
    hn::StoreU(hn::Sub(hn::LoadU(d128, x + 2), SumBlocks(d, high)), d128, x + 2);
  } else {
    const hn::Repartition<double, decltype(d)> pairs;
    const auto low_pairs = hn::BitCast(pairs, low);
    const auto high_pairs = hn::BitCast(pairs, high);
    const Vector<T> all =
        hn::Add(hn::BitCast(d, hn::InterleaveLower(pairs, low_pairs, high_pairs)),
                hn::BitCast(d, hn::InterleaveUpper(pairs, low_pairs, high_pairs)));
    hn::StoreU(hn::Sub(hn::LoadU(d128, x), SumBlocks(d, all)), d128, x);
  }
#endif
}

template <int kRows, int kColumns, typename T>
HWY_INLINE void SubtractDots(const T* const* lines, Range segment, int64_t row, T* x,
                             int64_t stride) {
  const hn::ScalableTag<T> d;
  Vector<T> sums[kColumns][kRows];
  LINALGD_UNROLL for (int c = 0; c < kColumns; ++c) {
    LINALGD_UNROLL for (int r = 0; r < kRows; ++r) sums[c][r] = hn::Zero(d);
  }
#pragma GCC unroll 2
  for (int64_t j = segment.begin; j < segment.end; j += kLanes<T>) {
    Vector<T> known[kColumns];
    LINALGD_UNROLL for (int c = 0; c < kColumns; ++c) known[c] = hn::LoadU(d, x + c * stride + j);
    LINALGD_UNROLL for (int r = 0; r < kRows; ++r) {
      const Vector<T> m = hn::LoadU(d, lines[r] + j);
      LINALGD_UNROLL for (int c = 0; c < kColumns; ++c) {
        sums[c][r] = hn::MulAdd(m, known[c], sums[c][r]);
      }
    }
  }
  LINALGD_UNROLL for (int c = 0; c < kColumns; ++c) {
    LINALGD_UNROLL for (int r = 0; r < kRows; r += 4) {
      SubtractLaneSums<T>(&sums[c][r], x + c * stride + row + r);
    }
  }
}

// --- The diagonal.

// Solves the `size` unknowns at indices `first`, `first + kStep`, ... in every column. Everything
// known before them has been subtracted.
template <bool kLinesAreRows, int kStep, typename T>
HWY_INLINE void SolveDiagonalBlock(const TriangleLayout& layout, const T* a, int64_t first,
                                   int64_t size, Columns<T> x) {
  const T* lines[kBlock<T>];
  LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) {
    lines[i] = a + (i < size ? layout.LineOffset(first + i * kStep) + first : 0);
  }
  const bool divide = !layout.unit_diagonal();
  for (int64_t c = 0; c < x.count; ++c) {
    T* const unknowns = x[c] + first;
    T solved[kBlock<T>];
    LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) {
      if (i >= size) break;
      T value = unknowns[i * kStep];
      LINALGD_UNROLL for (int j = 0; j < i; ++j) {
        const T m = kLinesAreRows ? lines[i][j * kStep] : lines[j][i * kStep];
        value = HWY_NATIVE_FMA ? std::fma(-m, solved[j], value) : value - m * solved[j];
      }
      // A true division: a reciprocal of a tiny pivot would overflow.
      solved[i] = divide ? value / lines[i][i * kStep] : value;
      unknowns[i * kStep] = solved[i];
    }
  }
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
