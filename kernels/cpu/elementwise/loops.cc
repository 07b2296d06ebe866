#include "kernels/cpu/elementwise/loops.h"

#include <array>
#include <cmath>
#include <type_traits>

#include "core/strided.h"
#include "kernels/ops/bits/bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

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

template <typename T, class Function>
void VectorLoop(const std::byte* a, const std::byte* b, std::byte* to, int64_t count) {
  ForEachVector<T>(count, [=](auto d, int64_t i) HWY_ATTR {
    hn::StoreU(Function()(hn::LoadU(d, As<T>(a) + i), hn::LoadU(d, As<T>(b) + i)), d,
               As<T>(to) + i);
  });
}

template <typename T, class Function>
void ScalarLoop(const std::byte* x, const std::byte* /*b*/, std::byte* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) As<T>(to)[i] = Function()(As<T>(x)[i]);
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

// Calls `use` with a value of the integer dtype's own type.
template <typename Use>
InnerLoop WithInteger(DType dtype, const Use& use) {
  return WithWidth(ElementBytes(dtype), [&]<typename T>(T) -> InnerLoop {
    return KindOf(dtype) == DTypeKind::kSigned ? use(std::make_signed_t<T>{}) : use(T{});
  });
}

// These make a row's loops from a lambda. This one's takes two vectors of floats,
template <class Function>
InnerLoop FloatVectors(DType dtype) {
  return dtype == DType::kFloat32 ? VectorLoop<float, Function> : VectorLoop<double, Function>;
}

// this one's two vectors of floats or of integers,
template <class Function>
InnerLoop AnyVectors(DType dtype) {
  if (KindOf(dtype) == DTypeKind::kFloat) return FloatVectors<Function>(dtype);
  return WithInteger(dtype, []<typename T>(T) { return &VectorLoop<T, Function>; });
}

// and this one's a single float or double, as the C library's functions do.
template <class Function>
InnerLoop FloatScalars(DType dtype) {
  return dtype == DType::kFloat32 ? ScalarLoop<float, Function> : ScalarLoop<double, Function>;
}

InnerLoop Products(DType dtype) {
  if (KindOf(dtype) == DTypeKind::kFloat)
    return FloatVectors<decltype([](auto a, auto b) HWY_ATTR { return hn::Mul(a, b); })>(dtype);
  return WithWidth(ElementBytes(dtype), []<typename T>(T) { return &MultiplyIntegers<T>; });
}

InnerLoop Quotients(DType dtype) {
  if (KindOf(dtype) == DTypeKind::kFloat)
    return FloatVectors<decltype([](auto a, auto b) HWY_ATTR { return hn::Div(a, b); })>(dtype);
  return WithInteger(dtype, []<typename T>(T) { return &DivideIntegers<T, false>; });
}

// The kernel of an elementwise operation is its row here.
constexpr auto kRows = std::to_array<InnerLoops>({
    {"add", AnyVectors<decltype([](auto a, auto b) HWY_ATTR { return hn::Add(a, b); })>},
    {"subtract", AnyVectors<decltype([](auto a, auto b) HWY_ATTR { return hn::Sub(a, b); })>},
    {"multiply", Products},
    {"divide", Quotients},
    {"minimum", AnyVectors<decltype([](auto a, auto b) HWY_ATTR { return Extreme<true>(a, b); })>},
    {"maximum", AnyVectors<decltype([](auto a, auto b) HWY_ATTR { return Extreme<false>(a, b); })>},
    {"exp", FloatScalars<decltype([](auto x) { return std::exp(x); })>},
    // Highway's logarithm is several units off, and takes only positive normal values.
    {"log", FloatScalars<decltype([](auto x) { return std::log(x); })>},
    {"sqrt", FloatVectors<decltype([](auto x, auto) HWY_ATTR { return hn::Sqrt(x); })>},
    {"tanh", FloatScalars<decltype([](auto x) { return std::tanh(x); })>},
});

}  // namespace

std::span<const InnerLoops> Rows() { return kRows; }

InnerLoop FindScalarDivision(DType dtype) {
  return WithInteger(dtype, []<typename T>(T) { return &DivideIntegers<T, true>; });
}

InnerLoop FindReciprocal(DType dtype) {
  return FloatVectors<decltype([](auto a, auto b) HWY_ATTR {
    const hn::DFromV<decltype(a)> d;
    return hn::IfThenElse(hn::Eq(b, hn::Zero(d)), a, hn::Div(hn::Set(d, 1), b));
  })>(dtype);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(Rows);
HWY_EXPORT(FindScalarDivision);
HWY_EXPORT(FindReciprocal);

std::span<const InnerLoops> ElementwiseLoops() { return LINALGD_DISPATCH(Rows)(); }

InnerLoop ScalarDivisionLoop(DType dtype) { return LINALGD_DISPATCH(FindScalarDivision)(dtype); }

InnerLoop ReciprocalLoop(DType dtype) { return LINALGD_DISPATCH(FindReciprocal)(dtype); }

}  // namespace linalgd::cpu
#endif
