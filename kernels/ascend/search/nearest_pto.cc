// nearest in float32, by direct differences or products. Each core takes whole queries, so a
// query's bits do not depend on its batch, and keeps its best points in order on the chip.

#include "kernels/ascend/runtime/tiles.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

constexpr int kPoints = 32;
constexpr int kDimensions = 256;
constexpr int kSumPitch = kBlockBytes / sizeof(float);
constexpr uint32_t kTableBytes = kPoints * kDimensions * sizeof(float);

// The on-chip buffer.
constexpr uint32_t kTerms = 0;
constexpr uint32_t kRepeatedQuery = kTerms + kTableBytes;
constexpr uint32_t kScratch = kRepeatedQuery + kTableBytes;
constexpr uint32_t kQuery = kScratch + kTableBytes;
constexpr uint32_t kSums = kQuery + kDimensions * sizeof(float);
constexpr uint32_t kCosts = kSums + kPoints * kBlockBytes;
constexpr uint32_t kIndices = kCosts + kMaxNeighbours * sizeof(float);
static_assert(kIndices + kMaxNeighbours * sizeof(int64_t) <= kOnChipBytes);

using Table = Grid<float, kPoints, kDimensions>;
using Costs = Grid<float, 1, kMaxNeighbours>;
using Indices = Grid<int64_t, 1, kMaxNeighbours>;

// NaN ranks last.
AICORE bool Beats(float cost, float other) {
  return cost < other || (other != other && cost == cost);  // NOLINT(misc-redundant-expression)
}

class Search {
 public:
  AICORE Search(const Item& item, int64_t query, int64_t d, int64_t k, bool distances)
      : item_(item), query_(query), d_(d), k_(k), distances_(distances) {}

  AICORE void Run() const {
    const int64_t total = item_.fields[kNearestPointCount];
    for (int64_t first = 0; first < total; first += kPoints) {
      const int64_t count = Lesser(kPoints, total - first);
      float sums[kPoints] = {};
      for (int64_t j = 0; j < d_; j += kDimensions) AddTerms(first, count, j, sums);
      for (int64_t p = 0; p < count; ++p) Offer(distances_ ? sums[p] : -sums[p], first + p);
    }
    auto costs = TileAt<Costs>(kCosts, 1, k_);
    auto indices = TileAt<Indices>(kIndices, 1, k_);
    for (int64_t i = 0; !distances_ && i < k_; ++i) costs.SetValue(i, 0 - costs.GetValue(i));
    Store(costs, item_.fields[kNearestScores] + 4 * query_ * k_);
    Store(indices, item_.fields[kNearestIndices] + 8 * query_ * k_);
  }

 private:
  // For `count` points from `first`, and the dimensions from `j`.
  AICORE void AddTerms(int64_t first, int64_t count, int64_t j, float* sums) const {
    const int64_t size = Lesser(kDimensions, d_ - j);
    auto terms = TileAt<Table>(kTerms, count, size);
    auto repeated = TileAt<Table>(kRepeatedQuery, count, size);
    auto scratch = TileAt<Table>(kScratch, count, size);
    auto query = TileAt<Grid<float, 1, kDimensions>>(kQuery, 1, size);
    auto partial = TileAt<Grid<float, kPoints, kSumPitch>>(kSums, count, 1);
    Fetch(terms, item_.fields[kNearestPoints] + 4 * (first * d_ + j), d_);
    Fetch(query, item_.fields[kNearestQueries] + 4 * (query_ * d_ + j));
    HAND_OVER(PIPE_S, PIPE_V);
    VECTOR(TCOLEXPAND(repeated, query));
    if (distances_) VECTOR(TSUB(terms, terms, repeated));
    VECTOR(TMUL(terms, terms, distances_ ? terms : repeated));
    VECTOR(TROWSUM(partial, terms, scratch));
    HAND_OVER(PIPE_V, PIPE_S);
    for (int64_t p = 0; p < count; ++p) sums[p] += partial.GetValue(p * kSumPitch);
  }

  // Points come in order, so one that only ties stays behind.
  AICORE void Offer(float cost, int64_t point) const {
    auto costs = TileAt<Costs>(kCosts, 1, k_);
    auto indices = TileAt<Indices>(kIndices, 1, k_);
    if (point >= k_ && !Beats(cost, costs.GetValue(k_ - 1))) return;
    int64_t place = Lesser(point, k_ - 1);
    for (; place > 0 && Beats(cost, costs.GetValue(place - 1)); --place) {
      costs.SetValue(place, costs.GetValue(place - 1));
      indices.SetValue(place, indices.GetValue(place - 1));
    }
    costs.SetValue(place, cost);
    indices.SetValue(place, point);
  }

  const Item& item_;
  const int64_t query_;
  const int64_t d_;
  const int64_t k_;
  const bool distances_;
};

AICORE void SearchItems(uint32_t blocks, __gm__ int64_t* items, int32_t count, int64_t d, int64_t k,
                        bool distances) {
  Dealer dealer(blocks);
  for (int32_t index = 0; index < count; ++index) {
    const Item item = FetchItem(items, index, kSums);
    const int64_t queries = item.fields[kNearestQueryCount];
    for (int64_t query = dealer.FirstOf(queries); query < queries; query += blocks) {
      Search(item, query, d, k, distances).Run();
    }
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

__global__ AICORE void LinalgdNearest(uint32_t blocks, __gm__ int64_t* items, int32_t count,
                                      int64_t d, int64_t k, int32_t distances) {
#ifdef LINALGD_DEVICE_PASS
  linalgd::ascend::SearchItems(blocks, items, count, d, k, distances != 0);
#endif
}

void linalgd_launch_nearest(uint32_t blocks, void* stream, int64_t* items, int32_t count, int64_t d,
                            int64_t k, int32_t distances) {
  LINALGD_LAUNCH(LinalgdNearest, blocks, stream, blocks, items, count, d, k, distances);
}
