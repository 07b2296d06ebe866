// nearest. Where several queries meet many points, the cube cores first multiply them all, in one
// pass over the points, and the vector cores then score only what that does not rule out. Where the
// queries are fewer than the cores, each core takes a slice of the points, and the lists are
// merged.

#include "kernels/ops/search/nearest.h"

#include <algorithm>
#include <map>
#include <set>

#include "kernels/ascend/kernels.h"
#include "kernels/ascend/movement/relayout.h"
#include "kernels/ascend/product/product.h"

namespace linalgd::ascend {
namespace {

// With fewer, scoring every point reads no more than the products and their bounds would.
constexpr int64_t kLeastBoundedQueries = 4;
constexpr int64_t kLeastSlice = 256;
// For the products of one pass. More queries take several.
constexpr int64_t kProductBytes = 256 << 20;

class NearestSearch {
 public:
  NearestSearch(const Launch& launch, int64_t k, AscendStream& stream)
      : stream_(stream),
        d_(launch.items.front().inputs[1].spec->shape[1]),
        k_(k),
        distances_(MetricOf(*launch.attributes) == Metric::kL2) {}

  absl::Status Run(const Launch& launch) {
    std::map<std::pair<std::byte*, int64_t>, std::vector<const LaunchItem*>> by_points;
    for (const LaunchItem& item : launch.items) {
      if (NeighbourCount(*item.outputs[0].spec) != k_) continue;
      by_points[{item.inputs[1].data, item.inputs[1].spec->shape[0]}].push_back(&item);
      queries_ += QueriesOf(item);
    }
    for (const auto& [points, jobs] : by_points) LINALGD_RETURN_IF_ERROR(AddJobs(jobs));
    program_.Add(unbounded_);
    program_.Add(merges_);
    return stream_.Run(program_);
  }

 private:
  static int64_t QueriesOf(const LaunchItem& job) { return job.inputs[0].spec->shape[0]; }

  // The jobs have the same points.
  absl::Status AddJobs(std::span<const LaunchItem* const> jobs) {
    std::vector<ScanItem> scans;
    int64_t queries = 0;
    for (const LaunchItem* job : jobs) {
      if (QueriesOf(*job) == 0) continue;
      LINALGD_ASSIGN_OR_RETURN(scans.emplace_back(), ScanFor(*job));
      queries += QueriesOf(*job);
    }
    const View& points = jobs.front()->inputs[1];
    if (queries >= kLeastBoundedQueries && d_ <= kMaxBoundedDimensions &&
        points.spec->shape[0] >= std::max(kLeastSlice, 2 * k_)) {
      return AddBounded(points, scans, queries);
    }
    unbounded_.insert(unbounded_.end(), scans.begin(), scans.end());
    return absl::OkStatus();
  }

  absl::StatusOr<ScanItem> ScanFor(const LaunchItem& job) {
    const int64_t queries = QueriesOf(job);
    const int64_t points = job.inputs[1].spec->shape[0];
    const int64_t most_slices = points / std::max(kLeastSlice, k_ + kScoredPoints);
    const int64_t slices =
        std::max<int64_t>(std::min(DivideUp(stream_.vector_cores(), queries_), most_slices), 1);
    const Neighbours found{AddressOf(job.outputs[0]), AddressOf(job.outputs[1]), k_, distances_};
    Neighbours lists = found;
    if (slices > 1) {
      LINALGD_ASSIGN_OR_RETURN(lists.indices, stream_.Scratch(8 * queries * slices * k_));
      LINALGD_ASSIGN_OR_RETURN(lists.scores, stream_.Scratch(4 * queries * slices * k_));
      merges_.push_back({queries, slices, lists, found});
    }
    return ScanItem{.units = queries * slices,
                    .queries = AddressOf(job.inputs[0]),
                    .points = AddressOf(job.inputs[1]),
                    .point_count = points,
                    .d = d_,
                    .slices = slices,
                    .slice_points = points / slices / kScoredPoints * kScoredPoints,
                    .found = lists};
  }

  // Cuts the first `queries` off a scan.
  ScanItem TakeQueries(ScanItem& scan, int64_t queries) const {
    ScanItem taken = scan;
    taken.units = queries * scan.slices;
    scan.units -= taken.units;
    scan.queries += 4 * queries * d_;
    scan.found.indices += 8 * taken.units * k_;
    scan.found.scores += 4 * taken.units * k_;
    return taken;
  }

  absl::Status AddBounded(const View& points, std::span<ScanItem> scans, int64_t queries) {
    const int64_t p = points.spec->shape[0];
    LINALGD_ASSIGN_OR_RETURN(const DerivedCopy squares,
                             stream_.CopyOf(points, "squared lengths", 4 * p));
    if (!squares.filled)
      program_.Add<SquaresItem>(
          {{DivideUp(p, kScoredPoints), AddressOf(points), p, d_, squares.address}});
    const int64_t room = std::clamp<int64_t>(kProductBytes / 4 / std::max(p, d_), 1, queries);
    LINALGD_ASSIGN_OR_RETURN(const int64_t gathered, stream_.Scratch(4 * room * d_));
    LINALGD_ASSIGN_OR_RETURN(const int64_t products, stream_.Scratch(4 * room * p));
    while (!scans.empty()) {
      std::vector<CopyItem> gathers;
      std::vector<ScanItem> pass;
      int64_t rows = 0;
      while (rows < room && !scans.empty()) {
        const int64_t count = std::min(room - rows, scans.front().units / scans.front().slices);
        ScanItem& scan = pass.emplace_back(TakeQueries(scans.front(), count));
        scan.products = products + 4 * rows * p;
        scan.squares = squares.address;
        gathers.push_back(CopyFloats(scan.queries, gathered + 4 * rows * d_, count * d_));
        rows += count;
        if (scans.front().units == 0) scans = scans.subspan(1);
      }
      program_.Add(gathers);
      program_.Add<ProductItem>({Tiled({.a = {gathered, d_},
                                        .b = {AddressOf(points), d_, /*transposed=*/true},
                                        .c = {products, p},
                                        .m = rows,
                                        .k = d_,
                                        .n = p},
                                       stream_.cube_cores())});
      program_.Add(pass);
    }
    return absl::OkStatus();
  }

  AscendStream& stream_;
  const int64_t d_;
  const int64_t k_;
  const bool distances_;
  int64_t queries_ = 0;  // Of all the jobs.
  Program program_;
  std::vector<ScanItem> unbounded_;
  std::vector<MergeItem> merges_;
};

}  // namespace

// A cosine's lengths could overflow or underflow float32, and a very long kernel would pass for a
// hung one.
bool CanFindNearest(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& points = inputs[1];
  return inputs.size() == 2 && inputs[0].rank() != 1 && points.dtype == DType::kFloat32 &&
         MetricOf(attributes) != Metric::kCosine &&
         Get<int64_t>(attributes, "k") <= kMaxNeighbours &&
         (points.rank() == 0 || NearestWork(inputs) <= 0x1p36);
}

int64_t NearestScratch(InputSpecs inputs) {
  const int64_t points = inputs[1].shape[0];
  return 4 * points + std::min(kProductBytes, 4 * inputs[0].shape[0] * points);
}

absl::Status Nearest(Launch& launch, AscendStream& stream) {
  std::set<int64_t> counts;
  for (const LaunchItem& item : launch.items) counts.insert(NeighbourCount(*item.outputs[0].spec));
  for (const int64_t k : counts)
    LINALGD_RETURN_IF_ERROR(NearestSearch(launch, k, stream).Run(launch));
  return absl::OkStatus();
}

}  // namespace linalgd::ascend
