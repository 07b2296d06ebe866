// What every Highway kernel here shares. The build enables only targets with fixed-size vectors.

#if defined(LINALGD_SIMD_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SIMD_INL_H_
#undef LINALGD_SIMD_INL_H_
#else
#define LINALGD_SIMD_INL_H_
#endif

#include <cstddef>
#include <cstdint>

#include "hwy/highway.h"
#include "kernels/cpu/runtime/targets.h"

// An array of vectors stays in registers only if every loop over it is unrolled.
#undef LINALGD_UNROLL
#define LINALGD_UNROLL _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

template <typename T>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

constexpr int kRegisters = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 32 : 16;

template <typename T>
HWY_INLINE T* As(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

template <typename T>
HWY_INLINE const T* As(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

// Calls `step(tag, index)` on whole vectors, then on each element that is left.
template <typename T, typename Step>
HWY_INLINE void ForEachVector(int64_t count, const Step& step) {
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) step(hn::ScalableTag<T>(), i);
  for (; i < count; ++i) step(hn::CappedTag<T, 1>(), i);
}

// Combines a vector's 128-bit blocks.
template <class D, typename Combine>
HWY_INLINE auto ReduceBlocks(D /*d*/, hn::Vec<D> v, [[maybe_unused]] const Combine& combine) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (sizeof(v) > 16) {
    const hn::Half<D> half;
    return ReduceBlocks(half, combine(hn::LowerHalf(half, v), hn::UpperHalf(half, v)), combine);
  } else
#endif
    return v;
}

// Reduces four vectors of 32- or 64-bit lanes for little more than the cost of one, and calls
// `take(tag, results, r)` with the results from vector r on. The tree is fixed: lanes are folded in
// halves within each 128-bit block, and then the blocks are.
template <class D, typename Combine, typename Take>
HWY_INLINE void ReduceFour(D d, const hn::Vec<D>* vectors, [[maybe_unused]] const Combine& combine,
                           const Take& take) {
#if HWY_TARGET == HWY_SCALAR
  for (int r = 0; r < 4; ++r) take(d, vectors[r], r);
#else
  const hn::Full128<hn::TFromD<D>> block;
  const auto merge = [&](auto as, hn::Vec<D> a, hn::Vec<D> b) HWY_ATTR {
    return combine(hn::BitCast(d, hn::InterleaveLower(as, hn::BitCast(as, a), hn::BitCast(as, b))),
                   hn::BitCast(d, hn::InterleaveUpper(as, hn::BitCast(as, a), hn::BitCast(as, b))));
  };
  const auto low = merge(d, vectors[0], vectors[1]);
  const auto high = merge(d, vectors[2], vectors[3]);
  if constexpr (sizeof(hn::TFromD<D>) == 8) {
    take(block, ReduceBlocks(d, low, combine), 0);
    take(block, ReduceBlocks(d, high, combine), 2);
  } else {
    take(block, ReduceBlocks(d, merge(hn::Repartition<double, D>(), low, high), combine), 0);
  }
#endif
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
