#include "tests/bench/native/plain_read.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/bench/native/plain_read.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::bench::HWY_NAMESPACE {

uint32_t ReadWords(const uint32_t* words, int64_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<uint32_t> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  auto even = hn::Zero(d);
  auto odd = even;
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    const uint32_t* at = words + i;
    even = hn::Or(even, hn::Or(hn::LoadU(d, at), hn::LoadU(d, at + kLanes)));
    odd = hn::Or(odd, hn::Or(hn::LoadU(d, at + 2 * kLanes), hn::LoadU(d, at + 3 * kLanes)));
  }
  uint32_t lanes[kLanes];
  hn::StoreU(hn::Or(even, odd), d, lanes);
  uint32_t all = 0;
  for (const uint32_t lane : lanes) all |= lane;
  for (; i < count; ++i) all |= words[i];
  return all;
}

}  // namespace linalgd::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::bench {

HWY_EXPORT(ReadWords);

uint32_t PlainRead(const uint32_t* words, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(ReadWords)(words, count);
}

}  // namespace linalgd::bench
#endif
