// The inner kernels of the neighbour search. Compiled once for each SIMD target.
#if defined(LINALGD_NEIGHBOUR_TILES_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_NEIGHBOUR_TILES_INL_H_
#undef LINALGD_NEIGHBOUR_TILES_INL_H_
#else
#define LINALGD_NEIGHBOUR_TILES_INL_H_
#endif

#include <cstdint>

#include "kernels/cpu/runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// The sum of (a - b)^2, or of a * b. In float64 no float32 values can overflow or underflow it.
template <bool kDifferences>
HWY_INLINE double SumInDoubles(const float* a, const float* b, int64_t d) {
  const hn::ScalableTag<double> wide;
  const hn::Rebind<float, decltype(wide)> narrow;
  const auto add = [&](int64_t j, Vector<double> sum) HWY_ATTR {
    const auto x = hn::PromoteTo(wide, hn::LoadU(narrow, a + j));
    const auto y = hn::PromoteTo(wide, hn::LoadU(narrow, b + j));
    return kDifferences ? hn::MulAdd(hn::Sub(x, y), hn::Sub(x, y), sum) : hn::MulAdd(x, y, sum);
  };
  Vector<double> sums[4] = {hn::Zero(wide), hn::Zero(wide), hn::Zero(wide), hn::Zero(wide)};
  int64_t j = 0;
  for (; j + 4 * kLanes<double> <= d; j += 4 * kLanes<double>) {
    LINALGD_UNROLL for (int v = 0; v < 4; ++v) sums[v] = add(j + v * kLanes<double>, sums[v]);
  }
  for (; j + kLanes<double> <= d; j += kLanes<double>) sums[0] = add(j, sums[0]);
  double sum = hn::GetLane(
      hn::SumOfLanes(wide, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]))));
  for (; j < d; ++j) {
    const double x = a[j];
    sum += kDifferences ? (x - b[j]) * (x - b[j]) : x * b[j];
  }
  return sum;
}

// to = (from - centre) * scale.
HWY_INLINE void Shift(const float* from, const float* centre, float scale, float* to, int64_t d) {
  ForEachVector<float>(d, [=](auto tag, int64_t j) HWY_ATTR {
    const auto shifted = hn::Sub(hn::LoadU(tag, from + j), hn::LoadU(tag, centre + j));
    hn::StoreU(hn::Mul(shifted, hn::Set(tag, scale)), tag, to + j);
  });
}

// Tiles of 3 vectors of queries by 4 points fill AVX2's 16 registers exactly.
constexpr int64_t kTilePoints = 4;
constexpr int64_t kTileQueries = 3 * kLanes<float>;

// `panel` holds the queries, one dimension after another. A query rules a point out if the point's
// bias, less their product, exceeds the query's limit. Returns false if all of the tile is ruled
// out; else those values go to `estimates`, point by point.
HWY_INLINE bool Estimate(const float* panel, const float* limits, const float* points,
                         const float* biases, int64_t d, float* estimates) {
  const hn::ScalableTag<float> tag;
  Vector<float> sums[kTilePoints][3];
  LINALGD_UNROLL for (int p = 0; p < kTilePoints; ++p) {
    LINALGD_UNROLL for (int v = 0; v < 3; ++v) sums[p][v] = hn::Set(tag, biases[p]);
  }
#pragma GCC unroll 2
  for (int64_t j = 0; j < d; ++j, panel += kTileQueries) {
    Vector<float> queries[3];
    LINALGD_UNROLL for (int v = 0; v < 3; ++v) queries[v] =
        hn::LoadU(tag, panel + v * kLanes<float>);
    LINALGD_UNROLL for (int p = 0; p < kTilePoints; ++p) {
      const Vector<float> coordinate = hn::Set(tag, points[p * d + j]);
      LINALGD_UNROLL for (int v = 0; v < 3; ++v) sums[p][v] =
          hn::NegMulAdd(queries[v], coordinate, sums[p][v]);
    }
  }
  auto ruled_out = hn::FirstN(tag, kLanes<float>);
  LINALGD_UNROLL for (int v = 0; v < 3; ++v) {
    const Vector<float> limit = hn::LoadU(tag, limits + v * kLanes<float>);
    LINALGD_UNROLL for (int p = 0; p < kTilePoints; ++p) ruled_out =
        hn::And(ruled_out, hn::Gt(sums[p][v], limit));
  }
  if (HWY_LIKELY(hn::AllTrue(tag, ruled_out))) return false;
  LINALGD_UNROLL for (int p = 0; p < kTilePoints; ++p) {
    LINALGD_UNROLL for (int v = 0; v < 3; ++v)
        hn::StoreU(sums[p][v], tag, estimates + p * kTileQueries + v * kLanes<float>);
  }
  return true;
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
