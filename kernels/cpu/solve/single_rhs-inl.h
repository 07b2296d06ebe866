// Substitution for one right-hand side, in place, with vectors along the matrix's lines. A small
// system waits on its chain of divisions and a large one on memory, so the two are overlapped.

#if defined(LINALGD_SUBSTITUTION_SINGLE_RHS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_SINGLE_RHS_INL_H_
#undef LINALGD_SUBSTITUTION_SINGLE_RHS_INL_H_
#else
#define LINALGD_SUBSTITUTION_SINGLE_RHS_INL_H_
#endif

#include <cmath>
#include <utility>

#include "kernels/cpu/solve/order-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// A block's unknowns, by index. The compiler keeps it in registers, whether it is used as vectors
// or as elements, and so spares the chain a trip through memory.
template <typename T>
using Block = std::array<T, kBlock<T>>;

// Solves the first `size` unknowns of a diagonal block, from which all before it has been
// subtracted.
template <bool kDivides, class Matrix, typename T>
HWY_INLINE void SolveDiagonalBlock(const T* const* lines, int64_t size, Block<T>& block) {
  const auto at = [&](int i) -> T& { return block[Matrix::Place(i, kBlock<T>)]; };
  LINALGD_UNROLL for (int j = 0; j < kBlock<T>; ++j) {
    if (j >= size) break;
    // A true division: a reciprocal of a tiny pivot would overflow.
    if (kDivides) at(j) /= Matrix::InBlock(lines, j, j);
    LINALGD_UNROLL for (int i = j + 1; i < kBlock<T>; ++i) {
      if (i >= size) break;
      const T m = Matrix::InBlock(lines, i, j);
      at(i) = HWY_NATIVE_FMA ? std::fma(-m, at(j), at(i)) : at(i) - m * at(j);
    }
  }
}

// The same in x, for a block that may be short. It first passes the block to `prepare`.
template <class Matrix, typename T, typename Prepare>
HWY_INLINE void SolveDiagonalBlockInPlace(const Matrix& matrix, const T* const* lines, Range rows,
                                          T* x, const Prepare& prepare) {
  Block<T> block{};
  x += matrix.Index(rows.begin);
  LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) {
    if (i < rows.size()) block[Matrix::Place(i, kBlock<T>)] = x[i * Matrix::kStep];
  }
  prepare(block.data());
  matrix.divides() ? SolveDiagonalBlock<true, Matrix>(lines, rows.size(), block)
                   : SolveDiagonalBlock<false, Matrix>(lines, rows.size(), block);
  LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) {
    if (i < rows.size()) x[i * Matrix::kStep] = block[Matrix::Place(i, kBlock<T>)];
  }
}

// Asks for the first few cache lines of a block's lines from position `along`. The processor takes
// that long to notice a new stream, which matters once threads have cut the runs short.
template <class Matrix, typename T = typename Matrix::Element>
HWY_INLINE void StartStreams(const Matrix& matrix, int64_t block, int64_t along) {
  constexpr int kCacheLines = 4;
  LINALGD_UNROLL for (const T* line : matrix.template Lines<kBlock<T>>(block)) {
    LINALGD_UNROLL for (int i = 0; i < kCacheLines; ++i) {
      __builtin_prefetch(line + Matrix::kStep * (along - block + i * kCacheLine<T>));
    }
  }
}

// Where lines are rows: each block pulls in all that is known before it.
template <class Matrix, typename T = typename Matrix::Element>
class SingleRhsByRows {
 public:
  SingleRhsByRows(const Matrix& matrix, T* x) : matrix_(matrix), x_(x) {}

  int64_t count() const { return 1; }

  // x[rows] -= M[rows, known] * x[known].
  HWY_NOINLINE void Subtract(Range rows, Range known) const {
    for (int64_t row = rows.begin; row < rows.end; row += kBlock<T>) {
      if (row + kBlock<T> < rows.end) StartStreams(matrix_, row + kBlock<T>, known.begin);
      T* const x = x_ + matrix_.Index(row);
      SubtractSegments(matrix_.template Lines<kBlock<T>>(row).data(), x,
                       {known.begin - row, known.end - row}, x + Matrix::Lowest(0, kBlock<T>));
    }
  }

  void SolvePanel(Range panel) const {
    matrix_.divides() ? Solve<true>(panel) : Solve<false>(panel);
  }

