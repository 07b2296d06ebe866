// The blocking loops of the neighbour search, and its error margins.
//
// With u = 2^-24, a float32 sum of d products is off by under (d + 1) u times the sum of their
// magnitudes, and shifting or scaling a vector moves it by under 2 u times its length.
//  - l2: both sides are shifted to a centre, after which their squared lengths are Q and P. The
//    squared distance is at least (1 - margin) (Q + P) - 2 q.p, since the errors together stay
//    under (2 d + 16) u (Q + P).
//  - inner_product: the query is scaled to length 1, and q.p is off by under margin |p|.
//  - cosine: both are scaled to length 1, and q.p is off by under margin.
// The margin is twice that first bound, which also covers rounding the cost and the limit. A vector
// so long or short that float32 could overflow or underflow is never ruled out.

#include "kernels/cpu/search/nearest_scan.h"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <vector>

#include "kernels/cpu/cast/converter.h"
#include "kernels/cpu/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/search/nearest_scan.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/search/nearest_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// A block of points stays in L2 while every panel of queries passes over it.
constexpr int64_t kPointBlockBytes = 64 << 10;
// Fewer queries would leave most of a tile's lanes idle.
constexpr int64_t kMinFilteredQueries = 5;
// With more, the margin would rule out little, and a panel would be large.
constexpr int64_t kMaxFilteredDimensions = 1 << 14;
// Points whose masks are read at once.
constexpr int64_t kWindow = 4096;
constexpr int64_t kCentreSamples = 64;
// The squared lengths between which the margins hold, and what underflow can add to them.
constexpr double kLeastSquare = 0x1p-100;
constexpr double kMostSquare = 0x1p100;
constexpr double kUnderflow = 0x1p-125;

class Scanner {
 public:
  Scanner(const NearestScan& scan, std::span<NearestHeap> heaps)
      : scan_(scan),
        heaps_(heaps),
        d_(scan.d),
        count_(std::ssize(heaps)),
        margin_(static_cast<double>(4 * d_ + 32) * 0x1p-24),
        may_filter_(count_ >= kMinFilteredQueries && d_ <= kMaxFilteredDimensions),
        block_(may_filter_
                   ? std::max<int64_t>(1, kPointBlockBytes / 4 / d_ / kTilePoints) * kTilePoints
                   : DivideUp(kPointBlockBytes / 16, d_)),
        widen_({scan.point_dtype, DType::kFloat32}) {
    if (scan.point_dtype != DType::kFloat32)
      wide_points_.resize(std::min(block_, scan.end - scan.begin) * d_);
    // Narrow queries have the points' dtype.
    const bool widens = scan.query_dtype != DType::kFloat32;
    wide_queries_.resize(widens ? count_ * d_ : 0);
    for (int64_t q = 0; q < count_; ++q) {
      queries_.push_back(widens ? widen_.Read(scan.queries[q], &wide_queries_[q * d_], d_)
                                : As<float>(scan.queries[q]));
      query_squares_.push_back(SumInDoubles<false>(queries_[q], queries_[q], d_));
    }
  }

  void Run() {
    for (int64_t first = scan_.begin; first < scan_.end; first += kWindow) {
      const int64_t pairs = ListWanted(first, std::min(kWindow, scan_.end - first));
      const bool filters = may_filter_ && pairs >= kMinFilteredQueries * std::ssize(wanted_);
      if (filters && panels_ == nullptr) PrepareQueries();
      for (std::span<const int64_t> rest = wanted_; !rest.empty();) {
        if (scan_.executor.ShouldStop()) return;
        indices_ = rest.first(std::min<size_t>(block_, rest.size()));
        rest = rest.subspan(indices_.size());
        ReadBlock();
        filters ? FilterBlock() : ScoreBlock();
      }
    }
  }

