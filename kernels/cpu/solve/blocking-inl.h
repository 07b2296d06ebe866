// The blocking loops of substitution for more than one right-hand side.

#if defined(LINALGD_SUBSTITUTION_BLOCKING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_BLOCKING_INL_H_
#undef LINALGD_SUBSTITUTION_BLOCKING_INL_H_
#else
#define LINALGD_SUBSTITUTION_BLOCKING_INL_H_
#endif

#include <span>

#include "kernels/cpu/solve/prefetch-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// Cuts the work into patches. `Storage` is Columns or Slabs, which have the inner kernels.
template <class Matrix, class Storage, typename T = typename Matrix::Element>
class Blocked {
 public:
  Blocked(const Matrix& matrix, Storage x, const Executor& executor)
      : matrix_(matrix),
        x_(x),
        executor_(executor),
        group_(Matrix::kLinesAreRows  ? kRowGroup
               : x.count() < kManyRhs ? kStrip
                                      : kMaxStrip) {}

  int64_t count() const { return x_.count(); }

  // x[rows] -= M[rows, known] * x[known].
  void Subtract(Range rows, Range known) const {
    const Range lines = Matrix::kLinesAreRows ? rows : known;
    const Range along = Matrix::kLinesAreRows ? known : rows;
    const int64_t unit = Matrix::kLinesAreRows ? kSegment : kRowGroup;
    const int64_t run = DivideUp(kPatch / group_, unit) * unit;
    const auto band = [&](int64_t begin) { return Range{begin, std::min(along.end, begin + run)}; };
    for (Patch patch{GroupFrom(lines.begin, lines), band(along.begin)}; patch.along.size() > 0;) {
      const Patch next = patch.lines.end < lines.end
                             ? Patch{GroupFrom(patch.lines.end, lines), patch.along}
                             : Patch{GroupFrom(lines.begin, lines), band(patch.along.end)};
      SubtractPatch(patch, next);
      patch = next;
    }
  }

  void SolvePanel(Range panel) const {
    for (Range group = GroupFrom(panel.begin, panel); group.size() > 0;) {
      const Range next = GroupFrom(group.end, panel);
      for (int64_t begin = group.begin; begin < group.end; begin += kBlock<T>) {
        const Range block{begin, begin + kBlock<T>};
        if constexpr (Matrix::kLinesAreRows) {
          const Range after{block.end, std::min(panel.end, block.end + kBlock<T>)};
          SubtractPatch({block, {panel.begin, begin}}, {after, {panel.begin, after.end}});
        } else {
          SubtractPatch({{group.begin, begin}, block}, {});
        }
        x_.SolveBlock(matrix_, block);
      }
      const Range below{group.end, panel.end};
      if (!Matrix::kLinesAreRows) SubtractPatch({group, below}, {next, below});
      group = next;
    }
  }

  void SolveShortBlock(Range block) const {
    if (Matrix::kLinesAreRows)
      SubtractPatch({{block.begin, block.begin + kBlock<T>}, {0, block.begin}}, {});
    x_.SolveBlock(matrix_, block);
    if (!Matrix::kLinesAreRows) SubtractPatch({block, matrix_.WholeBlocks()}, {});
  }

 private:
  // Elements in a patch: two patches and their part of x stay in a small L2.
  static constexpr int64_t kPatch = 16 << 10;
  // Columns that are subtracted for one load and store of a tile of x. Each is a stream for the
  // processor to follow, so a pass that waits more on memory than on arithmetic takes fewer.
  static constexpr int64_t kStrip = 16;
  static constexpr int64_t kManyRhs = 28;  // From here up, kMaxStrip.
  // Whole blocks, and whole tiles of any height.
  static constexpr int64_t kRowGroup = 3 * kBlock<T>;

  Range GroupFrom(int64_t begin, Range lines) const {
    return {begin, std::min(lines.end, begin + group_)};
  }

  HWY_NOINLINE void SubtractPatch(Patch patch, Patch coming) const {
    if (patch.lines.size() == 0 || patch.along.size() == 0 || executor_.ShouldStop()) return;
    std::array<const T*, std::max(kRowGroup, kMaxStrip)> lines;
    const int64_t count = patch.lines.size();
    // Spare rows borrow the last line.
    for (int64_t i = 0; i < count; ++i) {
      lines[Matrix::kLinesAreRows ? Matrix::Place(i, count) : i] =
          matrix_.Line(std::min(patch.lines.begin + i, matrix_.n() - 1));
    }
    if constexpr (Matrix::kLinesAreRows) {
      const Range known = patch.along;
      const Range indices = matrix_.Indices(patch.lines);
      Prefetcher<Matrix> prefetcher(matrix_, coming,
                                    x_.DotSteps(count) * DivideUp(known.size(), kSegment),
                                    std::min(known.size(), kSegment) / kLanes<T>);
      for (int64_t begin = known.begin; begin < known.end; begin += kSegment) {
        const Range segment = matrix_.Indices({begin, std::min(known.end, begin + kSegment)});
        x_.SubtractDots(lines.data(), indices, segment, prefetcher);
      }
    } else {
      x_.SubtractTerms(matrix_, std::span(lines).first(count), matrix_.Index(patch.lines.begin),
                       matrix_.Indices(patch.along), coming);
    }
  }

  const Matrix& matrix_;
  const Storage x_;
  const Executor& executor_;
  const int64_t group_;  // The lines of a patch.
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
