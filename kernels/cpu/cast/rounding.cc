#include "kernels/cpu/cast/rounding.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/cast/rounding.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

static_assert(kRoundingLanes % kLanes<double> == 0);

using Doubles = Vector<double>;
using Words = Vector<uint64_t>;
constexpr hn::ScalableTag<double> kD;
constexpr hn::ScalableTag<uint64_t> kU;

constexpr int kMantissaBits = 52;
constexpr int64_t kBias = 1023;

// Adding 2^52 to a smaller whole number leaves that number in the sum's low bits.
HWY_INLINE Words LowBits(Doubles whole) {
  const Doubles magic = hn::Set(kD, 0x1p52);
  return hn::Xor(hn::BitCast(kU, hn::Add(whole, magic)), hn::BitCast(kU, magic));
}

HWY_INLINE Doubles FromLowBits(Words bits) {
  const Doubles magic = hn::Set(kD, 0x1p52);
  return hn::Sub(hn::Or(hn::BitCast(kD, bits), magic), magic);
}

// `base` plus `steps`, rounded to a whole number. `value` lends its sign.
HWY_INLINE Doubles RoundSteps(const Thresholds& thresholds, Doubles value, Doubles base,
                              Doubles steps) {
  const Doubles whole = hn::Floor(steps);
  const Doubles inner = hn::Add(base, whole);
  const auto special = thresholds.by_sign
                           ? hn::Lt(value, hn::Zero(kD))
                           : hn::RebindMask(kD, hn::TestBit(LowBits(inner), hn::Set(kU, 1)));
  const Doubles threshold =
      hn::IfThenElse(special, hn::Set(kD, thresholds.special), hn::Set(kD, thresholds.usual));
  return hn::Add(inner,
                 hn::IfThenElseZero(hn::Gt(hn::Sub(steps, whole), threshold), hn::Set(kD, 1.0)));
}

enum class Layout : uint8_t { kUniform, kScale, kTapered };

template <Layout kLayout>
void Encode(const FloatTarget& target, const double* HWY_RESTRICT values,
            uint64_t* HWY_RESTRICT codes, int64_t count) {
  const hn::ScalableTag<int64_t> indices;
  const FloatFormat format = target.format;
  const Thresholds thresholds = target.thresholds;
  const auto [positive_limit, negative_limit, infinite_limit] = target.limits;
  const Words least_field = hn::Set(kU, kBias + format.min_exponent);
  const Doubles least_normal = hn::BitCast(kD, hn::ShiftLeft<kMantissaBits>(least_field));
  const Doubles ceiling = hn::Set(kD, target.ceiling);
  const Doubles zero = hn::Zero(kD);
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const Doubles value = hn::LoadU(kD, values + i);
    const Doubles magnitude =
        hn::IfThenElse(hn::Lt(hn::Abs(value), ceiling), hn::Abs(value), ceiling);
    const Words field =
        hn::ShiftRight<kMantissaBits>(hn::BitCast(kU, hn::Max(magnitude, least_normal)));
    const Words binade = hn::Sub(field, least_field);
    Doubles scale = hn::BitCast(kD, hn::ShiftLeft<kMantissaBits>(hn::Sub(
                                        hn::Set(kU, 2 * kBias + format.mantissa_bits), field)));
    Doubles base = FromLowBits(hn::ShiftLeftSame(binade, format.mantissa_bits));
    if constexpr (kLayout == Layout::kTapered) {
      scale = hn::GatherIndex(kD, target.scales.data(), hn::BitCast(indices, binade));
      base = hn::GatherIndex(kD, target.bases.data(), hn::BitCast(indices, binade));
    }
    // With no zero, ranks are one lower. Going one higher first keeps their parity, above 0.
    if constexpr (kLayout == Layout::kScale) base = hn::Add(base, hn::Set(kD, 1.0));
    Doubles rank = RoundSteps(thresholds, value, base, hn::Mul(magnitude, scale));
    if constexpr (kLayout == Layout::kScale) rank = hn::Max(hn::Sub(rank, hn::Set(kD, 2.0)), zero);

    const Doubles limit = hn::IfThenElse(hn::Lt(value, zero), hn::Set(kD, negative_limit),
                                         hn::Set(kD, positive_limit));
    rank = hn::IfThenElse(hn::Eq(hn::Abs(value), hn::Set(kD, HUGE_VAL)),
                          hn::Set(kD, infinite_limit), hn::Min(rank, limit));
    Words code = LowBits(rank);
    Words sign = hn::ShiftLeftSame(hn::ShiftRight<63>(hn::BitCast(kU, value)), format.bits - 1);
    if constexpr (kLayout == Layout::kTapered) {
      sign = hn::IfThenZeroElse(hn::Eq(code, hn::Zero(kU)), sign);
      code = hn::GatherIndex(kU, target.codes.data(), hn::BitCast(indices, code));
    }
    const auto valid = kLayout == Layout::kScale ? hn::Gt(value, zero) : hn::Eq(value, value);
    hn::StoreU(
        hn::IfThenElse(hn::RebindMask(kU, valid), hn::Or(code, sign), hn::Set(kU, format.nan)), kU,
        codes + i);
  }
}

}  // namespace

