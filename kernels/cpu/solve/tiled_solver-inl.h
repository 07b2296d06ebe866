// Solves any number of right-hand sides with a tiled copy. A tile's vectors run down a micro-panel,
// and the solved unknowns are broadcast, so no lane is empty and the copy is read once, in order.
#if defined(LINALGD_SUBSTITUTION_TILED_SOLVER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_TILED_SOLVER_INL_H_
#undef LINALGD_SUBSTITUTION_TILED_SOLVER_INL_H_
#else
#define LINALGD_SUBSTITUTION_TILED_SOLVER_INL_H_
#endif

#include <utility>

#include "kernels/cpu/movement/transpose.h"
#include "kernels/cpu/solve/prefetch-inl.h"
#include "kernels/cpu/solve/substitution.h"
#include "kernels/cpu/solve/tiled_layout-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// It owns nothing. With kByLane it keeps the order of a matrix whose lines are rows.
template <typename T, bool kByLane>
class TiledSolver {
 public:
  static constexpr int64_t kHeight = TiledLayout<T>::kHeight;

  static int64_t ScratchElements(const TriangleLayout& layout, int64_t count) {
    const int64_t rows = TiledLayout<T>(layout).rows();
    return (rows + DivideUp(rows, kSegment) * kSegment) * PitchOf(count);
  }

  // For up to kPassColumns right-hand sides. `scratch` is aligned.
  TiledSolver(const TriangleLayout& layout, const T* copy, int64_t count, T* scratch,
              const Executor& executor)
      : layout_(layout),
        tiled_(layout),
        copy_(copy),
        count_(count),
        pitch_(PitchOf(count)),
        groups_(DivideUp(count, kTileRhs)),
        remainders_(scratch),
        solved_(scratch + tiled_.rows() * pitch_),
        executor_(executor) {}

  int64_t count() const { return count_; }

  // Whatever no right-hand side fills is zero, since stray subnormals would slow some processors.
  void Gather(std::span<const RhsColumns<T>> rhs) const {
    for (int64_t top = 0; top < tiled_.rows(); top += kHeight) {
      const int64_t rows = std::min(kHeight, layout_.n() - top);
      T* to = Remainders(top);
      const int64_t filled = rows == kHeight ? count_ * kHeight : 0;
      std::fill(to + filled, to + pitch_ * kHeight, T{0});
      for (const RhsColumns<T>& job : rhs) {
        const T* const from = job.b + layout_.Unknown(top) * job.stride;
        const int64_t step = layout_.forward() ? job.stride : -job.stride;
        // A batch is mostly of single columns, for which the call would cost more than the copy.
        if (job.count > 1) Transpose(sizeof(T), from, step, to, kHeight, rows, job.count);
        for (int64_t i = 0; job.count == 1 && i < rows; ++i) to[i] = from[i * step];
        to += job.count * kHeight;
      }
    }
  }

  void Scatter(std::span<const RhsColumns<T>> rhs, Range rows) const {
    for (int64_t top = rows.begin; top < rows.end; top += kHeight) {
      const int64_t count = std::min(kHeight, layout_.n() - top);
      std::array<const T*, kHeight> from;
      LINALGD_UNROLL for (int64_t i = 0; i < kHeight; ++i) from[i] = Solved(top + i);
      for (int64_t first = 0; const RhsColumns<T>& job : rhs) {
        T* const to = job.x + layout_.Unknown(top) * job.stride;
        const int64_t step = layout_.forward() ? job.stride : -job.stride;
        ForEachVector<T>(job.count, [&, first, count](auto d, int64_t c) HWY_ATTR {
          for (int64_t i = 0; i < count; ++i)
            hn::StoreU(hn::LoadU(d, from[i] + first + c), d, to + i * step + c);
        });
        first += job.count;
      }
    }
  }

  // x[rows] -= M[rows, known] * x[known], for a whole segment.
  HWY_NOINLINE void Subtract(Range rows, Range known) const {
    LaneSums sums;
    for (int64_t top = rows.begin; top < rows.end; top += kHeight) {
      if (top % (4 * kHeight) == 0 && executor_.ShouldStop()) return;
      Multiply(top, known, sums);
      if (kByLane) FinishRows(top, {0, kHeight}, nullptr, sums);
    }
  }

