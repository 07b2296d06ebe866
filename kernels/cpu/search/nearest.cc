// Turns a batch of searches into scans. The queries of all the jobs that share points go together,
// in groups of bounded memory, and threads take parts of the points.

#include <algorithm>
#include <atomic>
#include <map>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/runtime/targets.h"
#include "kernels/cpu/search/nearest_scan.h"

namespace linalgd::cpu {
namespace {

// For one scan's copies of its queries and its heaps.
constexpr int64_t kGroupBytes = 2 << 20;
// Each part fills a heap of its own, which this many points for each place pay for.
constexpr int64_t kMinPointsPerPlace = 256;
// More queries share a matrix product, which is then the faster.
constexpr int64_t kMaxCodedQueries = 12;

struct Query {
  int64_t k() const { return NeighbourCount(*item->outputs[0].spec); }

  LaunchItem* item;
  int64_t row;
};

class Search {
 public:
  Search(const Attributes& attributes, const View& points, int64_t most_places)
      : metric_(MetricOf(attributes)),
        most_places_(most_places),
        view_(points),
        p_(points.spec->shape[0]),
        d_(points.spec->shape[1]),
        points_{points.data, points.spec->dtype, p_, d_} {}

  void Run(const std::vector<LaunchItem*>& items, const Executor& executor) {
    std::vector<int64_t> ends;  // Of each item's queries.
    int64_t total = 0;
    ends.reserve(items.size());
    for (LaunchItem* item : items) ends.push_back(total += QueryCount(*item->inputs[0].spec));
    if (total == 0) return;
    if (total <= kMaxCodedQueries) FindCodes(executor);
    const int64_t bytes = d_ * sizeof(float) + most_places_ * sizeof(Candidate) + 128;
    // With few points, it is the queries that threads share.
    const int64_t wanted = Parts(total, executor) > 1 ? 1 : Tasks(total, total, executor);
    const int64_t groups = std::max(wanted, DivideUp(total, DivideUp(kGroupBytes, bytes)));
    const int64_t size = DivideUp(total, groups);
    const auto run_group = [&](int64_t group) {
      std::vector<Query> queries;
      std::vector<LaunchItem*> served;
      for (int64_t q = group * size; q < std::min(total, (group + 1) * size); ++q) {
        const int64_t i = std::ranges::upper_bound(ends, q) - ends.begin();
        queries.push_back({items[i], q - (i > 0 ? ends[i - 1] : 0)});
        if (served.empty() || served.back() != items[i]) served.push_back(items[i]);
      }
      // These jobs share the pass, so it goes on while any of them is wanted.
      RunGroup(queries, executor.For(served));
    };
    executor.For(items).ParallelFor(DivideUp(total, size), run_group);
  }

 private:
  // Points that were appended since the codes were made are scored directly, until they are many.
  void FindCodes(const Executor& executor) {
    Workspace* const workspace = executor.WorkspaceFor(view_);
    // Short rows would have codes nearly as long.
    const bool narrows = d_ * ElementBytes(points_.dtype) >= 128 && d_ <= kMaxScreenedDimensions;
    if (workspace == nullptr || !narrows) return;
    const CopyKey key{*view_.resident_id, absl::StrCat("codes ", CurrentTarget())};
    codes_ = workspace->FindCopy(key).value_or(Buffer());
    if (codes_.data() == nullptr || CountOfCodes(codes_.data()) < p_ - p_ / 16)
      workspace->RequestCopy(key, CodesRequest(points_));
  }

  int64_t Tasks(int64_t queries, int64_t most, const Executor& executor) const {
    const int64_t by_work =
        queries / DivideUp(kMinTaskWork, p_ * d_) * DivideUp(p_ * d_, kMinTaskWork);
    return std::clamp<int64_t>(std::min(by_work, most), 1, executor.threads());
  }

  int64_t Parts(int64_t queries, const Executor& executor) const {
    return Tasks(queries, p_ / most_places_ / kMinPointsPerPlace, executor);
  }

  void RunGroup(const std::vector<Query>& queries, const Executor& executor) const {
    if (executor.ShouldStop()) return;
    const DType dtype = queries.front().item->inputs[0].spec->dtype;
    std::vector<const std::byte*> rows;
    std::vector<const std::byte*> masks;
    for (const auto& [item, row] : queries) {
      rows.push_back(item->inputs[0].data + row * d_ * ElementBytes(dtype));
      masks.push_back(item->inputs.size() > 2 ? item->inputs[2].data : nullptr);
    }

    const int64_t parts = Parts(std::ssize(queries), executor);
    std::vector<std::vector<NearestHeap>> heaps(parts);
    executor.ParallelFor(parts, [&](int64_t part) {
      for (const Query& query : queries) heaps[part].emplace_back(query.k());
      ScanNearest({metric_, dtype, rows, masks, points_, codes_.data(), part, parts, executor},
                  heaps[part]);
    });
    if (executor.ShouldStop()) return;
    for (size_t q = 0; q < queries.size(); ++q) {
      for (int64_t part = 1; part < parts; ++part) {
        while (const auto candidate = heaps[part][q].TakeWorst()) heaps[0][q].Offer(*candidate);
      }
      WriteNeighbours(heaps[0][q], queries[q], executor);
    }
  }

  // They keep the order of their float64 costs, even where their scores round alike. So the first
  // few never depend on k.
  void WriteNeighbours(NearestHeap& heap, const Query& query, const Executor& executor) const {
    constexpr int64_t kPlacesPerCheck = 1 << 14;
    for (int64_t place = query.k() - 1; place >= 0; --place) {
      if ((place + 1) % kPlacesPerCheck == 0 && executor.ShouldStop()) return;
      const auto [cost, index] = place < heap.size() ? *heap.TakeWorst() : Candidate{INFINITY, -1};
      query.item->outputs[0].as<int64_t>()[query.row * query.k() + place] = index;
      // One NaN and one zero, however they came about.
      const auto rounded = static_cast<float>(cost);
      const float score = metric_ == Metric::kL2 ? rounded : 0 - rounded;
      query.item->outputs[1].as<float>()[query.row * query.k() + place] =
          std::isnan(score) ? NAN : score;
    }
  }

  const Metric metric_;
  const int64_t most_places_;  // The greatest k.
  const View& view_;
  const int64_t p_;
  const int64_t d_;
  const Points points_;
  Buffer codes_;
};

void Nearest(Launch& launch, const Executor& executor) {
  std::map<std::pair<const std::byte*, int64_t>, std::vector<LaunchItem*>> by_points;
  for (LaunchItem& item : launch.items) {
    by_points[{item.inputs[1].data, item.inputs[1].spec->shape[0]}].push_back(&item);
  }
  for (const auto& [points, items] : by_points) {
    int64_t most_places = 0;
    for (LaunchItem* item : items) most_places = std::max(most_places, Query{item}.k());
    Search(*launch.attributes, items.front()->inputs[1], most_places).Run(items, executor);
  }
}

}  // namespace

std::vector<Kernel> NearestKernels() { return {{"nearest", Nearest}}; }

}  // namespace linalgd::cpu
