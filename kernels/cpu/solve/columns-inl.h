// Any number of right-hand sides, each contiguous, with vectors along the matrix's lines. No lane
// is ever empty, but the diagonal is solved one right-hand side at a time.

#if defined(LINALGD_SUBSTITUTION_COLUMNS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_COLUMNS_INL_H_
#undef LINALGD_SUBSTITUTION_COLUMNS_INL_H_
#else
#define LINALGD_SUBSTITUTION_COLUMNS_INL_H_
#endif

#include <span>

#include "kernels/cpu/movement/transpose.h"
#include "kernels/cpu/solve/prefetch-inl.h"
#include "kernels/cpu/solve/single_rhs-inl.h"
#include "kernels/cpu/solve/substitution.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// Each right-hand side has a block of spare rows at both ends, so that a short block can pass for a
// whole one. It owns nothing.
template <typename T>
class Columns {
 public:
  // The fewest right-hand sides that pay for a thread's own pass over the matrix.
  static constexpr int64_t kLeastPart = 12;

  static int64_t Elements(int64_t n, int64_t count) { return Stride(n) * count; }

  // `data` has Elements(n, count).
  Columns(T* data, int64_t n, int64_t count)
      : data_(data), n_(n), count_(count), stride_(Stride(n)) {}

  int64_t count() const { return count_; }

  // One of `parts` shares of the right-hand sides.
  Columns Part(int64_t part, int64_t parts) const {
    const int64_t first = count_ * part / parts;
    return {data_ + first * stride_, n_, count_ * (part + 1) / parts - first};
  }

  // The spare rows are zero, since stray subnormals would slow some processors down.
  void Gather(std::span<const RhsColumns<T>> rhs) const {
    for (int64_t c = 0; c < count_; ++c) {
      std::fill_n(Rhs(c) - kBlock<T>, kBlock<T>, T{0});
      std::fill_n(Rhs(c) + n_, kBlock<T>, T{0});
    }
    for (int64_t c = 0; const RhsColumns<T>& job : rhs) {
      Transpose(sizeof(T), job.b, job.stride, Rhs(c), stride_, n_, job.count);
      c += job.count;
    }
  }

  void Scatter(std::span<const RhsColumns<T>> rhs) const {
    for (int64_t c = 0; const RhsColumns<T>& job : rhs) {
      Transpose(sizeof(T), Rhs(c), stride_, job.x, job.stride, job.count, n_);
      c += job.count;
    }
  }

  template <class Matrix>
  HWY_NOINLINE void SolveBlock(const Matrix& matrix, Range block) const {
    const auto lines = matrix.PaddedLines(block);
    for (int64_t c = 0; c < count_; ++c) {
      SolveDiagonalBlockInPlace(matrix, lines.data(), block, Rhs(c), [](T*) {});
    }
  }

  // How often one SubtractDots of this many rows asks its prefetcher for more.
  int64_t DotSteps(int64_t rows) const { return rows / 4 * DivideUp(count_, 3); }

  // Tiles of 4 rows by 3 right-hand sides fill AVX2's 16 registers exactly.
  template <class Matrix>
  HWY_INLINE void SubtractDots(const T* const* lines, Range indices, Range segment,
                               Prefetcher<Matrix>& prefetcher) const {
    const int64_t groups = DivideUp(count_, 3);
    for (int64_t i = indices.begin; i < indices.end; i += 4) {
      ForEachGroup<3>(groups, [&]<int kRhs>(T* x) HWY_ATTR {
        DotsTile<kRhs, Matrix::kStep>(lines + (i - indices.begin), segment, i, x,
                                      prefetcher.Next());
      });
    }
  }

  // So do tiles of 3 vectors by 4 right-hand sides.
  template <class Matrix>
  HWY_INLINE void SubtractTerms(const Matrix& matrix, std::span<const T* const> lines,
                                int64_t first, Range indices, Patch coming) const {
    const int64_t groups = DivideUp(count_, 4);
    // Each group asks for a share of the coming lines, level with its own tile.
    const int64_t share = DivideUp(coming.lines.size(), groups);
    const int64_t shift = matrix.Indices(coming.along).begin - indices.begin;
    ForEachGroup<4>(groups, [&]<int kRhs>(T* x) HWY_ATTR {
      std::array<const T*, kMaxStrip> wanted;
      const int64_t count = std::min(share, coming.lines.size());
      for (int64_t j = 0; j < count; ++j) wanted[j] = matrix.Line(coming.lines.begin++) + shift;
      RunDown<kRhs>(lines, x + first, Matrix::kStep, indices, std::span(wanted).first(count), x);
    });
  }

 private:
  static constexpr hn::ScalableTag<T> kD{};

  // An odd number of cache lines, so that the right-hand sides fall in different cache sets.
  static int64_t Stride(int64_t n) {
    return (DivideUp(n + 2 * kBlock<T>, kCacheLine<T>) | 1) * kCacheLine<T>;
  }