  // For one segment, from which all before it has been subtracted.
  HWY_NOINLINE void SolvePanel(Range panel) const {
    LaneSums sums;
    for (int64_t top = panel.begin; top < panel.end; top += kHeight) {
      Multiply(top, {panel.begin, top}, sums);
      const T* const square =
          copy_ + tiled_.Offset(top, panel.begin) + (top - panel.begin) * kHeight;
      LINALGD_UNROLL for (int64_t first = 0; first < kHeight; first += kBlock<T>) {
        if (kByLane || first > 0) FinishRows(top, {first, first + kBlock<T>}, square, sums);
        SolveBlock(top, first, square + first * (kHeight + 1));
      }
    }
  }

 private:
  static constexpr hn::ScalableTag<T> kD{};
  static constexpr int kVectors = kHeight / kLanes<T>;
  // A tile's sums take three quarters of the registers, and leave the rest to their operands.
  static constexpr int kTileRhs = std::max(1, kRegisters * 3 / 4 / kVectors);
  // Columns that every tile takes before any goes on. They stay in L1 meanwhile, with their
  // unknowns.
  static constexpr int64_t kRun = (8 << 10) / sizeof(T) / kHeight;
  // How far beyond a run the copy is fetched.
  static constexpr int64_t kAhead = (8 << 10) / sizeof(T);

  // For each lane of the dot products, a micro-panel's sums, laid out as its remainders are.
  struct alignas(64) LaneSums {
    T of[kByLane ? kLanes<T> * kPassColumns * kHeight : 1];
  };

  static int64_t PitchOf(int64_t count) { return DivideUp(count, kLanes<T>) * kLanes<T>; }

  // What is left of b in a micro-panel, one right-hand side after another.
  T* Remainders(int64_t top) const { return remainders_ + top * pitch_; }
  // One row of x. The rows stand in the order in which the copy has their columns.
  T* Solved(int64_t row) const {
    return solved_ + ((row & -kSegment) + tiled_.Place(row % kSegment, kSegment)) * pitch_;
  }

