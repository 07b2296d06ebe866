// The bit operations on one word of `width` bits, for the scalar pipe. The vector pipe of A2/A3 has
// no 64-bit integers, and no bit counts.
#pragma once

#include "kernels/ascend/runtime/kernel.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {

AICORE inline int CountOnes(uint64_t word) {
  constexpr uint64_t kBytes = ~uint64_t{0} / 255;  // A 1 in each.
  word -= word >> 1 & 0x55 * kBytes;
  word = (word & 0x33 * kBytes) + (word >> 2 & 0x33 * kBytes);
  return static_cast<int>(((word + (word >> 4)) & 0x0F * kBytes) * kBytes >> 56);
}

AICORE inline int BitWidth(uint64_t word) {
  for (int shift = 1; shift < 64; shift *= 2) word |= word >> shift;
  return CountOnes(word);
}

AICORE inline int FirstOne(uint64_t word) { return word == 0 ? -1 : CountOnes(~word & (word - 1)); }

AICORE inline int CountOf(int64_t action, uint64_t word, int width) {
  const uint64_t inverse = ~word & ~uint64_t{0} >> (64 - width);
  if (action == kMapCountOnes) return CountOnes(word);
  if (action == kMapCountZeros) return CountOnes(inverse);
  if (action == kMapLeadingZeros) return width - BitWidth(word);
  if (action == kMapFirstOne) return FirstOne(word);
  if (action == kMapFirstZero) return FirstOne(inverse);
  const uint64_t unlike_sign = word >> (width - 1) != 0 ? inverse : word;
  return unlike_sign == 0 ? -1 : width - 1 - BitWidth(unlike_sign);
}

AICORE inline bool HasMagic(uint64_t divisor, int width) {
  return divisor != 0 && divisor >> (width - 1) == 0;
}

AICORE inline int MagicShift(uint64_t divisor) { return BitWidth(divisor - 1); }

// By long division, since the dividend has twice the width.
AICORE inline uint64_t Magic(uint64_t divisor, int width) {
  uint64_t remainder = (uint64_t{1} << MagicShift(divisor)) - divisor;
  uint64_t quotient = 0;
  for (int bit = 0; bit < width; ++bit) {
    const bool fits = 2 * remainder >= divisor;
    remainder = 2 * remainder - (fits ? divisor : 0);
    quotient = 2 * quotient + (fits ? 1 : 0);
  }
  return quotient + 1;
}

}  // namespace linalgd::ascend
#endif
