// The blocking loops of substitution. The arithmetic is in substitution_tiles-inl.h.

#include "kernels/cpu/substitution.h"

#include <algorithm>
#include <array>

#include "kernels/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/substitution.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "kernels/cpu/substitution_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// Unknowns solved between two rounds of threaded work, and the length of a dot product's segment:
// four lines of it leave room in L1 for x. Changing it changes results' last bits.
template <typename T>
constexpr int64_t kPanel = 4096 / sizeof(T);
// Lines subtracted for each load and store of a tile of x. Each is a stream for the processor to
// follow, so the more that a pass waits on memory, the fewer it takes.
constexpr int64_t kLoneStrip = 8;
constexpr int64_t kStrip = 16;  // And kMaxStrip, from kManyColumns up.
constexpr int64_t kManyColumns = 28;
// Rows that several right-hand sides finish before they move on: whole tiles, and about 4 KiB of
// each line, so that a strip, the next and 64 columns of x stay in L2.
template <typename T>
constexpr int64_t kBand = DivideUp(kPanel<T>, 3 * kLanes<T>) * 3 * kLanes<T>;
// The fewest columns that pay for a thread's own pass over the matrix.
constexpr int64_t kMinGroupColumns = 12;
// Up to this many columns wait on memory, so their rows are cut only for cores that are free. More
// are always cut, so that a core can join as soon as it falls idle.
constexpr int64_t kFewColumns = 4;

// Solves in "positions", which count the unknowns in solving order, whichever way that runs.
template <typename T, bool kLinesAreRows, bool kForward>
class Solver {
 public:
  Solver(const TriangleLayout& layout, const T* a)
      : layout_(layout),
        a_(a),
        positions_(DivideUp(layout.n(), kBlock<T>) * kBlock<T>),
        skipped_(kLinesAreRows ? 0 : positions_ - layout.n()) {}

  // Threads take columns of their own where there are enough. They then never wait for each other,
  // and x stays in one core's cache, which is worth reading the matrix once each.
  void Solve(Columns<T> x, ThreadPool& pool) const {
    const int64_t groups =
        TaskCount(positions_ * positions_ / 2 * x.count,
                  std::min<int64_t>(x.count / kMinGroupColumns, pool.available()));
    pool.ParallelFor(groups, [&](int64_t group) HWY_ATTR {
      const int64_t first = x.count * group / groups;
      SolveGroup({x[first], x.stride, x.count * (group + 1) / groups - first}, pool);
    });
  }

 private:
  static constexpr int kStep = kForward ? 1 : -1;

  // Positions are whole blocks, so some have no unknown. They come where a vector never has to
  // stop short: last for rows, which are then computed into the padding, and first for columns.
  Range Real(Range positions) const {
    return {std::max(positions.begin, skipped_), std::min(positions.end, skipped_ + layout_.n())};
  }
  int64_t Index(int64_t position) const {
    return kForward ? position - skipped_ : layout_.n() - 1 - (position - skipped_);
  }
  Range Indices(Range positions) const {
    const int64_t lowest = Index(kForward ? positions.begin : positions.end - 1);
    return {lowest, lowest + positions.size()};
  }
  const T* Line(int64_t index) const { return a_ + layout_.LineOffset(index); }

  static int64_t StripFor(Columns<T> x) { return x.count < kManyColumns ? kStrip : kMaxStrip; }

  static int64_t TaskCount(int64_t work, int64_t most) {
    return std::max<int64_t>(1, std::min(work / kMinTaskWork, most));
  }

  void SubtractOnThreads(Range rows, Range known, Columns<T> x, ThreadPool& pool) const {
    if (rows.size() == 0 || known.size() == 0) return;
    const int64_t blocks = rows.size() / kBlock<T>;
    const int64_t work = rows.size() * known.size() * x.count;
    const int64_t tasks =
        x.count <= kFewColumns
            ? TaskCount(work, std::min<int64_t>(blocks, pool.available()))
            : TaskCount(work, pool.threads() == 1 ? 1 : DivideUp(rows.size(), kPanel<T> / 2));
    pool.ParallelFor(tasks, [&](int64_t task) HWY_ATTR {
      Subtract({rows.begin + blocks * task / tasks * kBlock<T>,
                rows.begin + blocks * (task + 1) / tasks * kBlock<T>},
               known, x);
    });
  }

