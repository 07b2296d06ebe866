// Rules points out for many queries at once, with a float32 matrix product.
//
// With u = 2^-24, a float32 sum of d products is off by under (d + 1) u times the sum of their
// magnitudes, and shifting or scaling a vector moves it by under 2 u times its length.
//  - l2: both sides are shifted to a centre, after which their squared lengths are Q and P. The
//    squared distance is at least (1 - margin) (Q + P) - 2 q.p, since the errors together stay
//    under (2 d + 16) u (Q + P).
//  - inner_product: the query is scaled to length 1, and q.p is off by under margin |p|.
//  - cosine: both are scaled to length 1, and q.p is off by under margin.
// The margin is twice that first bound, which also covers rounding the cost and the limit. What is
// not scaled to length 1 is scaled by one power of two. A vector that is then so long or short that
// float32 could overflow or underflow is never ruled out.
#if defined(LINALGD_NEAREST_FILTER_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_NEAREST_FILTER_INL_H_
#undef LINALGD_NEAREST_FILTER_INL_H_
#else
#define LINALGD_NEAREST_FILTER_INL_H_
#endif

#include <array>
#include <memory>

#include "kernels/cpu/search/nearest_sample-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

constexpr double FilterMargin(int64_t d) { return static_cast<double>(4 * d + 32) * 0x1p-24; }

// A block of points as a product takes them. Filters take turns with one.
struct PreparedPoints {
  std::vector<float> values;
  std::vector<float> biases;
};

// `Scorer` has Bar(query), and Offer(query, point), which says whether the bar may have moved.
template <class Scorer>
class Filter {
 public:
  // It serves the cluster's members among `queries`. Only l2 uses the centre. Any is correct, and
  // one near the queries keeps the margin small.
  Filter(Scorer& scorer, Metric metric, int64_t d, std::span<const float* const> queries,
         const Cluster& cluster, const PointSample& sample)
      : scorer_(scorer), metric_(metric), d_(d), members_(cluster.members), centre_(d) {
    if (metric == Metric::kL2) std::copy_n(cluster.centre, d, centre_.begin());
    ChooseScale(sample, queries[members_.back()]);
    const int64_t lanes = DivideUp(std::ssize(members_), kTileQueries) * kTileQueries;
    size_t room = (lanes * d + kLanes<float>)*sizeof(float);
    panel_storage_.resize(room / sizeof(float));
    void* start = panel_storage_.data();
    panels_ = static_cast<float*>(
        std::align(sizeof(Vector<float>), lanes * d * sizeof(float), start, room));
    limits_.assign(lanes, -INFINITY);
    std::vector<float> query(d);
    for (int64_t q = 0; q < std::ssize(members_); ++q) {
      squares_.push_back(Prepare(queries[members_[q]], metric != Metric::kL2, query.data()));
      float* const lane = panels_ + q / kTileQueries * kTileQueries * d + q % kTileQueries;
      for (int64_t j = 0; j < d; ++j) lane[j * kTileQueries] = query[j];
      limits_[q] = Limit(q);
    }
  }

  // Offers each query those of the points that it cannot rule out.
  HWY_NOINLINE void Run(std::span<const float* const> points, PreparedPoints& prepared,
                        const Executor& executor) {
    const int64_t size = std::ssize(points);
    auto& [values, biases] = prepared;
    biases.resize(std::max(std::ssize(biases), DivideUp(size, kTilePoints) * kTilePoints));
    values.resize(biases.size() * d_);
    for (int64_t p = 0; p < size; ++p)
      biases[p] = Bias(Prepare(points[p], metric_ == Metric::kCosine, &values[p * d_]));
    std::array<float, kTilePoints * kTileQueries> estimates;
    for (int64_t q = 0; q < std::ssize(members_) && !executor.ShouldStop(); q += kTileQueries) {
      for (int64_t p = 0; p < size; p += kTilePoints) {
        if (Estimate(panels_ + q * d_, &limits_[q], &values[p * d_], &biases[p], d_,
                     estimates.data())) {
          Rescore(estimates.data(), q, p, std::min(p + kTilePoints, size));
        }
      }
    }
  }

 private:
  // The squared lengths between which the margins hold, and what underflow can add to them.
  static constexpr double kLeastSquare = 0x1p-100;
  static constexpr double kMostSquare = 0x1p100;
  static constexpr double kUnderflow = 0x1p-125;
  // Below this and above its inverse, a squared length's inverse root is a normal float32.
  static constexpr double kMostUnscaledSquare = 0x1p240;

  // It gives a typical vector a length near 1.
  void ChooseScale(const PointSample& sample, const float* query) {
    std::vector<double> squares = {SumInDoubles<true>(query, centre_.data(), d_)};
    for (const float* row : sample.rows())
      squares.push_back(SumInDoubles<true>(row, centre_.data(), d_));
    std::erase_if(squares, [](double square) { return !std::isnormal(square); });
    if (squares.empty()) return;
    std::ranges::nth_element(squares, squares.begin() + std::ssize(squares) / 2);
    scale_ = std::ldexp(1.0F, std::clamp(-std::ilogb(squares[squares.size() / 2]) / 2, -120, 120));
  }

  // Writes the vector as the product takes it. It returns the squared length, before any scaling to
  // 1, or NaN if the margins do not hold.
  double Prepare(const float* vector, bool to_unit, float* to) const {
    if (to_unit) {
      const double square = SumInDoubles<false>(vector, vector, d_);
      if (square < kMostUnscaledSquare && square > 1 / kMostUnscaledSquare) {
        Shift(vector, centre_.data(), static_cast<float>(1 / std::sqrt(square)), to, d_);
        return square;
      }
    } else {
      Shift(vector, centre_.data(), scale_, to, d_);
      const double square = SumInDoubles<false>(to, to, d_);
      if (square < kMostSquare && (metric_ == Metric::kL2 || square > kLeastSquare)) return square;
    }
    std::fill_n(to, d_, 0);
    return NAN;
  }

  float Limit(int64_t q) const {
    const double square = squares_[q];
    if (std::isnan(square)) return INFINITY;
    const double bar = scorer_.Bar(members_[q]);
    if (metric_ == Metric::kL2)
      return static_cast<float>((bar * scale_ * scale_ + kUnderflow - (1 - margin_) * square) / 2);
    return static_cast<float>(metric_ == Metric::kCosine ? bar : bar * scale_ / std::sqrt(square));
  }

  float Bias(double square) const {
    if (std::isnan(square)) return -INFINITY;
    if (metric_ == Metric::kL2) return static_cast<float>((1 - margin_) * square / 2);
    return static_cast<float>(metric_ == Metric::kCosine ? -margin_ : -margin_ * std::sqrt(square));
  }

  HWY_NOINLINE void Rescore(const float* estimates, int64_t first_query, int64_t first,
                            int64_t end) {
    const int64_t end_query = std::min(std::ssize(members_), first_query + kTileQueries);
    for (int64_t p = first; p < end; ++p, estimates += kTileQueries) {
      for (int64_t q = first_query; q < end_query; ++q) {
        if (estimates[q - first_query] > limits_[q]) continue;
        if (scorer_.Offer(members_[q], p)) limits_[q] = Limit(q);
      }
    }
  }

  Scorer& scorer_;
  const Metric metric_;
  const int64_t d_;
  const double margin_ = FilterMargin(d_);
  const std::vector<int64_t> members_;
  std::vector<float> centre_;
  float scale_ = 1;
  std::vector<float> panel_storage_;
  float* panels_ = nullptr;
  std::vector<double> squares_;
  std::vector<float> limits_;  // One that lags behind its bar is only looser than it need be.
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
