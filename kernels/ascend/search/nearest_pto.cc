// nearest in float32. Every score that is returned comes from direct differences or products, in
// an order that depends on d alone, so a query's bits do not depend on its batch or its slices.
//
// The cube's products only rule points out. Let u = 2^-24, let Q and P be the squared lengths of a
// query and a point, and S their product. A float32 sum of d products, in any order, is off by
// about d u times the sum of their magnitudes at most.
//  - l2: the distance is Q + P - 2 S, which is at most 2 (Q + P). The direct score is off by under
//    (2 d + 4) u (Q + P), Q + P by d u (Q + P), and 2 S by as much. So the direct score is at least
//    (1 - margin) (Q + P) - 2 S for any margin over (4 d + 4) u.
//  - inner_product: the direct score and S are each off by under d u sqrt(Q P).
// The margin is (8 d + 64) u, which also covers the rounding of the bound itself, and kTiny covers
// whatever underflow loses. An overflow or a NaN makes the bound not finite, and rules nothing out.

#include "kernels/ascend/runtime/vector_core.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

constexpr int kDimensions = 256;
constexpr int kBoundedGroups = 64;  // Groups of kScoredPoints whose bounds are found at once.
constexpr float kTiny = 0x1p-60F;
constexpr uint32_t kTableBytes = kScoredPoints * kDimensions * sizeof(float);
constexpr uint32_t kGroupBytes = kScoredPoints * sizeof(float);

// The on-chip buffer.
constexpr uint32_t kTerms = kOwnBytes;
constexpr uint32_t kFactors = kTerms + kTableBytes;
constexpr uint32_t kScratch = kFactors + kTableBytes;
constexpr uint32_t kQuery = kScratch + kTableBytes;
constexpr uint32_t kSums = kQuery + kDimensions * sizeof(float);
constexpr uint32_t kLeastBounds = kSums + kGroupBytes;
constexpr uint32_t kBoundSums = kLeastBounds + kBoundedGroups * sizeof(float);
constexpr uint32_t kCosts = kBoundSums + kBoundedGroups * sizeof(float);
constexpr uint32_t kIndices = kCosts + kMaxNeighbours * sizeof(float);
static_assert(kIndices + kMaxNeighbours * sizeof(int64_t) <= kOnChipBytes);

using Table = Grid<float, kScoredPoints, kDimensions>;
using Groups = Grid<float, kBoundedGroups, kScoredPoints>;
using Costs = Grid<float, 1, kMaxNeighbours>;
using Indices = Grid<int64_t, 1, kMaxNeighbours>;

// A sum over the dimensions for each of `count` points: of its squares if there is no query.
struct Sums {
  AICORE Sums(int64_t points, int64_t count, int64_t d, int64_t query = 0, bool distances = false) {
    for (int64_t j = 0; j < d; j += kDimensions) {
      const int64_t size = Lesser(kDimensions, d - j);
      auto terms = TileAt<Table>(kTerms, count, size);
      auto factors = TileAt<Table>(kFactors, count, size);
      auto scratch = TileAt<Table>(kScratch, count, size);
      auto row = TileAt<Grid<float, 1, kDimensions>>(kQuery, 1, size);
      auto partial = TileAt<PerRow<kScoredPoints>>(kSums, count, 1);
      Fetch(terms, points + 4 * j, d);
      if (query != 0) Fetch(row, query + 4 * j);
      HAND_OVER(PIPE_S, PIPE_V);
      if (query != 0) VECTOR(TCOLEXPAND(factors, row));
      if (distances) VECTOR(TSUB(terms, terms, factors));
      VECTOR(TMUL(terms, terms, distances || query == 0 ? terms : factors));
      VECTOR(TROWSUM(partial, terms, scratch));
      HAND_OVER(PIPE_V, PIPE_S);
      for (int64_t p = 0; p < count; ++p) of[p] += partial.GetValue(p);
    }
  }

  float of[kScoredPoints] = {};
};

// The best points so far, in order, on the chip. A cost is a score, negated if the greatest is
// best.
class Ranking {
 public:
  AICORE explicit Ranking(const Neighbours& found)
      : found_(found),
        costs_(TileAt<Costs>(kCosts, 1, found.k)),
        indices_(TileAt<Indices>(kIndices, 1, found.k)) {}

  // Points come in order, so one that only ties stays behind.
  AICORE void Offer(float score, int64_t point) {
    const float cost = found_.distances != 0 ? score : -score;
    if (size_ == found_.k && !Beats(cost, worst_)) return;
    size_ = Lesser(size_ + 1, found_.k);
    int64_t place = size_ - 1;
    for (; place > 0 && Beats(cost, costs_.GetValue(place - 1)); --place) {
      costs_.SetValue(place, costs_.GetValue(place - 1));
      indices_.SetValue(place, indices_.GetValue(place - 1));
    }
    costs_.SetValue(place, cost);
    indices_.SetValue(place, point);
    worst_ = costs_.GetValue(size_ - 1);
  }

  AICORE bool Excludes(float least_cost) const { return size_ == found_.k && least_cost >= worst_; }

  AICORE void StoreAs(int64_t list) {
    for (int64_t i = 0; found_.distances == 0 && i < found_.k; ++i)
      costs_.SetValue(i, 0 - costs_.GetValue(i));
    Store(costs_, found_.scores + 4 * list * found_.k);
    Store(indices_, found_.indices + 8 * list * found_.k);
  }

