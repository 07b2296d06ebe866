// Conversions that round to odd. The chips have that mode only from float32 to float16, and their
// manuals do not say what it does on overflow, so all three are made of the other modes.
#pragma once

#include "kernels/ascend/elementwise/functions.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {

// It is floor(x / 2) + ceil(x / 2), halved as integers so that nothing underflows.
AICORE inline Ints OddInt32(const Floats& x) {
  const Ints below = Convert<int32_t>(x, pto::RoundMode::CAST_FLOOR);
  const Ints above = Convert<int32_t>(x, pto::RoundMode::CAST_CEIL);
  return (below >> 1) + (above - (above >> 1));
}

// Scales x so that float16's last place is 1. The last conversion is exact.
AICORE inline Values<half> OddFloat16(const Floats& x) {
  constexpr int32_t kLargest = 0x477FE000;  // 65504.
  const Ints magnitude = MagnitudeBits(x);
  const Ints finite = Min(magnitude, kLargest);
  const Ints last_place = Max((finite >> 23) + -kBias, -14) + -10;
  const Ints places = OddInt32(finite.As<float>() * PowerOfTwo(last_place * -1));
  const Floats rounded = Convert<float>(places) * PowerOfTwo(last_place);
  return Convert<half>((PassOn(magnitude, kInfinity, BitsOf(rounded)) + SignBit(x)).As<float>());
}

// The two halves of x are exact floats, and so is the error of their sum. An even sum that is
// inexact moves one place toward x.
AICORE inline Floats OddFloat32(const Ints& x) {
  const Ints top = (x >> 16) * 65536;
  const Floats high = Convert<float>(top);
  const Floats low = Convert<float>(x - top);
  const Floats sum = high + low;
  const Ints toward = Min(Max(Convert<int32_t>(high - sum + low), -1), 1);
  const Ints even = (BitsOf(sum) >> 1) * 2 - BitsOf(sum) + 1;
  return (BitsOf(sum) + toward * even * ((x >> 31) * 2 + 1)).As<float>();
}

}  // namespace linalgd::ascend
#endif