  HWY_NOINLINE void SolveShortBlock(Range rows) const {
    const auto lines = matrix_.PaddedLines(rows);
    SolveDiagonalBlockInPlace(matrix_, lines.data(), rows, x_, [&](T* block) HWY_ATTR {
      SubtractSegments(lines.data(), x_ + matrix_.Index(rows.begin), {-rows.begin, 0}, block);
    });
  }

 private:
  // One segment's dot products for a block. Positions count from the block's first.
  class Dots {
   public:
    HWY_INLINE Dots(const T* const* lines, const T* x, Range known) : lines_(lines) {
      LINALGD_UNROLL for (Vector<T>& sum : sums_) sum = hn::Zero(kD);
      const int64_t end = Matrix::Lowest(known.end, kLanes<T>);
      for (int64_t j = Matrix::Lowest(known.begin, kLanes<T>); j != end;
           j += Matrix::kStep * kLanes<T>) {
        Add(j, hn::LoadU(kD, x + j));
      }
    }

    HWY_INLINE void Add(int64_t index, Vector<T> known) {
      LINALGD_UNROLL for (int r = 0; r < kBlock<T>; ++r) {
        Vector<T>& sum = sums_[Matrix::Place(r, kBlock<T>)];
        sum = hn::MulAdd(hn::LoadU(kD, lines_[r] + index), known, sum);
      }
    }

    HWY_INLINE void SubtractFrom(const T* from, T* to) const {
      LINALGD_UNROLL for (int r = 0; r < kBlock<T>; r += 4)
          SubtractLaneSums<T>(sums_ + r, from + r, to + r);
    }

   private:
    const T* const* const lines_;
    Vector<T> sums_[kBlock<T>];
  };

  static constexpr hn::ScalableTag<T> kD{};

  static HWY_INLINE void SubtractSegments(const T* const* lines, const T* x, Range known,
                                          T* block) {
    for (int64_t begin = known.begin; begin < known.end; begin += kSegment) {
      Dots(lines, x, {begin, std::min(known.end, begin + kSegment)}).SubtractFrom(block, block);
    }
  }

  // Highway 1.0 could only do this through memory.
  template <size_t... kLane>
  static HWY_INLINE Vector<T> VectorOf(const T* elements, std::index_sequence<kLane...> /*lanes*/) {
    using Packed [[gnu::vector_size(sizeof(Vector<T>))]] = T;
    const Packed packed = {elements[kLane]...};
    return hn::LoadU(kD, reinterpret_cast<const T*>(&packed));
  }

  // The block that has just been solved goes into the next one's sums straight from its registers.
  template <bool kDivides>
  HWY_NOINLINE void Solve(Range panel) const {
    constexpr int64_t kLow = Matrix::Lowest(0, kBlock<T>);
    const Matrix matrix = matrix_;
    T* x = x_ + matrix.Index(panel.begin);
    auto lines = matrix.template Lines<kBlock<T>>(panel.begin);
    Block<T> block;
    LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) block[i] = x[kLow + i];
    for (int64_t done = kBlock<T>;; done += kBlock<T>) {
      SolveDiagonalBlock<kDivides, Matrix>(lines.data(), kBlock<T>, block);
      Vector<T> newest[kBlock<T> / kLanes<T>];  // In solving order.
      LINALGD_UNROLL for (int i = 0; i < kBlock<T>; i += kLanes<T>) {
        const int64_t at = Matrix::Lowest(i, kLanes<T>);
        newest[i / kLanes<T>] = VectorOf(&block[at - kLow], std::make_index_sequence<kLanes<T>>());
        hn::StoreU(newest[i / kLanes<T>], kD, x + at);
      }
      if (done == panel.size()) return;
      x += Matrix::kStep * kBlock<T>;
      lines = matrix.template Lines<kBlock<T>>(panel.begin + done);
      const int64_t last_segment = ((done - 1) & -kSegment) - done;
      SubtractSegments(lines.data(), x, {-done, last_segment}, x + kLow);
      Dots dots(lines.data(), x, {last_segment, -kBlock<T>});
      LINALGD_UNROLL for (int i = 0; i < kBlock<T>; i += kLanes<T>) {
        dots.Add(Matrix::Lowest(i - kBlock<T>, kLanes<T>), newest[i / kLanes<T>]);
      }
      dots.SubtractFrom(x + kLow, block.data());
    }
  }

  const Matrix& matrix_;
  T* const x_;
};