  // Rows pull in all that is known before their panel is solved; columns push it out afterwards.
  // Either way each line is read in long runs.
  void SolveGroup(Columns<T> x, ThreadPool& pool) const {
    for (int64_t begin = 0; begin < positions_; begin += kPanel<T>) {
      const Range panel{begin, std::min(positions_, begin + kPanel<T>)};
      if (kLinesAreRows) SubtractOnThreads(panel, {0, panel.begin}, x, pool);
      SolvePanel(panel, x);
      if (!kLinesAreRows) SubtractOnThreads({panel.end, positions_}, panel, x, pool);
    }
  }

  void SolvePanel(Range panel, Columns<T> x) const {
    const int64_t width = kLinesAreRows || x.count == 1 ? kBlock<T> : StripFor(x);
    for (int64_t begin = panel.begin; begin < panel.end; begin += width) {
      const Range strip{begin, std::min(panel.end, begin + width)};
      if (kLinesAreRows) Subtract(strip, {panel.begin, strip.begin}, x);
      for (int64_t first = strip.begin; first < strip.end; first += kBlock<T>) {
        const Range block{first, first + kBlock<T>};
        const Range real = Real(block);
        SolveDiagonalBlock<kLinesAreRows, kStep>(layout_, a_, Index(real.begin), real.size(), x);
        if (!kLinesAreRows) Subtract({block.end, strip.end}, block, x);
      }
      if (!kLinesAreRows) Subtract({strip.end, panel.end}, strip, x);
    }
  }

  // x[rows] -= M[rows, known] * x[known].
  HWY_NOINLINE void Subtract(Range rows, Range known, Columns<T> x) const {
    if (rows.size() == 0 || known.size() == 0) return;
    if constexpr (kLinesAreRows) {
      (x.count == 1 ? DotsForOne(Indices(rows), Indices(known), x)
                    : DotsForMany(Indices(rows), Indices(known), x));
    } else {
      (x.count == 1 ? StripsForOne(Indices(rows), Real(known), x)
                    : StripsForMany(Indices(rows), Real(known), x));
    }
  }

  // Rows in the padding borrow the nearest real line.
  template <size_t kCount>
  std::array<const T*, kCount> RowLines(int64_t row) const {
    std::array<const T*, kCount> lines;
    LINALGD_UNROLL for (size_t r = 0; r < kCount; ++r) {
      lines[r] = Line(std::clamp<int64_t>(row + r, 0, layout_.n() - 1));
    }
    return lines;
  }

  HWY_INLINE void DotsForOne(Range rows, Range known, Columns<T> x) const {
    for (int64_t row = rows.begin; row < rows.end; row += 8) {
      const auto lines = RowLines<8>(row);
      for (int64_t j = known.begin; j < known.end; j += kPanel<T>) {
        SubtractDots<8, 1>(lines.data(), {j, std::min(known.end, j + kPanel<T>)}, row, x[0], 0);
      }
    }
  }

  // Tiles of 4 rows by 3 columns fill AVX2's 16 registers exactly. Each tile of a row asks for a
  // share of the next rows, since asking for all at once would stall.
  HWY_INLINE void DotsForMany(Range rows, Range known, Columns<T> x) const {
    const int64_t share = DivideUp(kPanel<T> / kCacheLine<T>, DivideUp(x.count, 3)) * kCacheLine<T>;
    for (int64_t j = known.begin; j < known.end; j += kPanel<T>) {
      const Range segment{j, std::min(known.end, j + kPanel<T>)};
      for (int64_t row = rows.begin; row < rows.end; row += 4) {
        const auto lines = RowLines<8>(row);
        for (int64_t c = 0, wanted = j; c < x.count; wanted += share) {
          for (int64_t at = wanted; at < std::min(segment.end, wanted + share);
               at += kCacheLine<T>) {
            LINALGD_UNROLL for (int r = 4; r < 8; ++r) __builtin_prefetch(lines[r] + at);
          }
          // Two tiles of 2 beat one of 3 and one of 1.
          const int64_t left = x.count - c;
          if (left == 2 || left == 4) {
            SubtractDots<4, 2>(lines.data(), segment, row, x[c], x.stride);
            c += 2;
          } else {
            SubtractDots<4, 3>(lines.data(), segment, row, x[c], x.stride);
            c += 3;
          }
        }
      }
    }
  }

