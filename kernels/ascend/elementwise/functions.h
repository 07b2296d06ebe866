// float32 functions with IEEE's special cases, made of the few instructions whose results are
// certain: float sums and products, conversions and integer arithmetic. The chips' own minimum,
// root, exponential and logarithm promise neither our bounds nor subnormals. PTO's compare and
// select differ between releases, so a condition here is an integer that is 0 or 1.
#pragma once

#include "kernels/ascend/elementwise/values.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {

// Of a float32's bits.
constexpr int32_t kExponentUnit = 1 << 23;
constexpr int32_t kBias = 127;
constexpr int32_t kInfinity = 0x7F800000;
constexpr int32_t kNan = 0x7FC00000;

// ln 2 in two parts. The first has so few bits that its product with any exponent is exact.
constexpr float kLn2High = 0x1.62e4p-1F;
constexpr float kLn2Low = 0x1.7f7d1cp-20F;

AICORE inline Ints BitsOf(const Floats& x) { return x.As<int32_t>(); }
AICORE inline Ints IsPositive(const Ints& x) { return Min(Max(x, 0), 1); }
AICORE inline Ints IsNegative(const Ints& x) { return (x >> 31) * -1; }
AICORE inline Ints SignBit(const Floats& x) { return (BitsOf(x) >> 31) * (1 << 30) * 2; }
AICORE inline Ints MagnitudeBits(const Floats& x) { return BitsOf(x) - SignBit(x); }
AICORE inline Floats PowerOfTwo(const Ints& n) { return ((n + kBias) * kExponentUnit).As<float>(); }

AICORE inline Ints Select(const Ints& condition, const Ints& chosen, const Ints& otherwise) {
  return otherwise + condition * (chosen - otherwise);
}

// `result`, but for where the magnitude is at least `least`, which it passes on.
AICORE inline Ints PassOn(const Ints& magnitude, int32_t least, const Ints& result) {
  return Select(IsPositive(magnitude + (1 - least)), magnitude, result);
}

// As integers, floats are in order, with -0 lowest, except that two negative ones are reversed.
AICORE inline Floats Extreme(const Floats& a, const Floats& b, bool greatest) {
  const Ints low = Min(BitsOf(a), BitsOf(b));
  const Ints high = Max(BitsOf(a), BitsOf(b));
  const Ints result = Select(IsNegative(high), greatest ? low : high, greatest ? high : low);
  const Ints magnitude = Max(MagnitudeBits(a), MagnitudeBits(b));
  return PassOn(magnitude, kInfinity + 1, result).As<float>();
}

// A finite magnitude other than 0 is (1 + fraction / 2^23) * 2^exponent.
struct Normalised {
  Ints exponent;
  Ints fraction;
};

AICORE inline Normalised Normalise(const Ints& magnitude) {
  // A subnormal's bits, read as an integer, are its value times 2^149.
  const Ints subnormal = IsNegative(magnitude + -kExponentUnit);
  const Ints bits = Select(subnormal, BitsOf(Convert<float>(magnitude)), magnitude);
  const Ints field = bits >> 23;
  return {field + subnormal * -149 + -kBias, bits - field * kExponentUnit};
}

// For a function that keeps +inf, and is NaN below zero.
AICORE inline Floats WithSpecialCases(const Floats& x, const Ints& usual, const Ints& at_zero) {
  const Ints magnitude = MagnitudeBits(x);
  Ints result = PassOn(magnitude, kInfinity, usual);
  result = Select(IsNegative(BitsOf(x)), Constant(x.pool(), kNan), result);
  return Select(IsPositive(magnitude), result, at_zero).As<float>();
}

// Correctly rounded. The remainder of a root that is nearly right is small, so its low 32 bits say
// which way to mend it.
AICORE inline Floats Sqrt(const Floats& x) {
  const Normalised parts = Normalise(MagnitudeBits(x));
  const Ints halved = parts.exponent >> 1;
  const Ints whole = (parts.fraction + kExponentUnit) * (parts.exponent - halved * 2 + 1);
  Ints root = Convert<int32_t>(RoughSqrt(Convert<float>(whole) * 0x1p23F));
  const Ints remainder = whole * Constant(x.pool(), kExponentUnit) - root * root;
  root = root + IsPositive(remainder - root) - IsNegative(remainder + root + -1);
  return WithSpecialCases(x, (halved + (kBias - 1)) * kExponentUnit + root, BitsOf(x));
}

// For 1 + f within a factor of sqrt 2 of 1, and s = f / (2 + f), ln(1 + f) is 2 (s + s^3/3 + ...).
// The terms are arranged so that f itself, which is exact, carries most of the sum.
AICORE inline Floats Log(const Floats& x) {
  constexpr int32_t kFractionOfRootTwo = 0x3504F3;
  const Normalised parts = Normalise(MagnitudeBits(x));
  const Ints halved = IsPositive(parts.fraction + -kFractionOfRootTwo);
  const Floats n = Convert<float>(parts.exponent + halved);
  const Floats f = (parts.fraction + (halved * -1 + kBias) * kExponentUnit).As<float>() + -1.0F;
  const Floats s = f / (f + 2.0F);
  const Floats square = s * s;
  Floats sum = square * (2.0F / 11);
  for (int power = 9; power >= 3; power -= 2)
    sum = (sum + 2.0F / static_cast<float>(power)) * square;
  const Floats half_square = f * f * 0.5F;
  sum = s * (half_square + sum) + n * kLn2Low;
  sum = f - (half_square - sum) + n * kLn2High;
  return WithSpecialCases(x, BitsOf(sum), Constant(x.pool(), kInfinity + INT32_MIN));
}

// e^x is 2^n e^r, where r = x - n ln 2 is small enough for eight terms of the series.
AICORE inline Floats Exp(const Floats& x) {
  constexpr float kLog2E = 0x1.715476p0F;
  const Floats clamped = Min(Max(x, -104.0F), 89.0F);  // Beyond these it is 0 or infinite.
  const Ints n = Convert<int32_t>(clamped * kLog2E);
  const Floats high = clamped - Convert<float>(n) * kLn2High;
  const Floats low = Convert<float>(n) * kLn2Low;
  const Floats r = high - low;
  Floats sum = r * (1.0F / 40320);
  for (int power = 7, factorial = 5040; power >= 3; factorial /= power--)
    sum = (sum + 1.0F / static_cast<float>(factorial)) * r;
  sum = (sum + 0.5F) * (r * r);
  sum = high + (sum - low) + 1.0F;
  // In two steps, since 2^n itself may be no float.
  sum = sum * PowerOfTwo(n >> 1);
  sum = sum * PowerOfTwo(n - (n >> 1));
  return PassOn(MagnitudeBits(x), kInfinity + 1, BitsOf(sum)).As<float>();
}

}  // namespace linalgd::ascend
#endif