 private:
  // Lists the points that any query's mask allows, and returns how many pairs there are to score.
  int64_t ListWanted(int64_t first, int64_t size) {
    wanted_.resize(size);
    if (std::ranges::count(scan_.masks, nullptr) >= std::min(count_, kMinFilteredQueries)) {
      std::iota(wanted_.begin(), wanted_.end(), first);
      return count_ * size;
    }
    std::array<uint8_t, kWindow> any{};
    int64_t pairs = 0;
    for (const std::byte* mask : scan_.masks) {
      uint16_t allowed = mask == nullptr ? size : 0;
      if (mask == nullptr) any.fill(1);
      for (int64_t i = 0; mask != nullptr && i < size; ++i) {
        const uint8_t flag = As<uint8_t>(mask)[first + i] != 0 ? 1 : 0;
        any[i] |= flag;
        allowed += flag;
      }
      pairs += allowed;
    }
    size_t count = 0;
    for (int64_t i = 0; i < size; count += any[i++]) wanted_[count] = first + i;
    wanted_.resize(count);
    return pairs;
  }

  const float* ReadPoints(int64_t first, int64_t size, int64_t place = 0) {
    return widen_.Read(scan_.points + first * d_ * ElementBytes(scan_.point_dtype),
                       wide_points_.empty() ? nullptr : &wide_points_[place * d_], size * d_);
  }

  // Neighbouring points are widened together.
  void ReadBlock() {
    points_.clear();
    for (int64_t first = 0, end = 1; first < std::ssize(indices_); first = end++) {
      while (end < std::ssize(indices_) && indices_[end] == indices_[end - 1] + 1) ++end;
      const float* const run = ReadPoints(indices_[first], end - first, first);
      for (int64_t p = 0; p < end - first; ++p) points_.push_back(run + p * d_);
    }
  }

  // A limit that this leaves as it was is only looser than it need be.
  void ScoreBlock() {
    for (int64_t q = 0; q < count_; ++q) {
      for (int64_t p = 0; p < std::ssize(points_); ++p) Offer(q, p);
    }
  }

  bool Offer(int64_t q, int64_t p) {
    if (scan_.masks[q] != nullptr && scan_.masks[q][indices_[p]] == std::byte{0}) return false;
    return heaps_[q].Offer({Cost(q, points_[p]), indices_[p]});
  }

  double Cost(int64_t q, const float* point) const {
    if (scan_.metric == Metric::kL2) return SumInDoubles<true>(queries_[q], point, d_);
    const double product = SumInDoubles<false>(queries_[q], point, d_);
    if (scan_.metric == Metric::kInnerProduct) return -product;
    const double squares = query_squares_[q] * SumInDoubles<false>(point, point, d_);
    // Adding 256 drops the last few bits, so that parallel points tie.
    return squares == 0 ? 0 : 256 - (256 + product / std::sqrt(squares));
  }

  // Any centre is correct. One amid the points keeps the margin small, and a median ignores
  // outliers.
  void ChooseCentre() {
    const int64_t total = scan_.end - scan_.begin;
    const int64_t count = std::min(total, kCentreSamples);
    std::vector<float> samples(d_ * count);
    for (int64_t i = 0; i < count; ++i) {
      const float* point = ReadPoints(scan_.begin + total / count * i, 1);
      for (int64_t j = 0; j < d_; ++j)
        samples[j * count + i] = std::isfinite(point[j]) ? point[j] : 0;
    }
    for (int64_t j = 0; j < d_; ++j) {
      float* const along = &samples[j * count];
      std::nth_element(along, along + count / 2, along + count);
      centre_[j] = along[count / 2];
    }
  }

  bool HasMargins(double square) const {
    return square < kMostSquare && (scan_.metric == Metric::kL2 || square > kLeastSquare);
  }

  // Writes the vector as the product takes it, and returns its squared length before any scaling.
  double Prepare(const float* vector, bool to_unit, float* to) const {
    Shift(vector, centre_.data(), 1, to, d_);
    const double square = SumInDoubles<false>(to, to, d_);
    if (!HasMargins(square)) {
      std::fill_n(to, d_, 0);
    } else if (to_unit) {
      Shift(vector, centre_.data(), static_cast<float>(1 / std::sqrt(square)), to, d_);
    }
    return square;
  }

