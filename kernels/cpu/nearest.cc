// Turns a batch of searches into scans. The queries of all the jobs that share points go together,
// in groups of bounded memory, and threads take parts of the points.

#include <algorithm>
#include <atomic>
#include <map>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/neighbour_scan.h"

namespace linalgd::cpu {
namespace {

// For one scan's copies of its queries and its shortlists.
constexpr int64_t kGroupBytes = 2 << 20;
// Each part fills a shortlist of its own, which this many points for each place pay for.
constexpr int64_t kMinPointsPerPlace = 256;

struct Query {
  LaunchItem* item;
  int64_t row;
};

class Search {
 public:
  Search(const Attributes& attributes, const View& points)
      : metric_(MetricOf(attributes)),
        k_(Get<int64_t>(attributes, "k")),
        points_(points),
        p_(points.spec->shape[0]),
        d_(points.spec->shape[1]) {}

  void Run(const std::vector<LaunchItem*>& items, ThreadPool& pool) const {
    std::vector<int64_t> ends;  // Of each item's queries.
    int64_t total = 0;
    ends.reserve(items.size());
    for (LaunchItem* item : items) ends.push_back(total += item->inputs[0].spec->shape[0]);
    if (total == 0) return;
    const int64_t bytes = d_ * sizeof(float) + k_ * sizeof(Candidate) + 128;
    // With few points, it is the queries that threads share.
    const int64_t wanted = Parts(total, pool) > 1 ? 1 : Tasks(total, total, pool);
    const int64_t groups = std::max(wanted, DivideUp(total, DivideUp(kGroupBytes, bytes)));
    const int64_t size = DivideUp(total, groups);
    // The jobs share the pass, so it goes on while any of them is wanted.
    std::atomic<bool> stopped = false;
    const auto abandoned = [&] {
      if (std::ranges::none_of(items,
                               [](const LaunchItem* item) { return item->CheckWanted().ok(); }))
        stopped = true;
      return stopped.load();
    };
    const auto run_group = [&](int64_t group) {
      if (group > 0 && abandoned()) return;
      std::vector<Query> queries;
      for (int64_t q = group * size; q < std::min(total, (group + 1) * size); ++q) {
        const int64_t i = std::ranges::upper_bound(ends, q) - ends.begin();
        queries.push_back({items[i], q - (i > 0 ? ends[i - 1] : 0)});
      }
      RunGroup(queries, abandoned, pool);
    };
    pool.ParallelFor(DivideUp(total, size), run_group);
    if (!stopped) return;
    for (LaunchItem* item : items) item->fault = item->CheckWanted();
  }

 private:
  int64_t Tasks(int64_t queries, int64_t most, const ThreadPool& pool) const {
    const int64_t by_work =
        queries / DivideUp(kMinTaskWork, p_ * d_) * DivideUp(p_ * d_, kMinTaskWork);
    return std::clamp<int64_t>(std::min(by_work, most), 1, pool.threads());
  }

  int64_t Parts(int64_t queries, const ThreadPool& pool) const {
    return Tasks(queries, p_ / k_ / kMinPointsPerPlace, pool);
  }

  void RunGroup(const std::vector<Query>& queries, absl::FunctionRef<bool()> abandoned,
                ThreadPool& pool) const {
    const int64_t row_bytes = d_ * ElementBytes(points_.spec->dtype);
    std::vector<const std::byte*> rows;
    rows.reserve(queries.size());
    for (const auto& [item, row] : queries) rows.push_back(item->inputs[0].data + row * row_bytes);
    const int64_t parts = Parts(std::ssize(queries), pool);
    std::vector<std::vector<Shortlist>> lists(parts);
    pool.ParallelFor(parts, [&](int64_t part) {
      for (size_t q = 0; q < queries.size(); ++q) lists[part].emplace_back(k_);
      ScanNeighbours({metric_, points_.spec->dtype, d_, rows, points_.data, p_ * part / parts,
                      p_ * (part + 1) / parts, abandoned},
                     lists[part]);
    });
    for (size_t q = 0; q < queries.size(); ++q) {
      for (int64_t part = 1; part < parts; ++part) {
        for (const Candidate& candidate : lists[part][q].Take()) lists[0][q].Offer(candidate);
      }
      int64_t at = queries[q].row * k_;
      // float64 has chosen them. Those whose scores then round alike go by their index.
      std::vector<Candidate> best = lists[0][q].Take();
      for (Candidate& candidate : best) candidate.cost = static_cast<float>(candidate.cost);
      std::sort(best.begin(), best.end());
      for (const auto& [cost, index] : best) {
        queries[q].item->outputs[0].as<int64_t>()[at] = index;
        // One NaN and one zero, however they came about.
        const auto score = static_cast<float>(metric_ == Metric::kL2 ? cost : 0 - cost);
        queries[q].item->outputs[1].as<float>()[at++] = std::isnan(score) ? NAN : score;
      }
    }
  }

  const Metric metric_;
  const int64_t k_;
  const View& points_;
  const int64_t p_;
  const int64_t d_;
};

}  // namespace

void Nearest(Launch& launch, ThreadPool& pool) {
  std::map<std::pair<const std::byte*, int64_t>, std::vector<LaunchItem*>> by_points;
  for (LaunchItem& item : launch.items) {
    by_points[{item.inputs[1].data, item.inputs[1].spec->shape[0]}].push_back(&item);
  }
  for (const auto& [points, items] : by_points) {
    Search(*launch.attributes, items.front()->inputs[1]).Run(items, pool);
  }
}

}  // namespace linalgd::cpu
