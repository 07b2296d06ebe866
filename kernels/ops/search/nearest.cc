#include "kernels/ops/search/nearest.h"
#include "kernels/ops/families.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace linalgd {
namespace {

constexpr std::array kMetrics = {"l2", "inner_product", "cosine"};  // In the order of Metric.

constexpr int64_t kMaxDimensions = 1 << 18;  // Each thread widens a whole query and a whole point.

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& queries = inputs[0];
  const TensorSpec& points = inputs[1];
  const bool narrow_points = points.dtype == DType::kFloat16 || points.dtype == DType::kBfloat16;
  if (queries.dtype != DType::kFloat32 || !narrow_points)
    LINALGD_RETURN_IF_ERROR(RequireSameDType("points", points, "queries", queries));
  if (queries.rank() < 1 || queries.rank() > 2 || points.rank() != 2 ||
      queries.shape.back() != points.shape[1] || points.shape[1] == 0) {
    return Fail(Reason::kBadShape, "queries has shape ", ToString(queries.shape), " and points ",
                ToString(points.shape), "; expected [m,d] or [d], and [p,d], with d at least 1");
  }
  if (const TensorSpec mask{DType::kBool, {points.shape[0]}};
      inputs.size() > 2 && inputs[2] != mask) {
    return Fail(inputs[2].dtype != mask.dtype ? Reason::kBadDtype : Reason::kBadShape, "mask is ",
                ToString(inputs[2]), "; expected ", ToString(mask), ", one for each point");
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
  Shape shape = queries.shape;
  shape.back() = k;
  return std::vector<TensorSpec>{{DType::kInt64, shape}, {DType::kFloat32, shape}};
}

Cost SearchCost(const Attributes& attributes, InputSpecs inputs) {
  // The candidates of a query or two at a time, each a score and an index.
  const int64_t queries = std::min<int64_t>(QueryCount(inputs[0]), 2);
  const int64_t k = std::min(Get<int64_t>(attributes, "k"), int64_t{1} << 50);  // Not to overflow.
  return {NearestWork(inputs), 16 * queries * k};
}

// Judges one query's neighbours. A cost is a score, negated if the greatest is best.
class QueryJudge {
 public:
  QueryJudge(const FinishedStep& step, int64_t query)
      : metric_(MetricOf(step.attributes)),
        points_(step.inputs[1]),
        count_(step.inputs[1].spec.shape[0]),
        query_(step.inputs[1].spec.shape[1]) {
    const int64_t k = step.outputs[0].spec.shape.back();
    if (step.inputs.size() > 2) mask_ = step.inputs[2].bytes.data();
    indices_ = step.outputs[0].values<int64_t>().subspan(query * k, k);
    scores_ = step.outputs[1].values<float>().subspan(query * k, k);
    const Reader queries(step.inputs[0]);
    for (int64_t j = 0; j < d(); ++j) query_[j] = queries.Real(query * d() + j);
  }

  Verdict Judge(Sampler& sampler) {
    // Those that the mask leaves out count as chosen already.
    std::vector<bool> chosen(count_);
    for (int64_t i = 0; mask_ != nullptr && i < count_; ++i) chosen[i] = mask_[i] == std::byte{0};
    const int64_t competing =
        mask_ == nullptr ? count_ : std::count(chosen.begin(), chosen.end(), false);
    for (; std::ssize(indices_) > competing; indices_ = indices_.first(indices_.size() - 1)) {
      if (indices_.back() != -1 || Found(std::ssize(indices_) - 1) != INFINITY)
        return Verdict::kFail;
    }
    for (const int64_t point : indices_) {
      if (point < 0 || point >= count_ || chosen[point]) return Verdict::kFail;
      chosen[point] = true;
    }
    const Verdict places =
        sampler.Each(std::ssize(indices_), d(), [&](int64_t place) { return JudgePlace(place); });
    const Verdict others = sampler.Each(count_, d(), [&](int64_t point) {
      return chosen[point] ? Verdict::kSkipped : JudgeLeftOut(point);
    });
    return std::max(places, others);
  }

 private:
  struct Bounded {
    double cost;
    double slack;  // How far float32 arithmetic, in any order, may stray from it.
  };

  int64_t d() const { return std::ssize(query_); }
  double Found(int64_t place) const { return (metric_ == Metric::kL2 ? 1 : -1) * scores_[place]; }

  // Nothing if float32 could overflow on the way, or an element is infinite.
  std::optional<Bounded> CostOf(int64_t point) const {
    double sum = 0;
    double magnitude = 0;
    double query_square = 0;
    double point_square = 0;
    for (int64_t j = 0; j < d(); ++j) {
      const double q = query_[j];
      const double p = points_.Real(point * d() + j);
      const double term = metric_ == Metric::kL2 ? (q - p) * (q - p) : -q * p;
      sum += term;
      magnitude += std::abs(term);
      query_square += q * q;
      point_square += p * p;
    }
    const bool cosine = metric_ == Metric::kCosine;
    const bool zero_vector = cosine && (query_square == 0 || point_square == 0);
    if (std::isnan(query_square + point_square) && !zero_vector) return Bounded{NAN, 0};
    const double norms = std::sqrt(query_square * point_square);
    const double scale = cosine && norms != 0 ? norms : 1;
    if (!(magnitude / scale < Wider<float>::kSafeSum)) return std::nullopt;
    const auto terms = static_cast<double>(d());
    // A cosine may be rounded to a multiple of 2^-44, so that parallel points tie.
    return Bounded{sum / scale, (terms + 8) * 0x1p-24 * magnitude / scale +
                                    (cosine ? 0x1p-44 : terms * Wider<float>::kLeast)};
  }

