#include "kernels/cpu/search/nearest_scan.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <optional>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/search/nearest_scan.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/search/nearest_codes-inl.h"
#include "kernels/cpu/search/nearest_filter-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// A block of points stays in L2 while every panel of queries passes over it.
constexpr int64_t kPointBlockBytes = 64 << 10;
// Fewer queries would leave most of a tile's lanes idle.
constexpr int64_t kMinFilteredQueries = 5;
// The most points in a window, whose masks are read at once.
constexpr int64_t kMaxWindow = 512;

// Copies of one row tie, and ties go to the lowest index. So once as many copies as there are
// places have been offered, those with higher indices need not be.
class Repeats {
 public:
  explicit Repeats(int64_t places) : places_(places) {}

  bool IsOutranked(int64_t index) {
    if (index < last_) offered_ = 0;
    if (offered_ >= places_) return true;
    ++offered_;
    last_ = index;
    return false;
  }

 private:
  const int64_t places_;
  int64_t offered_ = 0;
  int64_t last_ = -1;  // The highest index among them.
};

class Scanner {
 public:
  Scanner(const NearestScan& scan, std::span<NearestHeap> heaps)
      : scan_(scan),
        heaps_(heaps),
        d_(scan.points.d),
        count_(std::ssize(heaps)),
        may_filter_(count_ >= kMinFilteredQueries && d_ <= kMaxScreenedDimensions),
        block_(may_filter_
                   ? std::max<int64_t>(1, kPointBlockBytes / 4 / d_ / kTilePoints) * kTilePoints
                   : DivideUp(kPointBlockBytes / 16, d_)),
        widen_({scan.points.dtype, DType::kFloat32}),
        repeats_(std::ranges::count(scan.masks, scan.masks[0]) == count_
                     ? std::ranges::max_element(heaps, {}, &NearestHeap::places)->places()
                     : INT64_MAX) {
    if (scan.points.dtype != DType::kFloat32)
      wide_points_.resize(std::min(block_, kMaxWindow) * d_);
    // Narrow queries have the points' dtype.
    const bool widens = scan.query_dtype != DType::kFloat32;
    wide_queries_.resize(widens ? count_ * d_ : 0);
    for (int64_t q = 0; q < count_; ++q) {
      queries_.push_back(widens ? widen_.Read(scan.queries[q], &wide_queries_[q * d_], d_)
                                : As<float>(scan.queries[q]));
      query_squares_.push_back(SumInDoubles<false>(queries_[q], queries_[q], d_));
    }
    if (scan.codes != nullptr) QuantiseQueries();
  }

  // The windows go in a scattered order. A query then meets near points early even if the points
  // are sorted, and its bar rules out the rest.
  void Run() {
    const int64_t total = scan_.points.count;
    const int64_t size = std::clamp<int64_t>(total / scan_.parts / 8, 64, kMaxWindow) / 4 * 4;
    const int64_t windows = DivideUp(total, size);
    int64_t stride = windows * 5 / 13;
    while (std::gcd(stride, windows) != 1) ++stride;
    for (int64_t turn = scan_.part; turn < windows; turn += scan_.parts) {
      if (scan_.executor.ShouldStop()) return;
      const int64_t first = turn * stride % windows * size;
      ScanWindow(first, std::min(size, total - first));
    }
  }

  double Bar(int64_t q) const { return heaps_[q].bar(); }
  // For a point of the block. False if the heap stays as it was.
  bool Offer(int64_t q, int64_t p) {
    return Competes(q, indices_[p]) && heaps_[q].Offer({Cost(q, points_[p]), indices_[p]});
  }

 private:
  void ScanWindow(int64_t first, int64_t size) {
    const int64_t pairs = ListWanted(first, size);
    if (scan_.codes != nullptr && first + size <= CountOfCodes(scan_.codes)) return ScreenOnCodes();
    const bool filters =
        may_filter_ && pairs >= kMinFilteredQueries * std::max<int64_t>(1, std::ssize(wanted_));
    if (filters && filters_.empty()) MakeFilters();
    for (std::span<const int64_t> rest = wanted_; !rest.empty() && !scan_.executor.ShouldStop();) {
      const std::span<const int64_t> block = rest.first(std::min<size_t>(block_, rest.size()));
      rest = rest.subspan(block.size());
      ReadBlock(block);
      if (!filters) {
        ScoreBlock();
        continue;
      }
      for (Filter<Scanner>& filter : filters_) filter.Run(points_, prepared_, scan_.executor);
    }
  }

  // Lists the points that any query's mask allows, and returns how many pairs there are to score.
  int64_t ListWanted(int64_t first, int64_t size) {
    wanted_.resize(size);
    if (std::ranges::count(scan_.masks, nullptr) >= std::min(count_, kMinFilteredQueries)) {
      std::iota(wanted_.begin(), wanted_.end(), first);
      return count_ * size;
    }
    std::array<uint8_t, kMaxWindow> any{};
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
    return widen_.Read(scan_.points.Row(first),
                       wide_points_.empty() ? nullptr : &wide_points_[place * d_], size * d_);
  }

  // Neighbouring points are widened together.
  void ReadBlock(std::span<const int64_t> block) {
    indices_.clear();
    points_.clear();
    for (int64_t first = 0, end = 1; first < std::ssize(block); first = end++) {
      while (end < std::ssize(block) && block[end] == block[end - 1] + 1) ++end;
      const float* point = ReadPoints(block[first], end - first, first);
      for (int64_t p = first; p < end; ++p, point += d_) {
        if (sample_ && sample_->IsRepeated(point) && repeats_.IsOutranked(block[p])) continue;
        indices_.push_back(block[p]);
        points_.push_back(point);
      }
    }
  }

