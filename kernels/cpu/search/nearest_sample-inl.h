// What a few of the points say about them all. Only the speed of a search depends on it.
#if defined(LINALGD_NEAREST_SAMPLE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_NEAREST_SAMPLE_INL_H_
#undef LINALGD_NEAREST_SAMPLE_INL_H_
#else
#define LINALGD_NEAREST_SAMPLE_INL_H_
#endif

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

#include "kernels/cpu/cast/converter.h"
#include "kernels/cpu/search/nearest_scan.h"
#include "kernels/cpu/search/nearest_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

class PointSample {
 public:
  PointSample(const Points& points, int64_t most) : d_(points.d) {
    const int64_t count = std::min(points.count, most);
    const Converter widen({points.dtype, DType::kFloat32});
    values_.resize(count * d_);
    for (int64_t i = 0; i < count; ++i) {
      widen(points.Row(points.count * i / count), &values_[i * d_], d_);
      rows_.push_back(&values_[i * d_]);
    }
    FindCentre();
    FindRepeated();
  }
  PointSample(const PointSample&) = delete;

  std::span<const float* const> rows() const { return rows_; }
  // A median, which ignores outliers.
  const float* centre() const { return centre_.data(); }
  // Whether the point has the bits of the row that the sample has most often, such as padding.
  bool IsRepeated(const float* point) const {
    return repeated_ != nullptr && std::memcmp(point, repeated_, d_ * sizeof(float)) == 0;
  }

 private:
  void FindCentre() {
    std::vector<float> along(rows_.size());
    for (int64_t j = 0; j < d_; ++j) {
      std::ranges::transform(rows_, along.begin(),
                             [&](const float* row) { return std::isfinite(row[j]) ? row[j] : 0; });
      std::ranges::nth_element(along, along.begin() + std::ssize(along) / 2);
      centre_.push_back(along[along.size() / 2]);
    }
  }

  void FindRepeated() {
    const auto before = [&](const float* a, const float* b) {
      return std::memcmp(a, b, d_ * sizeof(float)) < 0;
    };
    std::vector<const float*> sorted = rows_;
    std::ranges::sort(sorted, before);
    int64_t most = 1;
    for (auto first = sorted.begin(), end = first; first != sorted.end(); first = end) {
      end = std::upper_bound(first, sorted.end(), *first, before);
      if (end - first > most) repeated_ = *first;
      most = std::max<int64_t>(most, end - first);
    }
  }

  const int64_t d_;
  std::vector<float> values_;
  std::vector<const float*> rows_;
  std::vector<float> centre_;
  const float* repeated_ = nullptr;
};

struct Cluster {
  const float* centre;
  std::vector<int64_t> members;
};

// Tries some of the vectors as centres. One makes a cluster if `least` of them have a squared
// distance from it that is under `ratio` times that from `centre`. The last cluster has the rest.
inline std::vector<Cluster> FindClusters(std::span<const float* const> vectors, const float* centre,
                                         int64_t d, double ratio, int64_t least, int64_t tries) {
  const int64_t count = std::ssize(vectors);
  std::vector<Cluster> clusters;
  std::vector<int64_t> rest(count);
  std::iota(rest.begin(), rest.end(), 0);
  std::vector<double> reach(count);
  for (const int64_t i : rest) reach[i] = ratio * SumInDoubles<true>(vectors[i], centre, d);
  for (int64_t turn = 0; turn < std::min(tries, count); ++turn) {
    const float* const tried = vectors[count * turn / std::min(tries, count)];
    Cluster cluster{tried};
    for (const int64_t i : rest) {
      if (SumInDoubles<true>(vectors[i], tried, d) < reach[i]) cluster.members.push_back(i);
    }
    if (std::ssize(cluster.members) < least) continue;
    std::erase_if(rest, [&](int64_t i) { return std::ranges::binary_search(cluster.members, i); });
    clusters.push_back(std::move(cluster));
  }
  clusters.push_back({centre, std::move(rest)});
  return clusters;
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
