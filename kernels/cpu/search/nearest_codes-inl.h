// Rules points out for one query at a time, with a copy of them in 8-bit codes.
//
// A point is a centre, plus its step times its codes, plus a remainder whose length is at most its
// `error`. A query is quantised likewise, to 16 bits. The two sets of codes have an exact integer
// product, from which the triangle inequality bounds a distance, and Cauchy's an inner product.
#if defined(LINALGD_NEAREST_CODES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_NEAREST_CODES_INL_H_
#undef LINALGD_NEAREST_CODES_INL_H_
#else
#define LINALGD_NEAREST_CODES_INL_H_
#endif

#include <cfloat>
#include <limits>

#include "kernels/cpu/search/nearest_sample-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// It far exceeds the relative error of any of the float32 roundings here.
constexpr double kCodeSlack = 0x1p-20;

// What goes with a vector's codes. With an infinite error, they say nothing.
struct Quantised {
  float step = 0;
  float length = 0;  // Of the step times the codes.
  float error = INFINITY;
};

// No code exceeds `most`. `work` has room for 2 d.
template <typename Code>
Quantised Quantise(const float* vector, const float* centre, int64_t d, float most, Code* codes,
                   float* work) {
  float* const rest = work;
  float* const rounded = work + d;
  Shift(vector, centre, 1, rest, d);
  if (!(SumInDoubles<false>(rest, rest, d) < 0x1p240)) return {};
  // Magnitudes order as their bits do, and the compiler vectorises a maximum of integers.
  int32_t largest = 0;
  for (int64_t j = 0; j < d; ++j)
    largest = std::max(largest, std::bit_cast<int32_t>(std::abs(rest[j])));
  const float step = std::max(std::bit_cast<float>(largest) / most, FLT_MIN);
  ForEachVector<float>(d, [=](auto tag, int64_t j) HWY_ATTR {
    const auto values = hn::LoadU(tag, rest + j);
    const auto steps = hn::Round(hn::Mul(values, hn::Set(tag, 1 / step)));
    hn::StoreU(steps, tag, rounded + j);
    hn::StoreU(hn::NegMulAdd(steps, hn::Set(tag, step), values), tag, rest + j);
  });
  for (int64_t j = 0; j < d; ++j) codes[j] = static_cast<Code>(rounded[j]);
  const double length = step * std::sqrt(SumInDoubles<false>(rounded, rounded, d));
  const double error = std::sqrt(SumInDoubles<false>(rest, rest, d));
  return {step, static_cast<float>(length),
          static_cast<float>(error + kCodeSlack * (error + length) + FLT_MIN)};
}

// Names the parts of a copy: a header, the centres, and for each point its summary and its codes.
class CodedPoints {
 public:
  // Distant clusters need a centre each. Beyond this many, few points share a query's cluster.
  static constexpr int64_t kMaxCentres = 16;

  struct Header {
    int64_t count;
    int64_t centres;
  };
  struct Summary {
    Quantised quantised;
    float whole_length;  // Of the point itself, or NaN if float32 cannot hold that precisely.
    uint8_t centre;
    bool repeated;
  };

  // The codes are padded with zeros to whole vectors of any width.
  static int64_t PaddedSize(int64_t d) { return DivideUp(d, 32) * 32; }
  static int64_t Bytes(int64_t count, int64_t d) { return CodedPoints(nullptr, d).OffsetOf(count); }

  CodedPoints(std::byte* copy, int64_t d) : copy_(copy), d_(d) {}

  Header& header() const { return *As<Header>(copy_); }
  float* Centre(int64_t i) const { return As<float>(copy_ + sizeof(Header)) + i * d_; }
  Summary& SummaryOf(int64_t point) const { return *As<Summary>(copy_ + OffsetOf(point)); }
  int8_t* CodesOf(int64_t point) const { return reinterpret_cast<int8_t*>(&SummaryOf(point) + 1); }

 private:
  int64_t OffsetOf(int64_t point) const {
    return sizeof(Header) + kMaxCentres * d_ * sizeof(float) +
           point * (sizeof(Summary) + PaddedSize(d_));
  }

  std::byte* const copy_;
  const int64_t d_;
};