  void ScoreBlock() {
    for (int64_t q = 0; q < count_; ++q) {
      for (int64_t p = 0; p < std::ssize(points_); ++p) Offer(q, p);
    }
  }

  bool Competes(int64_t q, int64_t index) const {
    return scan_.masks[q] == nullptr || scan_.masks[q][index] != std::byte{0};
  }

  double Cost(int64_t q, const float* point) const {
    if (scan_.metric == Metric::kL2) return SumInDoubles<true>(queries_[q], point, d_);
    const double product = SumInDoubles<false>(queries_[q], point, d_);
    if (scan_.metric == Metric::kInnerProduct) return -product;
    const double point_square = SumInDoubles<false>(point, point, d_);
    if (query_squares_[q] == 0 || point_square == 0) return 0;  // Even beside a NaN.
    // Adding 256 drops the last few bits, so that parallel points tie.
    return 256 - (256 + product / std::sqrt(query_squares_[q] * point_square));
  }

  // A cluster of g queries far from the centre would score about g / count_ of the points directly.
  // It gets a filter of its own if that costs more than one more tile.
  void MakeFilters() {
    sample_.emplace(scan_.points, /*most=*/64);
    const auto least = static_cast<int64_t>(std::sqrt(2 * count_));
    const int64_t tries =
        scan_.metric == Metric::kL2 ? std::min<int64_t>(scan_.points.count / 256, 32) : 0;
    const std::vector<Cluster> clusters = FindClusters(
        queries_, sample_->centre(), d_, std::min(0.25, 64 * FilterMargin(d_)), least, tries);
    filters_.reserve(clusters.size());
    for (const Cluster& cluster : clusters) {
      if (!cluster.members.empty())
        filters_.emplace_back(*this, scan_.metric, d_, queries_, cluster, *sample_);
    }
  }

  void QuantiseQueries() {
    const CodedPoints coded(scan_.codes, d_);
    for (const float* query : queries_) {
      std::vector<CodedQuery>& by_centre = coded_queries_.emplace_back();
      for (int64_t i = 0; i < coded.header().centres; ++i)
        by_centre.emplace_back(scan_.metric, query, coded.Centre(i), d_);
    }
  }

  HWY_NOINLINE void ScreenOnCodes() {
    constexpr size_t kPointsAhead = 8;
    const CodedPoints coded(scan_.codes, d_);
    const int64_t bytes = CodedPoints::PaddedSize(d_);
    for (size_t i = 0; i < wanted_.size(); ++i) {
      const int8_t* const coming =
          coded.CodesOf(wanted_[std::min(i + kPointsAhead, wanted_.size() - 1)]);
      for (int64_t at = 0; at <= bytes; at += 64) __builtin_prefetch(coming + at);
      const int64_t index = wanted_[i];
      const CodedPoints::Summary& summary = coded.SummaryOf(index);
      if (summary.repeated && coded_repeats_.IsOutranked(index)) continue;
      for (int64_t q = 0; q < count_; ++q) {
        std::vector<CodedQuery>& by_centre = coded_queries_[q];
        if (!Competes(q, index) ||
            by_centre[summary.centre].RulesOut(summary, coded.CodesOf(index)) ||
            !heaps_[q].Offer({Cost(q, ReadPoints(index, 1)), index}))
          continue;
        for (CodedQuery& query : by_centre) query.SetBar(Bar(q));
      }
    }
  }

  const NearestScan& scan_;
  const std::span<NearestHeap> heaps_;
  const int64_t d_;
  const int64_t count_;
  const bool may_filter_;
  const int64_t block_;  // Points read at once.
  const Converter widen_;
  // The sample and the codes may each have found another row repeated.
  Repeats repeats_;
  Repeats coded_repeats_ = repeats_;
  std::vector<float> wide_queries_;
  std::vector<float> wide_points_;
  std::vector<const float*> queries_;
  std::vector<double> query_squares_;
  std::vector<int64_t> wanted_;       // The window's points,
  std::vector<int64_t> indices_;      // those of them in the block,
  std::vector<const float*> points_;  // and their values.

  std::optional<PointSample> sample_;
  std::vector<Filter<Scanner>> filters_;
  PreparedPoints prepared_;
  std::vector<std::vector<CodedQuery>> coded_queries_;
};

}  // namespace

void RunScanner(const NearestScan& scan, std::span<NearestHeap> heaps) {
  Scanner(scan, heaps).Run();
}

CopyRequest RequestCodes(const Points& points) {
  return {CodedPoints::Bytes(points.count, points.d),
          [points, target = CurrentTarget()](const std::byte* data, std::byte* copy) HWY_ATTR {
            UseTarget(target);
            FillCodes({data, points.dtype, points.count, points.d}, copy);
          }};
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(RunScanner);
HWY_EXPORT(RequestCodes);

void ScanNearest(const NearestScan& scan, std::span<NearestHeap> heaps) {
  LINALGD_DISPATCH(RunScanner)(scan, heaps);
}

CopyRequest CodesRequest(const Points& points) { return LINALGD_DISPATCH(RequestCodes)(points); }

}  // namespace linalgd::cpu
#endif