  // The lines of the positions from `begin`. Past the last, it repeats.
  template <size_t kCount>
  std::array<const T*, kCount> ColumnLines(int64_t begin, int64_t count = kCount) const {
    std::array<const T*, kCount> lines;
    for (int64_t j = 0; j < count; ++j) {
      lines[j] = Line(Index(std::min<int64_t>(begin + j, positions_ - 1)));
    }
    return lines;
  }

  HWY_INLINE void StripsForOne(Range rows, Range known, Columns<T> x) const {
    for (int64_t begin = known.begin; begin < known.end; begin += kLoneStrip) {
      const auto lines = ColumnLines<kLoneStrip>(begin);
      const Strip<T> strip{lines.data(), std::min(kLoneStrip, known.end - begin), Index(begin),
                           kStep};
      if (strip.count == kLoneStrip) {
        SubtractScaledLinesFromOne<kLoneStrip>(strip, rows, x[0]);
      } else {
        SubtractScaledLines<1, T>(strip, rows, {}, x[0], x.stride);
      }
    }
  }

  // Each group of columns asks for a share of the next strip, so that memory is read a few lines at
  // a time, at an even pace, and behind the arithmetic.
  HWY_INLINE void StripsForMany(Range rows, Range known, Columns<T> x) const {
    constexpr std::array kByWidth = {SubtractScaledLines<1, T>, SubtractScaledLines<2, T>,
                                     SubtractScaledLines<3, T>, SubtractScaledLines<4, T>};
    const int groups = static_cast<int>(DivideUp(x.count, kByWidth.size()));
    const int64_t depth = StripFor(x);
    const int64_t share = DivideUp(depth, groups);
    const int64_t narrow = x.count / groups;
    const int64_t wider_groups = x.count % groups;
    for (int64_t top = rows.begin; top < rows.end; top += kBand<T>) {
      const Range band{top, std::min(rows.end, top + kBand<T>)};
      for (int64_t begin = known.begin; begin < known.end; begin += depth) {
        const auto lines = ColumnLines<2 * kMaxStrip>(begin, 2 * depth);
        const Strip<T> strip{lines.data(), std::min(depth, known.end - begin), Index(begin), kStep};
        std::span<const T* const> coming = std::span(lines).subspan(depth, depth);
        for (int64_t group = 0, c = 0; group < groups; ++group) {
          const int64_t width = narrow + (group < wider_groups ? 1 : 0);
          const auto asked = coming.first(std::min<size_t>(share, coming.size()));
          kByWidth[width - 1](strip, band, asked, x[c], x.stride);
          coming = coming.subspan(asked.size());
          c += width;
        }
      }
    }
  }

  const TriangleLayout layout_;
  const T* const a_;
  const int64_t positions_;
  const int64_t skipped_;  // Positions before the first unknown.
};

template <typename T>
void SubstituteAny(const TriangleLayout& layout, const T* a, Columns<T> x, ThreadPool& pool) {
  if (layout.lines_are_rows()) {
    if (layout.forward()) return Solver<T, true, true>(layout, a).Solve(x, pool);
    return Solver<T, true, false>(layout, a).Solve(x, pool);
  }
  if (layout.forward()) return Solver<T, false, true>(layout, a).Solve(x, pool);
  return Solver<T, false, false>(layout, a).Solve(x, pool);
}

}  // namespace

void SubstituteFloat(const TriangleLayout& layout, const float* a, Columns<float> x,
                     ThreadPool& pool) {
  SubstituteAny(layout, a, x, pool);
}

void SubstituteDouble(const TriangleLayout& layout, const double* a, Columns<double> x,
                      ThreadPool& pool) {
  SubstituteAny(layout, a, x, pool);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(SubstituteFloat);
HWY_EXPORT(SubstituteDouble);

void Substitute(const TriangleLayout& layout, const float* a, Columns<float> x, ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(SubstituteFloat)(layout, a, x, pool);
}

void Substitute(const TriangleLayout& layout, const double* a, Columns<double> x,
                ThreadPool& pool) {
  HWY_DYNAMIC_DISPATCH(SubstituteDouble)(layout, a, x, pool);
}

}  // namespace linalgd::cpu
#endif
