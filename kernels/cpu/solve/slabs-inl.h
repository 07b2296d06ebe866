// Right-hand sides with vectors running across them. The matrix is read an element at a time, so
// its alignment does not matter, and the diagonal is solved for a whole vector at once.

#if defined(LINALGD_SUBSTITUTION_SLABS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_SLABS_INL_H_
#undef LINALGD_SUBSTITUTION_SLABS_INL_H_
#else
#define LINALGD_SUBSTITUTION_SLABS_INL_H_
#endif

#include <span>
#include <type_traits>

#include "kernels/cpu/solve/slab_tiles-inl.h"
#include "kernels/cpu/solve/substitution.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// The right-hand sides, in row-major slabs two vectors wide; an odd vector makes a last, narrow
// slab. Each has a block of spare rows at both ends, so that a short block can pass for a whole
// one. It owns nothing.
template <typename T>
class Slabs {
 public:
  static constexpr int64_t kWidth = 2 * kLanes<T>;
  // The fewest right-hand sides that pay for a thread's own pass over the matrix.
  static constexpr int64_t kLeastPart = kWidth;

  static int64_t Elements(int64_t n, int64_t count) {
    return (n + 2 * kBlock<T>)*DivideUp(count, kLanes<T>) * kLanes<T>;
  }

  // `data` is aligned, and has Elements(n, count).
  Slabs(T* data, int64_t n, int64_t count)
      : data_(data), n_(n), vectors_(DivideUp(count, kLanes<T>)) {}

  int64_t count() const { return vectors_ * kLanes<T>; }

  // One of `parts` shares of the slabs.
  Slabs Part(int64_t part, int64_t parts) const {
    const int64_t first = slab_count() * part / parts;
    const int64_t end = std::min(count(), slab_count() * (part + 1) / parts * kWidth);
    return {Start(first), n_, end - first * kWidth};
  }

  // Whatever no right-hand side fills is zero, since stray subnormals would slow some processors
  // down.
  void Gather(std::span<const RhsColumns<T>> rhs) const {
    std::fill_n(data_, Elements(n_, count()), T{0});
    ForEachRun(rhs, [&](auto d, const RhsColumns<T>& from, int64_t c, T* top, int64_t width)
                        HWY_ATTR { CopyRows(d, from.b + c, from.stride, top, width); });
  }

  void Scatter(std::span<const RhsColumns<T>> rhs) const {
    ForEachRun(rhs, [&](auto d, const RhsColumns<T>& to, int64_t c, T* top, int64_t width)
                        HWY_ATTR { CopyRows(d, top, width, to.x + c, to.stride); });
  }

  template <class Matrix>
  HWY_NOINLINE void SolveBlock(const Matrix& matrix, Range block) const {
    const auto lines = matrix.PaddedLines(block);
    for (int64_t c = 0; c < count(); c += kLanes<T>) {
      const auto [top, width] = Column(c);
      SolveBlockOfVectors(matrix, lines.data(), block, top, width);
    }
  }

  // How often one SubtractDots of this many rows asks its prefetcher for more.
  int64_t DotSteps(int64_t rows) const { return TileCount(rows) * kLanes<T>; }

  template <class Matrix>
  HWY_INLINE void SubtractDots(const T* const* lines, Range indices, Range segment,
                               Prefetcher<Matrix>& prefetcher) const {
    ForEachTile(indices, [&]<class Shape>(std::type_identity<Shape>, int64_t i, T* slab) HWY_ATTR {
      Shape::template SubtractDots<Matrix::kStep>(lines + (i - indices.begin), segment, slab,
                                                  slab + i * Shape::kWidth, prefetcher);
    });
  }

  template <class Matrix>
  HWY_INLINE void SubtractTerms(const Matrix& matrix, std::span<const T* const> lines,
                                int64_t first, Range indices, Patch coming) const {
    Prefetcher<Matrix> prefetcher(matrix, coming, TileCount(indices.size()), std::ssize(lines));
    ForEachTile(indices, [&]<class Shape>(std::type_identity<Shape>, int64_t i, T* slab) HWY_ATTR {
      Shape::template SubtractTerms<Matrix::kStep>(lines, i, slab + first * Shape::kWidth,
                                                   slab + i * Shape::kWidth, prefetcher.Next());
    });
  }

 private:
  int64_t slab_count() const { return (vectors_ + 1) / 2; }
  int64_t wide_count() const { return vectors_ / 2; }

  T* Start(int64_t slab) const { return data_ + slab * (n_ + 2 * kBlock<T>)*kWidth; }
  // Row 0 of a slab.
  T* Wide(int64_t slab) const { return Start(slab) + kBlock<T> * kWidth; }
  T* Narrow() const { return Start(wide_count()) + kBlock<T> * kLanes<T>; }

  // Its first row, and the distance to the next.
  std::pair<T*, int64_t> Column(int64_t column) const {
    const int64_t slab = column / kWidth;
    if (slab < wide_count()) return {Wide(slab) + column % kWidth, kWidth};
    return {Narrow() + column % kWidth, kLanes<T>};
  }

  // Calls `visit(tile, index, slab)` on tiles that cover the rows, which are whole blocks. Six rows
  // of two vectors, with their operands, fill AVX2's registers; eight sums are the fewest that keep
  // two multiply-add units busy.
  template <typename Visit>
  HWY_INLINE void ForEachTile(Range indices, const Visit& visit) const {
    if (vectors_ == 1) {
      for (int64_t i = indices.begin; i < indices.end; i += 8)
        visit(std::type_identity<Tile<T, 8, 1>>(), i, Narrow());
      return;
    }
    const auto across = [&]<int kRows>(int64_t i) HWY_ATTR {
      for (int64_t s = 0; s < wide_count(); ++s)
        visit(std::type_identity<Tile<T, kRows, 2>>(), i, Wide(s));
      if (vectors_ % 2 != 0) visit(std::type_identity<Tile<T, kRows, 1>>(), i, Narrow());
    };
    int64_t i = indices.begin;
    for (; indices.end - i == 6 || indices.end - i >= 10; i += 6) across.template operator()<6>(i);
    for (; i < indices.end; i += 4) across.template operator()<4>(i);
  }

  int64_t TileCount(int64_t rows) const {
    return vectors_ == 1 ? rows / 8 : rows / 6 * slab_count();
  }

  // Visits the right-hand sides' columns a whole vector at a time where they fill one, and
  // otherwise singly.
  template <typename Visit>
  HWY_INLINE void ForEachRun(std::span<const RhsColumns<T>> rhs, const Visit& visit) const {
    int64_t first = 0;
    for (const RhsColumns<T>& job : rhs) {
      for (int64_t c = 0; c < job.count;) {
        const auto [top, width] = Column(first + c);
        if ((first + c) % kLanes<T> == 0 && c + kLanes<T> <= job.count) {
          visit(hn::ScalableTag<T>(), job, c, top, width);
          c += kLanes<T>;
        } else {
          visit(hn::CappedTag<T, 1>(), job, c++, top, width);
        }
      }
      first += job.count;
    }
  }

  template <class D>
  HWY_INLINE void CopyRows(D d, const T* from, int64_t from_stride, T* to,
                           int64_t to_stride) const {
    for (int64_t rows = n_; rows > 0; --rows, from += from_stride, to += to_stride) {
      hn::StoreU(hn::LoadU(d, from), d, to);
    }
  }

  T* data_;
  int64_t n_;
  int64_t vectors_;
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
