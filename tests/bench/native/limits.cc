#include "tests/bench/native/limits.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tests/bench/native/limits.cc"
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

uint32_t ReadStreams(const uint32_t* words, int64_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<uint32_t> d;
  constexpr int64_t kLanes = hn::MaxLanes(d);
  constexpr int64_t kStreams = 6;
  const int64_t part = count / kStreams / kLanes * kLanes;
  auto all = hn::Zero(d);
  for (int64_t i = 0; i < part; i += kLanes) {
    auto some = hn::LoadU(d, words + i);
#pragma GCC unroll 8
    for (int64_t s = 1; s < kStreams; ++s) some = hn::Or(some, hn::LoadU(d, words + s * part + i));
    all = hn::Or(all, some);
  }
  uint32_t lanes[kLanes];
  hn::StoreU(all, d, lanes);
  return ReadWords(lanes, kLanes) | ReadWords(words + kStreams * part, count - kStreams * part);
}

float RepeatMultiplyAdds(int64_t count) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> d;
  constexpr int kSums = 12;
  const auto factor = hn::Set(d, 1 / static_cast<float>(count));
  hn::Vec<decltype(d)> sums[kSums];
#pragma GCC unroll 12
  for (int s = 0; s < kSums; ++s) sums[s] = hn::Set(d, static_cast<float>(s));
  for (; count > 0; count -= kSums * static_cast<int64_t>(hn::MaxLanes(d))) {
#pragma GCC unroll 12
    for (auto& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
#pragma GCC unroll 12
  for (int s = 1; s < kSums; ++s) sums[0] = hn::Add(sums[0], sums[s]);
  return hn::GetLane(hn::SumOfLanes(d, sums[0]));
}

}  // namespace linalgd::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::bench {

HWY_EXPORT(ReadWords);
HWY_EXPORT(ReadStreams);
HWY_EXPORT(RepeatMultiplyAdds);

uint32_t PlainRead(const uint32_t* words, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(ReadWords)(words, count);
}

uint32_t ReadInStreams(const uint32_t* words, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(ReadStreams)(words, count);
}

float MultiplyAdds(int64_t count) { return HWY_DYNAMIC_DISPATCH(RepeatMultiplyAdds)(count); }

}  // namespace linalgd::bench
#endif
