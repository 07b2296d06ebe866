// The floating-point dtypes, as data. Immutable, and safe to use from any thread.
#pragma once

#include <cstdint>
#include <span>

#include "core/dtype.h"

namespace linalgd {

// In a tapered format, the codes from `first_code` up hold an exponent's sign, then
// `exponent_bits` bits of its magnitude after an implied one, then the mantissa.
struct Taper {
  uint64_t first_code;
  int exponent_bits;
  int mantissa_bits;
};

// A magnitude's rank is its place among the format's magnitudes, from 0. Unless the format is
// tapered, that is also its code.
struct FloatFormat {
  int bits;
  int mantissa_bits;
  int min_exponent;  // Of the least normal value.
  uint64_t largest;  // The rank of the largest finite value.
  uint64_t nan;      // What a NaN becomes: 0 if the format has none.
  // Overflow gives the rank after `largest`, which is a NaN where it is not an infinity.
  bool has_infinity = true;
  bool is_scale = false;  // Positive only: it has no sign and no zero.
  std::span<const Taper> tapers;

  uint64_t sign() const { return is_scale ? 0 : uint64_t{1} << (bits - 1); }
  uint64_t infinity() const { return CodeOf(largest + 1); }

  uint64_t CodeOf(uint64_t rank) const;  // Up to `largest` + 1.
  double ValueOf(uint64_t code) const;
  // The code of the nearest value, with ties to even and overflow to infinity. The format must have
  // 16 bits or more.
  uint64_t Nearest(double value) const;
};

bool IsFloat(DType dtype);                 // Of any width, and not complex.
const FloatFormat& FormatOf(DType dtype);  // It must be a float.

// 2 for the packed 4-bit floats, whose earlier value is in the low bits; else 1.
int ValuesPerElement(DType dtype);

}  // namespace linalgd
