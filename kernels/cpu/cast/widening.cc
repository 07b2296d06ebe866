#include "kernels/cpu/cast/widening.h"

#include <bit>
#include <type_traits>

#include "core/strided.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/cast/widening.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/runtime/simd-inl.h"

// Elsewhere Highway 1.0 emulates float16, and gets infinities, NaN and rounding wrong.
#undef LINALGD_NATIVE_FLOAT16
#define LINALGD_NATIVE_FLOAT16 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2)

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// The compiler vectorises these loops, for pairs of types that Highway 1.0 cannot convert.
template <typename From, typename To, To (*kConvert)(From)>
void ConvertEach(const std::byte* HWY_RESTRICT from, std::byte* HWY_RESTRICT to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) As<To>(to)[i] = kConvert(As<From>(from)[i]);
}

template <typename From, typename To>
To StaticCast(From value) {
  return static_cast<To>(value);  // NOLINT(bugprone-signed-char-misuse): it is a number.
}

template <typename From, typename To>
constexpr Conversion kStaticCast = ConvertEach<From, To, StaticCast<From, To>>;

uint64_t FromBool(uint8_t byte) { return byte != 0 ? 1 : 0; }

template <typename To>
To FromBfloat16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

uint16_t ToBfloat16(uint32_t bits) {
  const bool is_nan = (bits & 0x7FFFFFFF) > 0x7F800000;
  return (is_nan ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

template <typename To>
To FromFloat16(uint16_t bits) {
  const uint32_t magnitude = (bits & 0x7FFFU) << 13;
  const auto rebiased = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) * 0x1p112F);
  const uint32_t not_finite = magnitude >= 0x7C00U << 13 ? 0x7F800000 : 0;
  return std::bit_cast<float>(rebiased | not_finite | (bits & 0x8000U) << 16);
}

#if LINALGD_NATIVE_FLOAT16
void WidenFloat16(const std::byte* from, std::byte* to, int64_t count) {
  ForEachVector<float>(count, [&](auto d, int64_t i) HWY_ATTR {
    const hn::Rebind<hwy::float16_t, decltype(d)> halves;
    hn::StoreU(hn::PromoteTo(d, hn::LoadU(halves, As<hwy::float16_t>(from) + i)), d,
               As<float>(to) + i);
  });
}

void NarrowToFloat16(const std::byte* from, std::byte* to, int64_t count) {
  ForEachVector<float>(count, [&](auto d, int64_t i) HWY_ATTR {
    const hn::Rebind<hwy::float16_t, decltype(d)> halves;
    hn::StoreU(hn::DemoteTo(halves, hn::LoadU(d, As<float>(from) + i)), halves,
               As<hwy::float16_t>(to) + i);
  });
}
#endif

// Highway's conversion saturates, but leaves NaN open.
template <bool kNearest>
void ToInt32(const std::byte* from, std::byte* to, int64_t count) {
  ForEachVector<float>(count, [=](auto d, int64_t i) HWY_ATTR {
    const hn::RebindToSigned<decltype(d)> integers;
    auto value = hn::LoadU(d, As<float>(from) + i);
    const auto magnitude = hn::Abs(value);
    const auto magic = hn::Set(d, 0x1p23F);  // Adding it leaves no bits for a fraction.
    const auto whole = hn::CopySignToAbs(hn::Sub(hn::Add(magnitude, magic), magic), value);
    if (kNearest) value = hn::IfThenElse(hn::Lt(magnitude, magic), whole, value);
    hn::StoreU(hn::ConvertTo(integers, hn::IfThenZeroElse(hn::IsNaN(value), value)), integers,
               As<int32_t>(to) + i);
  });
}

// From 32 bits or fewer.
Conversion FromShortInteger(const Cast& cast) {
  const bool exact_or_nearest =
      ElementBytes(cast.from) < 4 || cast.rounding == Rounding::kNearestEven;
  return WithWidth(ElementBytes(cast.from), [&]<typename T>(T) -> Conversion {
    using Signed = std::make_signed_t<T>;
    const bool is_signed = KindOf(cast.from) == DTypeKind::kSigned;
    if (cast.to == DType::kFloat64)
      return is_signed ? kStaticCast<Signed, double> : kStaticCast<T, double>;
    if (cast.to != DType::kFloat32 || !exact_or_nearest) return nullptr;
    return is_signed ? kStaticCast<Signed, float> : kStaticCast<T, float>;
  });
}

}  // namespace

Conversion FindDirect(const Cast& cast) {
  using enum DType;
  const bool from_integer =
      KindOf(cast.from) == DTypeKind::kSigned || KindOf(cast.from) == DTypeKind::kUnsigned;
  if (from_integer && ElementBytes(cast.from) <= 4) return FromShortInteger(cast);
  if (cast.from == kFloat32 && cast.to == kInt32 && cast.saturate) {
    if (cast.rounding == Rounding::kNearestEven) return ToInt32<true>;
    if (cast.rounding == Rounding::kTrunc) return ToInt32<false>;
  }
  if (cast.saturate) return nullptr;
  const auto is = [&](DType from, DType to) { return cast.from == from && cast.to == to; };
  const bool nearest = cast.rounding == Rounding::kNearestEven;
#if LINALGD_NATIVE_FLOAT16
  if (is(kFloat16, kFloat32)) return WidenFloat16;
  if (is(kFloat32, kFloat16) && nearest) return NarrowToFloat16;
#endif
  if (is(kFloat16, kFloat32)) return ConvertEach<uint16_t, float, FromFloat16>;
  if (is(kFloat16, kFloat64)) return ConvertEach<uint16_t, double, FromFloat16>;
  if (is(kBfloat16, kFloat32)) return ConvertEach<uint16_t, float, FromBfloat16>;
  if (is(kBfloat16, kFloat64)) return ConvertEach<uint16_t, double, FromBfloat16>;
  if (is(kFloat32, kFloat64)) return kStaticCast<float, double>;
  if (is(kFloat32, kBfloat16) && nearest) return ConvertEach<uint32_t, uint16_t, ToBfloat16>;
  if (is(kFloat64, kFloat32) && nearest) return kStaticCast<double, float>;
  return nullptr;
}

Conversion FindWidening(DType from) {
  if (from == DType::kBool) return ConvertEach<uint8_t, uint64_t, FromBool>;
  return WithWidth(ElementBytes(from), [&]<typename T>(T) {
    return KindOf(from) == DTypeKind::kSigned ? kStaticCast<std::make_signed_t<T>, int64_t>
                                              : kStaticCast<T, uint64_t>;
  });
}

Conversion FindTruncation(int width) {
  return WithWidth(width, []<typename T>(T) { return kStaticCast<uint64_t, T>; });
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(FindDirect);
HWY_EXPORT(FindWidening);
HWY_EXPORT(FindTruncation);

Conversion DirectConversion(const Cast& cast) { return LINALGD_DISPATCH(FindDirect)(cast); }
Conversion IntegerWidening(DType from) { return LINALGD_DISPATCH(FindWidening)(from); }
Conversion Truncation(int width) { return LINALGD_DISPATCH(FindTruncation)(width); }

}  // namespace linalgd::cpu
#endif
