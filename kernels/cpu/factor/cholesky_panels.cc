// A panel of columns at a time is copied out, factored, and then subtracted from the columns after
// it where they lie. The copy is made of micro-panels: three vectors' worth of rows, one column
// after another. It serves as both operands of every product, so nothing is packed twice.

#include "kernels/cpu/factor/cholesky_panels.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "kernels/cpu/movement/transpose.h"
#include "kernels/ops/factor/cholesky.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/factor/cholesky_panels.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
class Factoring {
 public:
  static constexpr int kVectors = 3;
  static constexpr int64_t kHeight = kVectors * kLanes<T>;

  static int64_t PanelElements(int64_t n) { return Padded(n) * std::min(Padded(n), kPanel); }

  Factoring(const TriangleLayout& layout, T* factor, T* panel)
      : layout_(layout), factor_(factor), panel_(panel), n_(layout.n()) {}

  absl::Status Run(const Executor& executor) {
    for (; begin_ < n_; begin_ += kPanel) {
      const int64_t end = std::min(Padded(n_), begin_ + kPanel);
      for (int64_t top = begin_; top < end; top += kHeight) {
        if (const std::optional<int64_t> column = FactorRows(top))
          return NotPositiveDefiniteAt(*column);
      }
      const int64_t below = (Padded(n_) - end) / kHeight;
      executor.ParallelFor(below, [&](int64_t i) HWY_ATTR { FactorRows(end + i * kHeight); });
      if (executor.ShouldStop()) break;
      // The longest lines go first, so that the threads finish together.
      executor.ParallelFor(below, [&](int64_t i) HWY_ATTR {
        SubtractFromLines(end + (layout_.lines_are_rows() ? below - 1 - i : i) * kHeight, executor);
      });
      if (executor.ShouldStop()) break;
    }
    return absl::OkStatus();
  }

 private:
  static constexpr hn::ScalableTag<T> kD{};
  // A tile's sums take three quarters of the registers, where its width can divide the height.
  static constexpr int kWidth = std::gcd(kRegisters / 4, kHeight);
  // A multiple of every height, at which two micro-panels of 256-bit vectors fit L1.
  static constexpr int64_t kPanel = 144;

  using Tile = Vector<T>[kWidth][kVectors];

  static int64_t Padded(int64_t n) { return DivideUp(n, kHeight) * kHeight; }

  // A row's entry in the panel's first column. The next column's is kHeight further on.
  T* Row(int64_t row) const {
    const int64_t within = (row - begin_) % kHeight;
    return panel_ + (row - begin_ - within) * std::min(Padded(n_), kPanel) + within;
  }

