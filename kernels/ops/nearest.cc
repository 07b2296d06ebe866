#include "kernels/ops/nearest.h"

#include <algorithm>
#include <array>

namespace linalgd {
namespace {

constexpr std::array kMetrics = {"l2", "inner_product", "cosine"};  // In the order of Metric.

constexpr int64_t kMaxDimensions = 1 << 18;  // Each thread widens a whole query and a whole point.

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& queries = inputs[0];
  const TensorSpec& points = inputs[1];
  LINALGD_RETURN_IF_ERROR(RequireSameDType("points", points, "queries", queries));
  if (queries.rank() != 2 || points.rank() != 2 || queries.shape[1] != points.shape[1] ||
      points.shape[1] == 0) {
    return Fail(Reason::kBadShape, "queries has shape ", ToString(queries.shape), " and points ",
                ToString(points.shape), "; expected [m,d] and [p,d], with d at least 1");
  }
  const auto k = Get<int64_t>(attributes, "k");
  if (k < 1 || k > points.shape[0]) {
    return Fail(Reason::kBadAttribute, "k is ", k, "; expected at least 1 and at most the ",
                points.shape[0], " points");
  }
  if (points.shape[1] > kMaxDimensions) {
    return Fail(Reason::kTooLarge, "d is ", points.shape[1], "; at most ", kMaxDimensions,
                " is allowed");
  }
  LINALGD_RETURN_IF_ERROR(CheckWork(NearestWork(inputs)));
  const Shape shape = {queries.shape[0], k};
  return std::vector<TensorSpec>{{DType::kInt64, shape}, {DType::kFloat32, shape}};
}

}  // namespace

Op NearestOp() {
  return {
      .info = {"nearest",
               "Finds each query's k nearest points, exactly",
               {"queries", "points"},
               {"indices", "scores"},
               {{"k", int64_t{1}},
                {.name = "metric",
                 .default_value = kMetrics[0],
                 .choices = {kMetrics.begin(), kMetrics.end()}}}},
      .dtypes = {DType::kFloat16, DType::kBfloat16, DType::kFloat32},
      .shape_rule = ShapeRule,
      .batch_extent = [](const Attributes&, InputSpecs inputs) { return inputs[1].shape[1]; },
      .shared_input = 1,
      .outgrows_data = true,
      .proof = NearestProof(),
  };
}

double NearestWork(InputSpecs inputs) {
  constexpr int64_t kPerPair = 256;  // Ranking a pair can cost as much as this many.
  const Shape& points = inputs[1].shape;
  return static_cast<double>(inputs[0].shape[0]) * points[0] * (points[1] + kPerPair);
}

Metric MetricOf(const Attributes& attributes) {
  return static_cast<Metric>(std::ranges::find(kMetrics, Get<std::string>(attributes, "metric")) -
                             kMetrics.begin());
}

}  // namespace linalgd
