#include "kernels/cpu/arithmetic.h"

#include <array>
#include <cmath>
#include <type_traits>

#include "core/strided.h"
#include "kernels/ops/bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/arithmetic.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// The six operators, in their order, and two more.
enum Loop : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum, kReciprocal, kSqrt };

// The instructions for min and max get NaN and the zeros wrong, each target in its own way.
template <bool kLeast, class V>
HWY_INLINE V Extreme(V a, V b) {
  if constexpr (std::is_integral_v<hn::TFromV<V>>) {
    return kLeast ? hn::Min(a, b) : hn::Max(a, b);
  } else {
    const V unequal =
        hn::IfThenElse(hn::Or(kLeast ? hn::Lt(a, b) : hn::Gt(a, b), hn::IsNaN(a)), a, b);
    return hn::IfThenElse(hn::Eq(a, b), kLeast ? hn::Or(a, b) : hn::And(a, b), unequal);
  }
}

template <Loop kOp, class D, class V>
HWY_INLINE V Apply(D d, V a, V b) {
  if constexpr (kOp == kAdd) return hn::Add(a, b);
  if constexpr (kOp == kSubtract) return hn::Sub(a, b);
  if constexpr (kOp == kMultiply) return hn::Mul(a, b);
  if constexpr (kOp == kDivide) return hn::Div(a, b);
  if constexpr (kOp == kMinimum) return Extreme<true>(a, b);
  if constexpr (kOp == kMaximum) return Extreme<false>(a, b);
  if constexpr (kOp == kSqrt) return hn::Sqrt(a);
  if constexpr (kOp == kReciprocal) {
    return hn::IfThenElse(hn::Eq(b, hn::Zero(d)), a, hn::Div(hn::Set(d, 1), b));
  }
}

template <Loop kOp, typename T>
void VectorLoop(const std::byte* a, const std::byte* b, std::byte* to, int64_t count) {
  ForEachVector<T>(count, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(Apply<kOp>(d, hn::LoadU(d, As<T>(a) + i), hn::LoadU(d, As<T>(b) + i)), d,
               As<T>(to) + i);
  });
}

// The compiler vectorises this; Highway 1.0 cannot multiply integers of every width.
template <typename T>
void MultiplyIntegers(const std::byte* a, const std::byte* b, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) As<T>(to)[i] = 1U * As<T>(a)[i] * As<T>(b)[i];
}

// Dividing magnitudes rounds toward zero, and makes the least value over -1 wrap instead of trap.
template <typename T, bool kByScalar>
void DivideIntegers(const std::byte* a, const std::byte* b, std::byte* to, int64_t count) {
  using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const auto is_negative = [](T value) {
    return std::is_signed_v<T> && value >> (8 * sizeof(T) - 1) != 0;
  };
  const auto magnitude = [&](T value) {
    const auto word = static_cast<Word>(value);  // NOLINT(bugprone-signed-char-misuse)
    return is_negative(value) ? -word : word;
  };
  const T first = As<T>(b)[0];
  const DivisionMagic<Word> magic(kByScalar ? magnitude(first) : 1);
  for (int64_t i = 0; i < count; ++i) {
    const T x = As<T>(a)[i];
    const T y = kByScalar ? first : As<T>(b)[i];
    const Word quotient = kByScalar ? magic.Divide(magnitude(x)) : magnitude(x) / magnitude(y);
    As<T>(to)[i] = static_cast<T>(is_negative(x) != is_negative(y) ? -quotient : quotient);
  }
}

template <typename T>
BinaryLoop FloatLoop(Loop op) {
  constexpr std::array kLoops = {VectorLoop<kAdd, T>,        VectorLoop<kSubtract, T>,
                                 VectorLoop<kMultiply, T>,   VectorLoop<kDivide, T>,
                                 VectorLoop<kMinimum, T>,    VectorLoop<kMaximum, T>,
                                 VectorLoop<kReciprocal, T>, VectorLoop<kSqrt, T>};
  return kLoops.at(op);
}

// Wrapping arithmetic depends only on the width.
template <typename T>
BinaryLoop IntegerLoop(Loop op, bool by_scalar) {
  using Bits = std::make_unsigned_t<T>;
  const std::array<BinaryLoop, 6> loops = {
      VectorLoop<kAdd, Bits>,  VectorLoop<kSubtract, Bits>,
      MultiplyIntegers<Bits>,  by_scalar ? DivideIntegers<T, true> : DivideIntegers<T, false>,
      VectorLoop<kMinimum, T>, VectorLoop<kMaximum, T>};
  return loops.at(op);
}

}  // namespace

BinaryLoop FindLoop(Operator which, DType dtype, bool by_scalar) {
  const auto op = static_cast<Loop>(which);
  if (dtype == DType::kFloat32) return FloatLoop<float>(op);
  if (dtype == DType::kFloat64) return FloatLoop<double>(op);
  return WithWidth(ElementBytes(dtype), [&]<typename T>(T) {
    return KindOf(dtype) == DTypeKind::kSigned ? IntegerLoop<std::make_signed_t<T>>(op, by_scalar)
                                               : IntegerLoop<T>(op, by_scalar);
  });
}

BinaryLoop FindReciprocal(DType dtype) {
  return (dtype == DType::kFloat32 ? FloatLoop<float> : FloatLoop<double>)(kReciprocal);
}
BinaryLoop FindSqrt(DType dtype) {
  return (dtype == DType::kFloat32 ? FloatLoop<float> : FloatLoop<double>)(kSqrt);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {
namespace {

// Highway's logarithm is several units off, and takes only positive normal values.
template <typename T>
void Logarithms(const std::byte* a, const std::byte* /*b*/, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    reinterpret_cast<T*>(to)[i] = std::log(reinterpret_cast<const T*>(a)[i]);
  }
}

}  // namespace

HWY_EXPORT(FindLoop);
HWY_EXPORT(FindReciprocal);
HWY_EXPORT(FindSqrt);

BinaryLoop LoopFor(Operator op, DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindLoop)(op, dtype, false);
}
BinaryLoop ScalarDivisionLoop(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindLoop)(Operator::kDivide, dtype, true);
}
BinaryLoop ReciprocalLoop(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindReciprocal)(dtype); }
BinaryLoop SqrtLoop(DType dtype) { return HWY_DYNAMIC_DISPATCH(FindSqrt)(dtype); }
BinaryLoop LogLoop(DType dtype) {
  return dtype == DType::kFloat32 ? Logarithms<float> : Logarithms<double>;
}

}  // namespace linalgd::cpu
#endif