inline void FillCodes(const Points& points, std::byte* copy) {
  const int64_t d = points.d;
  const CodedPoints coded(copy, d);
  const PointSample sample(points, /*most=*/128);
  const std::vector<Cluster> clusters = FindClusters(sample.rows(), sample.centre(), d, 1.0 / 16,
                                                     /*least=*/3, CodedPoints::kMaxCentres - 1);
  coded.header() = {points.count, std::ssize(clusters)};
  for (int64_t i = 0; i < std::ssize(clusters); ++i)
    std::copy_n(clusters[i].centre, d, coded.Centre(i));

  const Converter widen({points.dtype, DType::kFloat32});
  std::vector<float> work(3 * d);
  for (int64_t p = 0; p < points.count; ++p) {
    const float* const point = widen.Read(points.Row(p), &work[2 * d], d);
    const auto centre =
        std::ranges::min_element(clusters, {}, [&](const Cluster& cluster) HWY_ATTR {
          return SumInDoubles<true>(point, cluster.centre, d);
        });
    const auto length = static_cast<float>(std::sqrt(SumInDoubles<false>(point, point, d)));
    std::fill_n(coded.CodesOf(p), CodedPoints::PaddedSize(d), 0);
    coded.SummaryOf(p) = {Quantise(point, centre->centre, d, 127, coded.CodesOf(p), work.data()),
                          std::isnormal(length) ? length : NAN,
                          static_cast<uint8_t>(centre - clusters.begin()),
                          sample.IsRepeated(point)};
  }
}

// One query, quantised to meet the points of one centre.
class CodedQuery {
 public:
  CodedQuery(Metric metric, const float* query, const float* centre, int64_t d)
      : metric_(metric),
        codes_(CodedPoints::PaddedSize(d)),
        whole_length_(std::sqrt(SumInDoubles<false>(query, query, d))),
        offset_(SumInDoubles<false>(query, centre, d) +
                0x1p-32 * whole_length_ * std::sqrt(SumInDoubles<false>(centre, centre, d))) {
    std::vector<float> work(3 * d);
    // The product has to fit 32 bits.
    const auto most = static_cast<float>(std::min<int64_t>(INT16_MAX, INT32_MAX / 127 / d));
    own_ = Quantise(query, metric == Metric::kL2 ? centre : &work[2 * d], d, most, codes_.data(),
                    work.data());
  }

  void SetBar(double bar) {
    if (metric_ == Metric::kL2) {
      limit_ = std::sqrt(bar) * (1 + kCodeSlack) + own_.error;
    } else {
      limit_ = metric_ == Metric::kCosine ? (-bar - kCodeSlack) * whole_length_ : -bar;
    }
  }

  // Whether the point provably costs more than the bar. Any NaN makes it false.
  HWY_INLINE bool RulesOut(const CodedPoints::Summary& summary, const int8_t* codes) const {
    const double length = summary.quantised.length;
    const double error = summary.quantised.error;
    const double product = static_cast<double>(own_.step) * summary.quantised.step * Dot(codes);
    if (metric_ == Metric::kL2) {
      const double squares = static_cast<double>(own_.length) * own_.length + length * length;
      return (1 - kCodeSlack) * squares - 2 * product > (limit_ + error) * (limit_ + error);
    }
    const double most = offset_ + product + own_.error * length + whole_length_ * error;
    return most < (metric_ == Metric::kCosine ? limit_ * summary.whole_length : limit_);
  }

 private:
  HWY_INLINE int32_t Dot(const int8_t* codes) const {
    const hn::ScalableTag<int32_t> d32;
    const hn::ScalableTag<int16_t> d16;
    const hn::Rebind<int8_t, decltype(d16)> d8;
    auto even = hn::Zero(d32);
    auto odd = even;
    const int16_t* const own = codes_.data();
#pragma GCC unroll 4
    for (int64_t j = 0; j < std::ssize(codes_); j += kLanes<int16_t>) {
      even = hn::ReorderWidenMulAccumulate(d32, hn::PromoteTo(d16, hn::LoadU(d8, codes + j)),
                                           hn::LoadU(d16, own + j), even, odd);
    }
    return hn::GetLane(hn::SumOfLanes(d32, hn::RearrangeToOddPlusEven(even, odd)));
  }

  Metric metric_;
  std::vector<int16_t> codes_;
  double whole_length_;
  double offset_;  // At least the query's product with the centre.
  Quantised own_;
  double limit_ = NAN;
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
