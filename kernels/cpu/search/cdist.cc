// Scores every pair directly, in float64. Each lane of a vector follows one row of b.

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stacks/problems.h"
#include "kernels/ops/search/nearest.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/search/cdist.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// A tile of the table has this many rows of a, and of b. It takes so many dimensions at once.
constexpr int64_t kTileRows = 64;
constexpr int kVectors = 4;
constexpr int64_t kTileColumns = kVectors * kLanes<double>;
constexpr int64_t kDepth = 64;

// Some rows of an operand, as the metric takes them. For the cosine they are scaled to length 1.
template <typename T>
class Rows {
 public:
  Rows(const View& matrix, int64_t first, int64_t most, Metric metric)
      : d_(matrix.spec->shape[1]),
        data_(matrix.as<T>() + first * d_),
        count_(std::min(most, matrix.spec->shape[0] - first)),
        scaled_(metric == Metric::kCosine) {
    for (int64_t i = 0; scaled_ && i < count_; ++i) {
      Wide square = 0;
      for (const Wide x : std::span(data_ + i * d_, d_)) square += x * x;
      scales_[i] = 1 / std::sqrt(square);
    }
  }

  int64_t count() const { return count_; }
  bool HasNoDirection(int64_t row) const { return scaled_ && std::isinf(scales_[row]); }

  void Read(int64_t row, int64_t first, int64_t size, double* to, int64_t step) const {
    const T* const from = data_ + row * d_ + first;
    for (int64_t j = 0; j < size; ++j)
      to[j * step] = scaled_ ? static_cast<double>(from[j] * scales_[row]) : from[j];
  }

 private:
  using Wide = Wider<T>::Type;  // No sum of squares overflows or underflows it.

  const int64_t d_;
  const T* const data_;
  const int64_t count_;
  const bool scaled_;
  std::array<Wide, kTileRows> scales_;
};

template <bool kDifferences>
HWY_INLINE void Accumulate(const double* row, const double* panel, int64_t size, double* totals) {
  const hn::ScalableTag<double> d;
  Vector<double> sums[kVectors];
  LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] =
      hn::Load(d, totals + v * kLanes<double>);
  for (int64_t j = 0; j < size; ++j, panel += kTileColumns) {
    const Vector<double> x = hn::Set(d, row[j]);
    LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
      const Vector<double> y = hn::Load(d, panel + v * kLanes<double>);
      sums[v] = kDifferences ? hn::MulAdd(hn::Sub(x, y), hn::Sub(x, y), sums[v])
                             : hn::MulAdd(x, y, sums[v]);
    }
  }
  LINALGD_UNROLL for (int v = 0; v < kVectors; ++v)
      hn::Store(sums[v], d, totals + v * kLanes<double>);
}

template <typename T>
void ScoreTile(Metric metric, const Problem& problem, int64_t top, int64_t left,
               const Executor& executor) {
  const Rows<T> a(problem.input(0), top, kTileRows, metric);
  const Rows<T> b(problem.input(1), left, kTileColumns, metric);
  const int64_t d = problem.cores->inputs[0].shape[1];
  HWY_ALIGN std::array<double, kTileRows * kTileColumns> totals;
  HWY_ALIGN std::array<double, kDepth * kTileColumns> panel;
  std::array<double, kDepth> row;
  std::fill_n(totals.begin(), a.count() * kTileColumns, 0);
  std::fill_n(panel.begin(), std::min(d, kDepth) * kTileColumns, 0);
  for (int64_t first = 0; first < d && (first == 0 || !executor.ShouldStop()); first += kDepth) {
    const int64_t size = std::min(kDepth, d - first);
    for (int64_t j = 0; j < b.count(); ++j) b.Read(j, first, size, &panel[j], kTileColumns);
    for (int64_t i = 0; i < a.count(); ++i) {
      a.Read(i, first, size, row.data(), 1);
      double* const sums = &totals[i * kTileColumns];
      metric == Metric::kL2 ? Accumulate<true>(row.data(), panel.data(), size, sums)
                            : Accumulate<false>(row.data(), panel.data(), size, sums);
    }
  }
  const int64_t pitch = problem.cores->outputs[0].shape[1];
  for (int64_t i = 0; i < a.count(); ++i) {
    T* const scores = As<T>(problem.outputs[0]) + (top + i) * pitch + left;
    for (int64_t j = 0; j < b.count(); ++j) {
      const bool zero = a.HasNoDirection(i) || b.HasNoDirection(j);
      scores[j] = zero ? 0 : static_cast<T>(totals[i * kTileColumns + j]);
    }
  }
}

}  // namespace

void ScoreTable(Metric metric, const Problem& problem, const Executor& executor) {
  const TensorSpec& table = problem.cores->outputs[0];
  if (table.elements() == 0) return;
  const int64_t across = DivideUp(table.shape[1], kTileColumns);
  const int64_t work = kTileRows * kTileColumns * (problem.cores->inputs[0].shape[1] + 8);
  const auto score = table.dtype == DType::kFloat32 ? ScoreTile<float> : ScoreTile<double>;
  executor.ForEachRange(
      DivideUp(table.shape[0], kTileRows) * across, work, [&](int64_t first, int64_t count) {
        for (int64_t tile = first; tile < first + count; ++tile) {
          score(metric, problem, tile / across * kTileRows, tile % across * kTileColumns, executor);
        }
      });
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {
namespace {

HWY_EXPORT(ScoreTable);

absl::Status Cdist(const Attributes& attributes, const Problem& problem, const Executor& executor) {
  LINALGD_DISPATCH(ScoreTable)(MetricOf(attributes), problem, executor);
  return absl::OkStatus();
}

}  // namespace

std::vector<Kernel> CdistKernels() { return {{"cdist", EachProblem<Cdist>}}; }

}  // namespace linalgd::cpu
#endif
