// True division on the scalar pipe, for kernels that need each quotient there anyway.
#pragma once

#include "kernels/ascend/runtime/kernel.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {

// Brings a value to within 2^±59, and returns how many factors of 2^90 that took out of it.
AICORE inline int TakeScale(float& value) {
  const float magnitude = value < 0 ? -value : value;
  const int scale = magnitude < 0x1p-40F ? -1 : magnitude > 0x1p40F ? 1 : 0;
  if (scale != 0) value *= scale < 0 ? 0x1p90F : 0x1p-90F;
  return scale;
}

// A divider may flush subnormal operands and results, so it is given none.
AICORE inline float Quotient(float dividend, float divisor) {
  int scale = TakeScale(dividend);
  scale -= TakeScale(divisor);
  float quotient = dividend / divisor;
  for (; scale > 0; --scale) quotient *= 0x1p90F;
  for (; scale < 0; ++scale) quotient *= 0x1p-90F;
  return quotient;
}

}  // namespace linalgd::ascend
#endif
