// float32 division that keeps subnormals, whatever the divider does with them.
#pragma once

#include "kernels/ascend/elementwise/functions.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {

// The magnitude of a float32 quotient, from those of two finite operands that are not both zero.
AICORE inline int32_t DivideMagnitudes(int64_t a, int64_t b) {
  constexpr int64_t kOne = kExponentUnit;
  if (a == 0 || b == 0) return a == 0 ? 0 : kInfinity;
  int64_t exponent = kBias + (a < kOne ? 1 : a / kOne) - (b < kOne ? 1 : b / kOne);
  a = a < kOne ? a : kOne + a % kOne;
  b = b < kOne ? b : kOne + b % kOne;
  for (; b < kOne; b *= 2) ++exponent;
  for (; a < b; a *= 2) --exponent;
  if (exponent >= 255) return kInfinity;
  // 24 bits, two more to round by, and one that says whether anything is left.
  const int64_t quotient = (a << 25) / b * 2 + ((a << 25) % b != 0 ? 1 : 0);
  const int64_t dropped = 3 + (exponent < 1 ? Lesser(1 - exponent, 30) : 0);
  const int64_t below_half = (int64_t{1} << (dropped - 1)) - 1;
  const int64_t units = (quotient + below_half + (quotient >> dropped & 1)) >> dropped;
  return static_cast<int32_t>((exponent < 1 ? 0 : exponent - 1) * kOne + units);
}

// The scalar pipe redoes each quotient in which a subnormal may have had a part.
AICORE inline Floats Divide(const Floats& dividend, const Floats& divisor) {
  constexpr int32_t kMagnitude = INT32_MAX;
  const Floats result = dividend / divisor;
  auto quotients = BitsOf(result).tile();
  auto dividends = BitsOf(dividend).tile();
  auto divisors = BitsOf(divisor).tile();
  HAND_OVER(PIPE_V, PIPE_S);
  for (int64_t i = 0; i < result.pool().elements(); ++i) {
    const int32_t a = dividends.GetValue(i);
    const int32_t b = divisors.GetValue(i);
    const bool tiny =
        (a & kInfinity) == 0 || (b & kInfinity) == 0 || (quotients.GetValue(i) & kInfinity) == 0;
    const bool finite = (a & kInfinity) != kInfinity && (b & kInfinity) != kInfinity;
    if (!tiny || !finite || ((a | b) & kMagnitude) == 0) continue;
    quotients.SetValue(i,
                       ((a ^ b) & ~kMagnitude) | DivideMagnitudes(a & kMagnitude, b & kMagnitude));
  }
  HAND_OVER(PIPE_S, PIPE_V);
  return result;
}

}  // namespace linalgd::ascend
#endif
