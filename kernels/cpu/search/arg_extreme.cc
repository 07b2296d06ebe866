// Cuts argmin, argmax, min and max into scans, spreads them over threads and writes the outputs.

#include "kernels/cpu/search/arg_extreme.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/strided.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/search/arg_extreme_scan.h"

namespace linalgd::cpu {
namespace {

// A scan cannot be stopped, so none is longer than a few hundredths of a second.
constexpr int64_t kMaxScanBytes = 8 << 20;

// One job. Its results are cut into tiles, each of which is one Scan.
class Search {
 public:
  // Either output may be null.
  Search(const View& x, const AxisSplit& split, Extreme extreme, const View* indices,
         const View* values)
      : x_(x),
        indices_(indices),
        values_(values),
        extreme_(extreme),
        split_(split),
        width_(ElementBytes(x_.spec->dtype)),
        // Rows are tiled through the whole tensor, columns within each outer index.
        group_(split_.inner == 1 ? split_.outer : split_.inner),
        tile_(split_.inner == 1
                  ? std::clamp<int64_t>(kTaskBytes / (split_.length * width_), 1, kMaxSearches)
                  : kMaxSearches) {}

  void Run(const Executor& executor) const {
    if (x_.spec->elements() == 0) return;
    const int64_t tiles = split_.outer * split_.inner / group_ * DivideUp(group_, tile_);
    const int64_t tasks = std::max<int64_t>(x_.spec->bytes() / kTaskBytes, 1);
    // With too few tiles to go round, the axis itself is cut.
    const int64_t shares =
        tiles >= 2 * executor.threads() || executor.threads() == 1
            ? 1
            : std::clamp<int64_t>(tasks / tiles, 1,
                                  std::min<int64_t>(2 * executor.threads(), split_.length));
    const int64_t pieces =
        std::max(shares, DivideUp(std::min(tile_, group_) * split_.length * width_, kMaxScanBytes));
    const int64_t tiles_per_task = DivideUp(tiles, tasks);
    executor.ParallelFor(DivideUp(tiles, tiles_per_task), [&](int64_t task) {
      const int64_t first = task * tiles_per_task;
      for (int64_t t = first; t < std::min(tiles, first + tiles_per_task); ++t) {
        RunTile(t, pieces, executor);
      }
    });
  }

 private:
  void RunTile(int64_t index, int64_t pieces, const Executor& executor) const {
    const int64_t tiles_per_group = DivideUp(group_, tile_);
    const int64_t within = index % tiles_per_group * tile_;
    const int64_t first = index / tiles_per_group * group_ + within;
    const int64_t start =
        first / split_.inner * split_.length * split_.inner + first % split_.inner;
    const Scan scan{
        x_.spec->dtype, extreme_,    x_.data + start * width_, std::min(tile_, group_ - within),
        split_.length,  split_.inner};
    const bool direct = indices_ != nullptr && indices_->spec->dtype == DType::kInt64;
    std::array<int64_t, kMaxSearches> wide;
    int64_t* const positions = direct ? indices_->as<int64_t>() + first : wide.data();
    if (pieces > 1 && (scan.stride > 1 || scan.count == 1)) {
      FindInPieces(scan, pieces, executor, positions);
    } else {
      FindExtremes(scan, positions);
    }
    if (indices_ != nullptr && !direct) {
      WithWidth(ElementBytes(indices_->spec->dtype), [&]<typename Index>(Index) {
        std::copy_n(positions, scan.count, indices_->as<Index>() + first);
      });
    }
    if (values_ != nullptr) CopyElements(scan, positions, values_->data + first * width_);
  }

  // Scans each piece of the axis, then scans the pieces' winners, so ties still go to the first.
  void FindInPieces(const Scan& scan, int64_t pieces, const Executor& executor,
                    int64_t* positions) const {
    std::vector<int64_t> winners(pieces * scan.count);
    std::vector<std::byte> values(winners.size() * width_);
    executor.ParallelFor(pieces, [&](int64_t p) {
      const int64_t begin = scan.length * p / pieces;
      Scan piece = scan;
      piece.data += begin * scan.stride * width_;
      piece.length = scan.length * (p + 1) / pieces - begin;
      int64_t* found = &winners[p * scan.count];
      FindExtremes(piece, found);
      CopyElements(piece, found, &values[p * scan.count * width_]);
      for (int64_t i = 0; i < scan.count; ++i) found[i] += begin;
    });
    FindExtremes({scan.dtype, scan.extreme, values.data(), scan.count, pieces, scan.count},
                 positions);
    for (int64_t i = 0; i < scan.count; ++i) positions[i] = winners[positions[i] * scan.count + i];
  }

  // The element at each search's position, bit for bit.
  void CopyElements(const Scan& scan, const int64_t* positions, std::byte* to) const {
    const int64_t between_searches = scan.stride == 1 ? scan.length : 1;
    WithWidth(width_, [&]<typename Bits>(Bits) {
      for (int64_t i = 0; i < scan.count; ++i) {
        const int64_t at = i * between_searches + positions[i] * scan.stride;
        std::memcpy(to + i * sizeof(Bits), scan.data + at * sizeof(Bits), sizeof(Bits));
      }
    });
  }

  const View& x_;
  const View* const indices_;
  const View* const values_;
  const Extreme extreme_;
  const AxisSplit split_;
  const int width_;
  const int64_t group_;
  const int64_t tile_;
};

template <Extreme kExtreme, bool kIndices>
absl::Status FindExtreme(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  const View& x = item.inputs[0];
  const bool values = !kIndices || item.outputs.size() > 1;
  Search(x, SplitAtAxis(*launch.attributes, *x.spec), kExtreme,
         kIndices ? &item.outputs.front() : nullptr, values ? &item.outputs.back() : nullptr)
      .Run(executor);
  return absl::OkStatus();
}

}  // namespace

void FindGreatest(const View& x, const AxisSplit& split, const View& values,
                  const Executor& executor) {
  Search(x, split, Extreme::kMax, nullptr, &values).Run(executor);
}

std::vector<Kernel> ArgExtremeKernels() {
  return {{"argmin", EachItem<FindExtreme<Extreme::kMin, /*kIndices=*/true>>},
          {"argmax", EachItem<FindExtreme<Extreme::kMax, /*kIndices=*/true>>},
          {"min", EachItem<FindExtreme<Extreme::kMin, /*kIndices=*/false>>},
          {"max", EachItem<FindExtreme<Extreme::kMax, /*kIndices=*/false>>}};
}

}  // namespace linalgd::cpu