  T* Rhs(int64_t c) const { return data_ + c * stride_ + kBlock<T>; }

  // The groups are as even as can be, since a tile of one right-hand side is slow.
  template <int kMost, typename Visit>
  HWY_INLINE void ForEachGroup(int64_t groups, const Visit& visit) const {
    for (int64_t c = 0; c < count_; --groups) {
      const int64_t left = count_ - c;
      const int64_t width = left <= kMost ? left : left > (kMost - 1) * groups ? kMost : kMost - 1;
      if (width == 1) visit.template operator()<1>(Rhs(c));
      if (width == 2) visit.template operator()<2>(Rhs(c));
      if (width == 3) visit.template operator()<3>(Rhs(c));
      if constexpr (kMost == 4) {
        if (width == 4) visit.template operator()<4>(Rhs(c));
      }
      c += width;
    }
  }

  template <int kRhs, int64_t kStep>
  HWY_INLINE void DotsTile(const T* const* lines, Range segment, int64_t index, T* x,
                           Ahead<T> ahead) const {
    const int64_t stride = stride_;
    Vector<T> sums[kRhs][4];
    LINALGD_UNROLL for (int i = 0; i < 4 * kRhs; ++i) sums[i / 4][i % 4] = hn::Zero(kD);
    int64_t j = kStep > 0 ? segment.begin : segment.end - kLanes<T>;
    const int64_t end = j + kStep * segment.size();
#pragma GCC unroll 2
    for (; j != end; j += kStep * kLanes<T>) {
      ahead.Step();
      Vector<T> known[kRhs];
      LINALGD_UNROLL for (int c = 0; c < kRhs; ++c) known[c] = hn::LoadU(kD, x + c * stride + j);
      LINALGD_UNROLL for (int r = 0; r < 4; ++r) {
        const Vector<T> m = hn::LoadU(kD, lines[r] + j);
        LINALGD_UNROLL for (int c = 0; c < kRhs; ++c) sums[c][r] =
            hn::MulAdd(m, known[c], sums[c][r]);
      }
    }
    LINALGD_UNROLL for (int c = 0; c < kRhs; ++c) {
      T* const rows = x + c * stride + index;
      SubtractLaneSums<T>(sums[c], rows, rows);
    }
  }

  // `known[j * step]` multiplies line j.
  template <int kRhs>
  HWY_NOINLINE void RunDown(std::span<const T* const> lines, const T* known, int64_t step,
                            Range indices, std::span<const T* const> wanted, T* x) const {
    constexpr int64_t kRows = 3 * kLanes<T>;
    const Columns self = *this;  // Or each store to x would reload the stride.
    T factors[kMaxStrip * kRhs];
    for (int64_t j = 0; j < std::ssize(lines); ++j) {
      LINALGD_UNROLL for (int c = 0; c < kRhs; ++c) factors[j * kRhs + c] =
          known[c * stride_ + j * step];
    }
    int64_t i = indices.begin;
    for (; i + kRows <= indices.end; i += kRows) {
      for (const T* line : wanted) {
        LINALGD_UNROLL for (int64_t at = 0; at < kRows; at += kCacheLine<T>)
            Prefetch(line + i + at);
      }
      self.template TermsTile<3, kRhs>(lines, factors, i, x);
    }
    for (; i < indices.end; i += kLanes<T>) self.template TermsTile<1, kRhs>(lines, factors, i, x);
  }

  // `factors[j * kSides + c]` multiplies line j in right-hand side c.
  template <int kVectors, int kRhs>
  HWY_INLINE void TermsTile(std::span<const T* const> lines, const T* factors, int64_t index,
                            T* x) const {
    const auto at = [x, index, stride = stride_](int i) {
      return x + i / kVectors * stride + index + i % kVectors * kLanes<T>;
    };
    Vector<T> sums[kRhs * kVectors];
    LINALGD_UNROLL for (int i = 0; i < kRhs * kVectors; ++i) sums[i] = hn::LoadU(kD, at(i));
#pragma GCC unroll 2
    for (const T* line : lines) {
      Vector<T> m[kVectors];
      LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) m[v] =
          hn::LoadU(kD, line + index + v * kLanes<T>);
      LINALGD_UNROLL for (int c = 0; c < kRhs; ++c) {
        const Vector<T> factor = hn::Set(kD, *factors++);
        LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
          sums[c * kVectors + v] = hn::NegMulAdd(m[v], factor, sums[c * kVectors + v]);
        }
      }
    }
    LINALGD_UNROLL for (int i = 0; i < kRhs * kVectors; ++i) hn::StoreU(sums[i], kD, at(i));
  }

  T* data_;
  int64_t n_;
  int64_t count_;
  int64_t stride_;
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