// Where lines are columns: each block, once solved, pushes its terms out to the rows after it.
template <class Matrix, typename T = typename Matrix::Element>
class SingleRhsByColumns {
 public:
  SingleRhsByColumns(const Matrix& matrix, T* x) : matrix_(matrix), x_(x) {}

  int64_t count() const { return 1; }

  // x[rows] -= M[rows, known] * x[known].
  HWY_NOINLINE void Subtract(Range rows, Range known) const {
    SubtractStrips<kBlock<T>>(rows, known);
  }

  void SolvePanel(Range panel) const {
    matrix_.divides() ? Solve<true>(panel) : Solve<false>(panel);
  }

  HWY_NOINLINE void SolveShortBlock(Range rows) const {
    SolveDiagonalBlockInPlace(matrix_, matrix_.PaddedLines(rows).data(), rows, x_, [](T*) {});
    const int64_t fours = rows.end & -4;
    SubtractStrips<4>(matrix_.WholeBlocks(), {0, fours});
    SubtractStrips<1>(matrix_.WholeBlocks(), {fours, rows.end});
  }

 private:
  // Lines whose unknowns are solved, and held in registers. Positions count from the first line's.
  template <int kLines>
  class Strip {
   public:
    HWY_INLINE Strip(const std::array<const T*, kLines>& lines, const T* solved) : lines_(lines) {
      LINALGD_UNROLL for (int j = 0; j < kLines; ++j) factors_[j] =
          hn::Set(kD, solved[Matrix::Place(j, kLines)]);
    }

    // What is left of a vector of x.
    HWY_INLINE Vector<T> Remainder(const T* x, int64_t index) const {
      Vector<T> sum = hn::LoadU(kD, x + index);
      LINALGD_UNROLL for (int j = 0; j < kLines; ++j) {
        sum = hn::NegMulAdd(hn::LoadU(kD, lines_[j] + index), factors_[j], sum);
      }
      return sum;
    }

    HWY_INLINE void SubtractFrom(T* x, Range rows) const {
      const int64_t end = Matrix::Lowest(rows.end, kLanes<T>);
      for (int64_t i = Matrix::Lowest(rows.begin, kLanes<T>); i != end;
           i += Matrix::kStep * kLanes<T>) {
        hn::StoreU(Remainder(x, i), kD, x + i);
      }
    }

   private:
    const std::array<const T*, kLines> lines_;
    Vector<T> factors_[kLines];
  };

  static constexpr hn::ScalableTag<T> kD{};

  template <int kLines>
  HWY_INLINE void SubtractStrips(Range rows, Range known) const {
    for (int64_t line = known.begin; line < known.end; line += kLines) {
      if (kLines == kBlock<T> && line + kLines < known.end)
        StartStreams(matrix_, line + kLines, rows.begin);
      T* const x = x_ + matrix_.Index(line);
      Strip<kLines>(matrix_.template Lines<kLines>(line), x + Matrix::Lowest(0, kLines))
          .SubtractFrom(x, {rows.begin - line, rows.end - line});
    }
  }

  // The next block's rows come first and stay in registers, so that its chain can start early.
  template <bool kDivides>
  HWY_NOINLINE void Solve(Range panel) const {
    constexpr int64_t kLow = Matrix::Lowest(0, kBlock<T>);
    const Matrix matrix = matrix_;
    T* x = x_ + matrix.Index(panel.begin);
    Block<T> block;
    LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) block[i] = x[kLow + i];
    for (int64_t begin = panel.begin;; begin += kBlock<T>, x += Matrix::kStep * kBlock<T>) {
      const auto lines = matrix.template Lines<kBlock<T>>(begin);
      SolveDiagonalBlock<kDivides, Matrix>(lines.data(), kBlock<T>, block);
      LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) x[kLow + i] = block[i];
      if (begin + kBlock<T> == panel.end) return;
      const Strip<kBlock<T>> strip(lines, block.data());
      LINALGD_UNROLL for (int i = 0; i < kBlock<T>; i += kLanes<T>) {
        hn::StoreU(strip.Remainder(x, Matrix::Lowest(kBlock<T>, kBlock<T>) + i), kD, &block[i]);
      }
      strip.SubtractFrom(x, {2 * kBlock<T>, panel.end - begin});
    }
  }

  const Matrix& matrix_;
  T* const x_;
};

template <class Matrix>
using SingleRhs =
    std::conditional_t<Matrix::kLinesAreRows, SingleRhsByRows<Matrix>, SingleRhsByColumns<Matrix>>;

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
