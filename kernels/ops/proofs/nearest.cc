#include "kernels/ops/nearest.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/ops/proofs/numbers.h"

namespace linalgd {
namespace {

std::vector<Probe> Probes(DType dtype, bool thorough) {
  std::vector<Probe> probes;
  const auto add = [&](const char* metric, int64_t m, int64_t p, int64_t d, int64_t k) {
    const Tensor noise = Noise(dtype, {p, d}, 1);
    // The last few points repeat the first few.
    const Tensor points =
        FromBits(dtype, {p, d}, [&](int64_t i) { return BitsAt(noise, i % ((p - 3) * d)); });
    probes.push_back({{{"metric", metric}, {"k", k}}, {Noise(dtype, {m, d}, 2), points}});
  };
  for (const char* metric : {"l2", "inner_product", "cosine"}) {
    add(metric, 2, 40, 5, 40);
    if (thorough) add(metric, 30, 300, 270, 7);
  }
  return probes;
}

// A score, negated if the greatest is best, and how far float32 arithmetic may stray from it.
struct Cost {
  long double value;
  long double slack;
};

Cost CostOf(Metric metric, const Tensor& queries, int64_t query, const Tensor& points,
            int64_t point) {
  const int64_t d = points.spec.shape[1];
  long double sum = 0;
  long double magnitude = 0;
  long double query_square = 0;
  long double point_square = 0;
  for (int64_t j = 0; j < d; ++j) {
    const long double q = ValueAt(queries, query * d + j);
    const long double p = ValueAt(points, point * d + j);
    const long double term = metric == Metric::kL2 ? (q - p) * (q - p) : -q * p;
    sum += term;
    magnitude += std::abs(term);
    query_square += q * q;
    point_square += p * p;
  }
  const long double norms = std::sqrt(query_square * point_square);
  const long double scale = metric == Metric::kCosine && norms != 0 ? norms : 1;
  return {sum / scale, 0x1p-23L * (4 + std::log2(d)) * magnitude / scale + 0x1p-149L};
}

bool FindsTheBest(const Attributes& attributes, std::span<const Tensor> inputs,
                  std::span<const Tensor> outputs) {
  const Metric metric = MetricOf(attributes);
  const auto k = Get<int64_t>(attributes, "k");
  const std::span<const int64_t> indices = outputs[0].values<int64_t>();
  const int64_t points = inputs[1].spec.shape[0];
  for (int64_t query = 0; query < inputs[0].spec.shape[0]; ++query) {
    std::set<int64_t> chosen;
    long double last_cost = -INFINITY;

    for (int64_t i = query * k; i < (query + 1) * k; ++i) {
      const long double found = (metric == Metric::kL2 ? 1 : -1) * ValueAt(outputs[1], i);
      const int64_t point = indices[i];
      if (point < 0 || point >= points || !chosen.insert(point).second) return false;
      const Cost cost = CostOf(metric, inputs[0], query, inputs[1], point);
      if (!(std::abs(found - cost.value) <= cost.slack) || found < last_cost) return false;
      if (found == last_cost && point < indices[i - 1]) return false;
      last_cost = found;
    }
    for (int64_t point = 0; point < points; ++point) {
      const Cost cost = CostOf(metric, inputs[0], query, inputs[1], point);
      if (!chosen.contains(point) && cost.value + cost.slack < last_cost) return false;
    }
  }
  return true;
}

}  // namespace

Proof NearestProof() { return {.probes = Probes, .holds = FindsTheBest}; }

}  // namespace linalgd
