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

// An array of vectors stays in registers only if every loop over it is unrolled.
#undef LINALGD_UNROLL
#define LINALGD_UNROLL _Pragma("GCC unroll 16")

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <typename T>
using Vector = hn::Vec<hn::ScalableTag<T>>;

template <typename T>
constexpr int64_t kLanes = hn::MaxLanes(hn::ScalableTag<T>());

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

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