  // The products of a micro-panel's rows with kWidth others, over the panel's first columns.
  static HWY_INLINE void Multiply(const T* rows, const T* others, int64_t columns, const T* coming,
                                  Tile& sums) {
    LINALGD_UNROLL for (int i = 0; i < kWidth * kVectors; ++i) sums[i / kVectors][i % kVectors] =
        hn::Zero(kD);
#pragma GCC unroll 4
    for (int64_t j = 0; j < columns; ++j, rows += kHeight, others += kHeight, coming += kWidth) {
      __builtin_prefetch(coming, 0, /*locality=*/2);
      Vector<T> column[kVectors];
      LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) column[v] =
          hn::Load(kD, rows + v * kLanes<T>);
      LINALGD_UNROLL for (int c = 0; c < kWidth; ++c) {
        const Vector<T> other = hn::Set(kD, others[c]);
        LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) sums[c][v] =
            hn::MulAdd(column[v], other, sums[c][v]);
      }
    }
  }

  // Copies the entries of a micro-panel that the triangle has, to it or back.
  template <bool kBack>
  void Copy(int64_t top, int64_t columns) const {
    const int64_t rows = std::min(kHeight, n_ - top);
    T* const copy = Row(top);
    int64_t first = 0;
    if (layout_.lines_are_rows() && !layout_.packed()) {
      first = std::min(columns, top - begin_);
      T* const corner = factor_ + layout_.Offset(top, begin_);
      kBack ? Transpose(sizeof(T), copy, kHeight, corner, n_, first, rows)
            : Transpose(sizeof(T), corner, n_, copy, kHeight, rows, first);
    }
    const auto move = [](T* own, int64_t step, T* line, int64_t count) {
      for (int64_t i = 0; i < count; ++i) kBack ? line[i] = own[i * step] : own[i * step] = line[i];
    };
    if (layout_.lines_are_rows()) {
      for (int64_t i = 0; i < rows; ++i) {
        move(copy + first * kHeight + i, kHeight, factor_ + layout_.Offset(top + i, begin_ + first),
             std::min(columns, top + i + 1 - begin_) - first);
      }
    } else {
      for (int64_t j = 0; j < std::min(columns, n_ - begin_); ++j) {
        const int64_t i = std::max<int64_t>(0, begin_ + j - top);
        move(copy + j * kHeight + i, 1, factor_ + layout_.Offset(top + i, begin_ + j), rows - i);
      }
    }
  }

  // Makes one micro-panel of the factor, once those beside the panel's diagonal above it are made.
  // It returns the column of any bad pivot. Rows past the last are those of the identity.
  HWY_NOINLINE std::optional<int64_t> FactorRows(int64_t top) const {
    T* const rows = Row(top);
    const int64_t beside = top - begin_;
    const int64_t columns = std::min(kPanel, beside + kHeight);
    const int64_t filled = top + kHeight > n_ ? 0 : std::min(beside, columns);
    std::fill(rows + filled * kHeight, rows + columns * kHeight, T{0});
    for (int64_t i = n_ - top; i < kHeight && beside < kPanel; ++i)
      rows[(beside + i) * kHeight + i] = 1;
    Copy</*kBack=*/false>(top, columns);
    for (int64_t j = 0; j < columns; j += kWidth) {
      T* const others = Row(begin_ + j);
      Tile tile;
      Multiply(rows, others, j, rows, tile);
      LINALGD_UNROLL for (int c = 0; c < kWidth; ++c) {
        T* const column = rows + (j + c) * kHeight;
        LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
          LINALGD_UNROLL for (int k = 0; k < c; ++k) tile[c][v] =
              hn::MulAdd(tile[k][v], hn::Set(kD, others[(j + k) * kHeight + c]), tile[c][v]);
          tile[c][v] = hn::Sub(hn::Load(kD, column + v * kLanes<T>), tile[c][v]);
          if (j >= beside) hn::Store(tile[c][v], kD, column + v * kLanes<T>);
        }
        T& diagonal = others[(j + c) * kHeight + c];
        if (j >= beside && !(diagonal > 0)) return begin_ + j + c;
        const T root = j >= beside ? std::sqrt(diagonal) : diagonal;
        LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
          tile[c][v] = hn::Div(tile[c][v], hn::Set(kD, root));
          hn::Store(tile[c][v], kD, column + v * kLanes<T>);
        }
        if (j >= beside) diagonal = root;
      }
    }
    Copy</*kBack=*/true>(top, columns);
    return std::nullopt;
  }

  // Subtracts the panel's products from kHeight of the later lines. They are symmetric, so a tile's
  // vectors can run along the lines, whether those are rows or columns.
  HWY_NOINLINE void SubtractFromLines(int64_t first, const Executor& executor) const {
    const bool rows = layout_.lines_are_rows();
    const int64_t end = rows ? first + kHeight : n_;
    for (int64_t top = rows ? begin_ + kPanel : first; top < end; top += kHeight) {
      if (top % (16 * kHeight) == 0 && executor.ShouldStop()) return;
      const T* const along = Row(top);
      for (int64_t line = first; line < std::min(n_, first + kHeight); line += kWidth) {
        std::array<T*, kWidth> starts;
        LINALGD_UNROLL for (int c = 0; c < kWidth; ++c) {
          starts[c] = factor_ + layout_.LineOffset(std::min(line + c, n_ - 1)) + top;
          LINALGD_UNROLL for (int v = 0; v <= kVectors; ++v)
              __builtin_prefetch(starts[c] + v * kLanes<T>, 1);
        }
        Tile tile;
        Multiply(along, Row(line), kPanel, along + (kHeight + line - first) * kPanel, tile);
        if (top != first && std::max(top + kHeight, line + kWidth) <= n_) {
          LINALGD_UNROLL for (int i = 0; i < kWidth * kVectors; ++i) {
            T* const at = starts[i / kVectors] + i % kVectors * kLanes<T>;
            hn::StoreU(hn::Sub(hn::LoadU(kD, at), tile[i / kVectors][i % kVectors]), kD, at);
          }
          continue;
        }
        T sums[kWidth][kHeight];
        LINALGD_UNROLL for (int i = 0; i < kWidth * kVectors; ++i) hn::StoreU(
            tile[i / kVectors][i % kVectors], kD, &sums[i / kVectors][i % kVectors * kLanes<T>]);
        for (int64_t c = 0; c < kWidth && line + c < n_; ++c) {
          const int64_t stop = std::min(kHeight, (rows ? line + c + 1 : n_) - top);
          for (int64_t i = rows ? 0 : std::max<int64_t>(0, line + c - top); i < stop; ++i)
            starts[c][i] -= sums[c][i];
        }
      }
    }
  }

  const TriangleLayout& layout_;
  T* const factor_;
  T* const panel_;
  const int64_t n_;
  int64_t begin_ = 0;  // The panel's first column.
};

template <typename T>
absl::Status Factor(const TriangleLayout& layout, std::byte* factor, const Executor& executor) {
  LINALGD_ASSIGN_OR_RETURN(
      const Tensor panel,
      AllocateTensor({DTypeOf<T>(), {Factoring<T>::PanelElements(layout.n())}}));
  return Factoring<T>(layout, As<T>(factor), As<T>(panel.bytes.data())).Run(executor);
}

}  // namespace

absl::Status FactorAny(const TriangleLayout& layout, DType dtype, std::byte* factor,
                       const Executor& executor) {
  return (dtype == DType::kFloat32 ? Factor<float> : Factor<double>)(layout, factor, executor);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(FactorAny);

absl::Status FactorInPanels(const TriangleLayout& layout, DType dtype, std::byte* factor,
                            const Executor& executor) {
  return LINALGD_DISPATCH(FactorAny)(layout, dtype, factor, executor);
}

}  // namespace linalgd::cpu
#endif