  // Equal points have equal scores on any device, so they must go by their index.
  bool TiesAndPrecedes(int64_t point, int64_t other) const {
    bool equal = point < other;
    for (int64_t j = 0; equal && j < d(); ++j)
      equal = points_.Bits(point * d() + j) == points_.Bits(other * d() + j);
    return equal;
  }

  Verdict JudgePlace(int64_t place) const {
    if (place > 0) {
      const bool ordered = std::isnan(Found(place)) || Found(place - 1) <= Found(place);
      if (!ordered || TiesAndPrecedes(indices_[place], indices_[place - 1])) return Verdict::kFail;
    }
    const std::optional<Bounded> exact = CostOf(indices_[place]);
    if (!exact) return Verdict::kSkipped;
    return PassIf(std::isnan(exact->cost) ? std::isnan(Found(place))
                                          : std::abs(Found(place) - exact->cost) <= exact->slack);
  }

  Verdict JudgeLeftOut(int64_t point) const {
    if (TiesAndPrecedes(point, indices_.back())) return Verdict::kFail;
    const std::optional<Bounded> exact = CostOf(point);
    if (!exact) return Verdict::kSkipped;
    return PassIf(std::isnan(exact->cost) ||
                  exact->cost + exact->slack >= Found(std::ssize(indices_) - 1));
  }

  const Metric metric_;
  const Reader points_;
  const int64_t count_;
  const std::byte* mask_ = nullptr;
  std::vector<double> query_;
  std::span<const int64_t> indices_;
  std::span<const float> scores_;
};

Verdict Judge(const FinishedStep& step, Sampler& sampler) {
  return sampler.Each(QueryCount(step.inputs[0].spec), step.inputs[1].spec.elements(),
                      [&](int64_t query) { return QueryJudge(step, query).Judge(sampler); });
}

std::vector<TestCase> Cases(DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  const auto add = [&](int64_t m, int64_t p, int64_t d, int64_t k) {
    const Tensor noise = Noise(dtype, {p, d}, 1);
    // The last few points repeat the first few. Where all are ranked, one holds a NaN.
    const Tensor points = FromBits(dtype, {p, d}, [&, distinct = Reader(noise)](int64_t i) {
      return k == p && i == 5 * d ? ~uint64_t{0} : distinct.Bits(i % ((p - 3) * d));
    });
    const Tensor queries = Noise(dtype, {m, d}, 2);
    for (const char* metric : kMetrics)
      cases.push_back({{{"metric", metric}, {"k", k}}, {queries, points}});
  };
  add(2, 40, 5, 40);
  add(7, 41, 43, 3);  // Enough queries to rule points out, and several vectors of dimensions.
  if (dtype == DType::kFloat32) add(5, 600, 9, 3);  // Enough points for an accelerator to rule out.
  add(50, 30, 3, 2);                                // More than a tile of them.
  if (thorough || dtype == DType::kFloat32) add(32, 600, 70, 1);  // Enough points for two threads.
  add(1, 200, 67, 3);  // Rows that are long enough to be screened on their codes.
  if (thorough) add(30, 300, 270, 7);
  // A mask with fewer points than places, for one query and for enough to rule points out.
  const Tensor mask = FromBits(DType::kBool, {20}, [](int64_t i) { return i % 7 == 3 ? 2 : 0; });
  for (const Shape& queries : {Shape{9}, Shape{6, 9}}) {
    const DType of_points = dtype == DType::kFloat32 ? DType::kBfloat16 : dtype;
    cases.push_back(
        {{{"k", int64_t{4}}}, {Noise(dtype, queries, 1), Noise(of_points, {20, 9}, 2), mask}});
  }
  return cases;
}

}  // namespace

std::vector<Op> NearestOps() {
  return {{
      .info = {.name = "nearest",
               .summary = "Finds each query's k nearest points, exactly. With a mask, only its "
                          "true rows compete",
               .inputs = {"queries", "points", "mask"},
               .outputs = {"indices", "scores"},
               .attributes = {{"k", int64_t{1}}, MetricAttribute()},
               .input_ranks = {InputRank::kMatrix, InputRank::kMatrix, InputRank::kAny},
               .min_inputs = 2},
      .dtypes = {DType::kFloat16, DType::kBfloat16, DType::kFloat32},
      .shape_rule = ShapeRule,
      .batch_extent = [](const Attributes&, InputSpecs inputs) { return inputs[1].shape[1]; },
      .unbatched = {"k"},
      .shared_input = 1,
      .cost = SearchCost,
      .reference = {Cases, Judge},
  }};
}

double NearestWork(InputSpecs inputs) {
  constexpr int64_t kPerPair = 256;  // Ranking a pair can cost as much as this many.
  const Shape& points = inputs[1].shape;
  return static_cast<double>(QueryCount(inputs[0])) * points[0] * (points[1] + kPerPair);
}

AttributeInfo MetricAttribute() {
  return {.name = "metric",
          .default_value = kMetrics[0],
          .choices = {kMetrics.begin(), kMetrics.end()}};
}

Metric MetricOf(const Attributes& attributes) {
  return static_cast<Metric>(std::ranges::find(kMetrics, Get<std::string>(attributes, "metric")) -
                             kMetrics.begin());
}

}  // namespace linalgd