void RoundEach(const Thresholds& thresholds, double* values, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes<double>) {
    const Doubles value = hn::LoadU(kD, values + i);
    const Doubles rounded = RoundSteps(thresholds, value, hn::Zero(kD), hn::Abs(value));
    hn::StoreU(hn::CopySignToAbs(rounded, value), kD, values + i);
  }
}

void EncodeEach(const FloatTarget& target, const double* values, uint64_t* codes, int64_t count) {
  if (target.format.is_scale) return Encode<Layout::kScale>(target, values, codes, count);
  if (target.format.tapers.empty()) return Encode<Layout::kUniform>(target, values, codes, count);
  Encode<Layout::kTapered>(target, values, codes, count);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

Thresholds::Thresholds(Rounding rounding)
    : by_sign(rounding == Rounding::kFloor || rounding == Rounding::kCeil) {
  constexpr double kAlways = 0;
  constexpr double kFromHalf = 0.5 - 0x1p-54;
  constexpr double kPastHalf = 0.5;
  constexpr double kNever = 1;
  // In the order of Rounding.
  constexpr std::array<std::array<double, 2>, 6> kModes = {{{kPastHalf, kFromHalf},
                                                            {kFromHalf, kFromHalf},
                                                            {kNever, kAlways},
                                                            {kAlways, kNever},
                                                            {kNever, kNever},
                                                            {kAlways, kNever}}};
  usual = kModes.at(static_cast<size_t>(rounding))[0];
  special = kModes.at(static_cast<size_t>(rounding))[1];
}

// A power of two has no mantissa to make even, so a scale's ties go up.
FloatTarget::FloatTarget(const Cast& cast)
    : format(FormatOf(cast.to)),
      thresholds(format.is_scale && cast.rounding == Rounding::kNearestEven ? Rounding::kNearestAway
                                                                            : cast.rounding) {
  const auto value_of = [&](uint64_t rank) { return format.ValueOf(format.CodeOf(rank)); };
  const int top_exponent = std::ilogb(value_of(format.largest)) + 1;
  ceiling = std::ldexp(1.0, top_exponent);

  const auto largest = static_cast<double>(format.largest);
  const double overflow = cast.saturate || format.nan == 0 ? largest : largest + 1;
  const auto limit = [&](Rounding toward_zero) {
    const Rounding mode = cast.rounding;
    return mode == toward_zero || mode == Rounding::kTrunc || mode == Rounding::kOdd ? largest
                                                                                     : overflow;
  };
  limits = {limit(Rounding::kFloor), limit(Rounding::kCeil), overflow};

  if (format.tapers.empty()) return;
  for (uint64_t rank = 0; rank <= format.largest + 1; ++rank) codes.push_back(format.CodeOf(rank));
  for (uint64_t rank = 1; rank <= format.largest; ++rank) {
    const double value = value_of(rank);
    if (std::ilogb(value) - format.min_exponent < std::ssize(scales)) continue;
    // The top binade has one finite value, and the steps of the one below, doubled.
    scales.push_back(rank < format.largest ? 1 / (value_of(rank + 1) - value) : scales.back() / 2);
    bases.push_back(static_cast<double>(rank) - value * scales.back());
  }
  scales.push_back(0);  // For the ceiling itself.
  bases.push_back(largest + 1);
}

HWY_EXPORT(RoundEach);
HWY_EXPORT(EncodeEach);

void RoundToIntegers(const Thresholds& thresholds, double* values, int64_t count) {
  LINALGD_DISPATCH(RoundEach)(thresholds, values, count);
}

void RoundToCodes(const FloatTarget& target, const double* values, uint64_t* codes, int64_t count) {
  LINALGD_DISPATCH(EncodeEach)(target, values, codes, count);
}

}  // namespace linalgd::cpu
#endif