  void PrepareQueries() {
    centre_.resize(d_);
    if (scan_.metric == Metric::kL2) ChooseCentre();
    const int64_t lanes = DivideUp(count_, kTileQueries) * kTileQueries;
    size_t room = (lanes * d_ + kLanes<float>)*sizeof(float);
    panel_storage_.resize(room / sizeof(float));
    void* start = panel_storage_.data();
    panels_ = static_cast<float*>(
        std::align(sizeof(Vector<float>), lanes * d_ * sizeof(float), start, room));
    limits_.assign(lanes, -INFINITY);
    std::vector<float> query(d_);
    for (int64_t q = 0; q < count_; ++q) {
      prepared_squares_.push_back(Prepare(queries_[q], scan_.metric != Metric::kL2, query.data()));
      float* const lane = panels_ + q / kTileQueries * kTileQueries * d_ + q % kTileQueries;
      for (int64_t j = 0; j < d_; ++j) lane[j * kTileQueries] = query[j];
      limits_[q] = Limit(q);
    }
    const int64_t most =
        DivideUp(std::min(block_, scan_.end - scan_.begin), kTilePoints) * kTilePoints;
    prepared_points_.resize(most * d_);
    biases_.resize(most);
  }

  float Limit(int64_t q) const {
    const double square = prepared_squares_[q];
    if (!HasMargins(square)) return INFINITY;
    const double bar = heaps_[q].bar() + kUnderflow;
    if (scan_.metric == Metric::kL2) return static_cast<float>((bar - (1 - margin_) * square) / 2);
    return static_cast<float>(scan_.metric == Metric::kCosine ? bar : bar / std::sqrt(square));
  }

  float Bias(double square) const {
    if (!HasMargins(square)) return -INFINITY;
    if (scan_.metric == Metric::kL2) return static_cast<float>((1 - margin_) * square / 2);
    return static_cast<float>(scan_.metric == Metric::kCosine ? -margin_
                                                              : -margin_ * std::sqrt(square));
  }

  HWY_NOINLINE void FilterBlock() {
    const int64_t size = std::ssize(points_);
    for (int64_t p = 0; p < size; ++p) {
      biases_[p] =
          Bias(Prepare(points_[p], scan_.metric == Metric::kCosine, &prepared_points_[p * d_]));
    }
    std::array<float, kTilePoints * kTileQueries> estimates;
    for (int64_t q = 0; q < count_ && !scan_.executor.ShouldStop(); q += kTileQueries) {
      for (int64_t p = 0; p < size; p += kTilePoints) {
        if (Estimate(panels_ + q * d_, &limits_[q], &prepared_points_[p * d_], &biases_[p], d_,
                     estimates.data())) {
          Rescore(estimates.data(), q, p, std::min(p + kTilePoints, size));
        }
      }
    }
  }

  HWY_NOINLINE void Rescore(const float* estimates, int64_t first_query, int64_t first,
                            int64_t end) {
    for (int64_t p = first; p < end; ++p, estimates += kTileQueries) {
      for (int64_t q = first_query; q < std::min(count_, first_query + kTileQueries); ++q) {
        if (estimates[q - first_query] > limits_[q]) continue;
        if (Offer(q, p)) limits_[q] = Limit(q);
      }
    }
  }

  const NearestScan& scan_;
  const std::span<NearestHeap> heaps_;
  const int64_t d_;
  const int64_t count_;
  const double margin_;
  const bool may_filter_;
  const int64_t block_;  // Points read at once.
  const Converter widen_;
  std::vector<float> wide_queries_;
  std::vector<float> wide_points_;
  std::vector<const float*> queries_;
  std::vector<double> query_squares_;
  std::vector<int64_t> wanted_;       // The window's points,
  std::span<const int64_t> indices_;  // those of them in the block,
  std::vector<const float*> points_;  // and their values.

  // The filter's.
  std::vector<float> centre_;
  std::vector<float> panel_storage_;
  float* panels_ = nullptr;
  std::vector<double> prepared_squares_;
  std::vector<float> limits_;
  std::vector<float> prepared_points_;
  std::vector<float> biases_;
};

}  // namespace

void RunScanner(const NearestScan& scan, std::span<NearestHeap> heaps) {
  Scanner(scan, heaps).Run();
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(RunScanner);

void ScanNearest(const NearestScan& scan, std::span<NearestHeap> heaps) {
  LINALGD_DISPATCH(RunScanner)(scan, heaps);
}

}  // namespace linalgd::cpu
#endif