  // With kByLane, `tile` = a * x. Otherwise `tile` -= a * x, a column at a time.
  template <int kRhs>
  static HWY_NOINLINE void MultiplyTile(const T* a, const T* end, const T* x, int64_t pitch,
                                        T* tile, Ahead<T> ahead) {
    Vector<T> sums[kRhs * kVectors];
    LINALGD_UNROLL for (int i = 0; i < kRhs * kVectors; ++i) sums[i] =
        kByLane ? hn::Zero(kD) : hn::Load(kD, tile + i * kLanes<T>);
#pragma GCC unroll 4
    for (; a != end; a += kHeight, x += pitch) {
      ahead.Step();
      Vector<T> column[kVectors];
      LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) column[v] = hn::Load(kD, a + v * kLanes<T>);
      LINALGD_UNROLL for (int c = 0; c < kRhs; ++c) {
        const Vector<T> known = hn::Set(kD, x[c]);
        LINALGD_UNROLL for (int v = 0; v < kVectors; ++v)
            AddTerm(column[v], known, sums[c * kVectors + v]);
      }
    }
    LINALGD_UNROLL for (int i = 0; i < kRhs * kVectors; ++i)
        hn::Store(sums[i], kD, tile + i * kLanes<T>);
  }

  static HWY_INLINE void AddTerm(Vector<T> entries, Vector<T> known, Vector<T>& sum) {
    sum = kByLane ? hn::MulAdd(entries, known, sum) : hn::NegMulAdd(entries, known, sum);
  }

  // The tiles are as even as can be, since a narrow one is slow. Each fetches a part of what comes.
  HWY_INLINE void MultiplyRun(const T* a, int64_t columns, const T* x, T* tiles) const {
    static constexpr auto kTiles = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
      return std::array{&MultiplyTile<kIndex + 1>...};
    }(std::make_index_sequence<kTileRhs>());
    const T* const end = a + columns * kHeight;
    for (int64_t group = 0, c = 0; group < groups_; ++group) {
      const int64_t width = narrowest_ + (group < wider_ ? 1 : 0);
      kTiles[width - 1](a, end, x + c, pitch_, tiles + c * kHeight,
                        {a + kAhead + group * pace_ * columns, pace_});
      c += width;
    }
  }

  // Takes in the first columns of a segment: into the lanes' sums, or out of the remainders.
  HWY_INLINE void Multiply(int64_t top, Range known, LaneSums& sums) const {
    const T* const a = copy_ + tiled_.Offset(top, known.begin);
    if constexpr (kByLane) {
      const int64_t run = known.size() / kLanes<T>;
      for (int64_t lane = 0; lane < kLanes<T>; ++lane) {
        MultiplyRun(a + lane * run * kHeight, run, Solved(known.begin + lane),
                    sums.of + lane * count_ * kHeight);
      }
    } else {
      for (int64_t j = 0; j < known.size(); j += kRun) {
        MultiplyRun(a + j * kHeight, std::min(kRun, known.size() - j), Solved(known.begin + j),
                    Remainders(top));
      }
    }
  }

  // Brings the remainders of some of a micro-panel's rows up to date. That takes in the columns of
  // `square` before those rows, and then any lanes' sums.
  HWY_INLINE void FinishRows(int64_t top, Range rows, const T* square, const LaneSums& sums) const {
    constexpr int64_t kSums = kByLane ? kLanes<T> : 1;
    std::array<const T*, kBlock<T>> known{};
    for (int64_t j = 0; j < rows.begin; ++j) known[j] = Solved(top + j);
    T* const remainders = Remainders(top);
    const T* const from = kByLane ? sums.of : remainders;
    const int64_t gap = count_ * kHeight;
    for (int64_t c = 0, count = count_; c < count; ++c) {
      LINALGD_UNROLL for (int64_t i = rows.begin; i < rows.end; i += kLanes<T>) {
        const int64_t at = c * kHeight + i;
        Vector<T> partial[kSums];
        LINALGD_UNROLL for (int64_t lane = 0; lane < kSums; ++lane) partial[lane] =
            hn::Load(kD, from + lane * gap + at);
        LINALGD_UNROLL for (int64_t j = 0; j < rows.begin; ++j) AddTerm(
            hn::Load(kD, square + j * kHeight + i), hn::Set(kD, known[j][c]), partial[j % kSums]);
        if constexpr (kByLane)
          partial[0] = hn::Sub(hn::Load(kD, remainders + at), SumByLane<T>(partial));
        hn::Store(partial[0], kD, remainders + at);
      }
    }
  }

  // Here the vectors run across the right-hand sides, so that one division serves many.
  HWY_INLINE void SolveBlock(int64_t top, int64_t first, const T* triangle) const {
    alignas(64) std::array<T, kBlock<T> * kPassColumns> rows;
    Transpose(sizeof(T), Remainders(top) + first, kHeight, rows.data(), kPassColumns, pitch_,
              kBlock<T>);
    std::array<T*, kBlock<T>> solved;
    LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) solved[i] = Solved(top + first + i);
    for (int64_t c = 0, pitch = pitch_; c < pitch; c += kLanes<T>) {
      Vector<T> x[kBlock<T>];
      LINALGD_UNROLL for (int i = 0; i < kBlock<T>; ++i) {
        x[i] = hn::Load(kD, &rows[i * kPassColumns + c]);
        LINALGD_UNROLL for (int j = 0; j < i; ++j) x[i] =
            hn::NegMulAdd(hn::Set(kD, triangle[j * kHeight + i]), x[j], x[i]);
        x[i] = hn::Div(x[i], hn::Set(kD, triangle[i * kHeight + i]));
        hn::Store(x[i], kD, solved[i] + c);
      }
    }
  }

  const TriangleLayout& layout_;
  const TiledLayout<T> tiled_;
  const T* const copy_;
  const int64_t count_;
  const int64_t pitch_;
  const int64_t groups_;  // Tiles across the right-hand sides,
  const int64_t narrowest_ = count_ / groups_;
  const int64_t wider_ = count_ % groups_;  // of which this many have one more.
  const int64_t pace_ = DivideUp(kHeight, groups_);
  T* const remainders_;
  T* const solved_;
  const Executor& executor_;
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