 private:
  // NaN ranks last.
  static AICORE bool Beats(float cost, float other) {
    return cost < other || (IsNan(other) && !IsNan(cost));
  }

  const Neighbours& found_;
  Costs costs_;
  Indices indices_;
  int64_t size_ = 0;
  float worst_ = 0;
};

class Scanner {
 public:
  AICORE Scanner(const ScanItem& item, int64_t query)
      : item_(item),
        query_(query),
        address_(item.queries + 4 * query * item.d),
        ranking_(item.found) {}

  AICORE void Scan(int64_t first, int64_t end, int64_t list) {
    const float square = item_.products != 0 ? Sums(address_, 1, item_.d).of[0] : 0;
    while (item_.products != 0 && end - first >= kScoredPoints) {
      const int64_t groups = Lesser(kBoundedGroups, (end - first) / kScoredPoints);
      FindBounds(square, first, groups);
      auto least = TileAt<PerRow<kBoundedGroups>>(kLeastBounds, groups, 1);
      auto sums = TileAt<PerRow<kBoundedGroups>>(kBoundSums, groups, 1);
      for (int64_t group = 0; group < groups; ++group, first += kScoredPoints) {
        if (!IsFinite(sums.GetValue(group)) || !ranking_.Excludes(least.GetValue(group)))
          Score(first, kScoredPoints);
      }
    }
    for (; first < end; first += kScoredPoints) Score(first, Lesser(kScoredPoints, end - first));
    ranking_.StoreAs(list);
  }

 private:
  // For each group: the least that any of its points can cost, and a sum that is finite only if all
  // their bounds are.
  AICORE void FindBounds(float square, int64_t first, int64_t groups) const {
    const float margin = static_cast<float>(8 * item_.d + 64) * 0x1p-24F;
    auto bounds = TileAt<Groups>(kTerms, groups, kScoredPoints);
    auto products = TileAt<Groups>(kFactors, groups, kScoredPoints);
    auto scratch = TileAt<Groups>(kScratch, groups, kScoredPoints);
    auto least = TileAt<PerRow<kBoundedGroups>>(kLeastBounds, groups, 1);
    auto sums = TileAt<PerRow<kBoundedGroups>>(kBoundSums, groups, 1);
    Fetch(bounds, item_.squares + 4 * first, kScoredPoints);
    Fetch(products, item_.products + 4 * (query_ * item_.point_count + first), kScoredPoints);
    HAND_OVER(PIPE_S, PIPE_V);
    if (item_.found.distances != 0) {
      VECTOR(TADDS(bounds, bounds, square - kTiny));
      VECTOR(TMULS(bounds, bounds, 1 - margin));
      VECTOR(TAXPY(bounds, products, -2.0F));
    } else {
      VECTOR(TADDS(bounds, bounds, kTiny));
      VECTOR(TMULS(bounds, bounds, square + kTiny));
      VECTOR(TSQRT(bounds, bounds));
      VECTOR(TMULS(bounds, bounds, -margin));
      VECTOR(TSUB(bounds, bounds, products));
    }
    VECTOR(TROWMIN(least, bounds, scratch));
    VECTOR(TROWSUM(sums, bounds, scratch));
    HAND_OVER(PIPE_V, PIPE_S);
  }

  AICORE void Score(int64_t first, int64_t count) {
    const Sums scores(item_.points + 4 * first * item_.d, count, item_.d, address_,
                      item_.found.distances != 0);
    for (int64_t p = 0; p < count; ++p) ranking_.Offer(scores.of[p], first + p);
  }

  const ScanItem& item_;
  const int64_t query_;
  const int64_t address_;
  Ranking ranking_;
};

AICORE void Work(const SquaresItem& item, Units units) {
  for (int64_t unit = units.first; unit < item.units; unit += units.step) {
    const int64_t first = unit * kScoredPoints;
    const int64_t count = Lesser(kScoredPoints, item.count - first);
    const Sums sums(item.vectors + 4 * first * item.d, count, item.d);
    auto squares = TileAt<Costs>(kCosts, 1, count);
    for (int64_t p = 0; p < count; ++p) squares.SetValue(p, sums.of[p]);
    Store(squares, item.squares + 4 * first);
  }
}

AICORE void Work(const ScanItem& item, Units units) {
  for (int64_t unit = units.first; unit < item.units; unit += units.step) {
    const int64_t slice = unit % item.slices;
    const int64_t first = slice * item.slice_points;
    Scanner(item, unit / item.slices)
        .Scan(first, slice + 1 < item.slices ? first + item.slice_points : item.point_count, unit);
  }
}

AICORE void Work(const MergeItem& item, Units units) {
  const int64_t k = item.found.k;
  auto scores = TileAt<Costs>(kTerms, 1, k);
  auto indices = TileAt<Indices>(kFactors, 1, k);
  for (int64_t query = units.first; query < item.units; query += units.step) {
    Ranking ranking(item.found);
    for (int64_t list = query * item.slices; list < (query + 1) * item.slices; ++list) {
      Fetch(scores, item.lists.scores + 4 * list * k);
      Fetch(indices, item.lists.indices + 8 * list * k);
      for (int64_t i = 0; i < k; ++i) ranking.Offer(scores.GetValue(i), indices.GetValue(i));
    }
    ranking.StoreAs(query);
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

LINALGD_KERNEL(Merge, VectorCore)
LINALGD_KERNEL(Scan, VectorCore)
LINALGD_KERNEL(Squares, VectorCore)
