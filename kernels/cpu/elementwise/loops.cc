#include "kernels/cpu/elementwise/loops.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <type_traits>
#include <utility>

#include "core/strided.h"
#include "kernels/ops/bits/bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/elementwise/loops.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/elementwise/elementary-inl.h"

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

// The compiler vectorises this.
template <typename T, class Function>
void PlainLoop(const std::byte* a, const std::byte* b, std::byte* to, int64_t count) {
  using Result = decltype(Function()(T(), T()));
  for (int64_t i = 0; i < count; ++i) As<Result>(to)[i] = Function()(As<T>(a)[i], As<T>(b)[i]);
}

template <typename T, class Exact>
HWY_NOINLINE void MendLanes(const T* a, const T* b, T* results) {
  for (int64_t i = 0; i < kLanes<T>; ++i) {
    if (std::isnan(results[i])) results[i] = Exact()(a[i], b[i]);
  }
}

// `Exact` takes the lanes that `Fast` leaves as NaN. The last few elements fill a vector of their
// own, so a result does not depend on where it stands.
template <typename T, class Fast, class Exact>
void ElementaryLoop(const std::byte* a, const std::byte* b, std::byte* to, int64_t count) {
  const hn::ScalableTag<T> d;
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    // The loop is too slow for the processor to fetch far enough ahead by itself.
    __builtin_prefetch(a + i * sizeof(T) + 4096, 0, /*locality=*/2);
    Vector<T> result =
        Fast()(Elementary<T>(), hn::LoadU(d, As<T>(a) + i), hn::LoadU(d, As<T>(b) + i));
    if (HWY_UNLIKELY(!hn::AllFalse(d, hn::IsNaN(result)))) {
      std::array<T, kLanes<T>> lanes;
      hn::StoreU(result, d, lanes.data());
      MendLanes<T, Exact>(As<T>(a) + i, As<T>(b) + i, lanes.data());
      result = hn::LoadU(d, lanes.data());
    }
    hn::StoreU(result, d, As<T>(to) + i);
  }
  if (i == count) return;
  std::array<T, 2 * kLanes<T>> rest;
  rest.fill(1);
  std::copy_n(As<T>(a) + i, count - i, rest.begin());
  std::copy_n(As<T>(b) + i, count - i, rest.begin() + kLanes<T>);
  auto* const padded = reinterpret_cast<std::byte*>(rest.data());
  ElementaryLoop<T, Fast, Exact>(padded, padded + sizeof(Vector<T>), padded, kLanes<T>);
  std::copy_n(rest.begin(), count - i, As<T>(to) + i);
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

// this one's an Elementary and two vectors, and then the C library's function of two numbers,
template <class Fast, class Exact>
InnerLoop ElementaryLoops(DType dtype) {
  return dtype == DType::kFloat32 ? ElementaryLoop<float, Fast, Exact>
                                  : ElementaryLoop<double, Fast, Exact>;
}

// and this one's two numbers. Unless it needs their signs, the integers come unsigned.
template <class Function, bool kSigned = true>
InnerLoop AnyNumbers(DType dtype) {
  if (KindOf(dtype) == DTypeKind::kFloat)
    return dtype == DType::kFloat32 ? PlainLoop<float, Function> : PlainLoop<double, Function>;
  if constexpr (kSigned)
    return WithInteger(dtype, []<typename T>(T) { return &PlainLoop<T, Function>; });
  return WithWidth(ElementBytes(dtype), []<typename T>(T) { return &PlainLoop<T, Function>; });
}

// Any byte but zero is true.
template <class Function, bool kSigned = true>
InnerLoop Predicates(DType dtype) {
  const auto on_flags = [](uint8_t a, uint8_t b) { return Function()(a != 0, b != 0); };
  return dtype == DType::kBool ? PlainLoop<uint8_t, decltype(on_flags)>
                               : AnyNumbers<Function, kSigned>(dtype);
}

struct Negative {
  template <typename T>
  T operator()(T x, T /*unused*/) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(-static_cast<std::make_unsigned_t<T>>(x));
    } else {
      return -x;
    }
  }
};

struct Magnitude {
  template <typename T>
  T operator()(T x, T /*unused*/) const {
    if constexpr (std::is_integral_v<T>) {
      return std::cmp_less(x, 0) ? Negative()(x, x) : x;
    } else {
      return std::abs(x);
    }
  }
};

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
    {"square", Products},
    {"abs", AnyNumbers<Magnitude>},
    {"negative", AnyNumbers<Negative, /*kSigned=*/false>},
    {"sqrt", FloatVectors<decltype([](auto x, auto) HWY_ATTR { return hn::Sqrt(x); })>},
    {"exp", ElementaryLoops<decltype([](auto math, auto x, auto) HWY_ATTR { return math.Exp(x); }),
                            decltype([](auto x, auto) { return std::exp(x); })>},
    {"expm1",
     ElementaryLoops<decltype([](auto math, auto x, auto) HWY_ATTR { return math.Expm1(x); }),
                     decltype([](auto x, auto) { return std::expm1(x); })>},
    {"log", ElementaryLoops<decltype([](auto math, auto x, auto) HWY_ATTR { return math.Log(x); }),
                            decltype([](auto x, auto) { return std::log(x); })>},
    {"log1p",
     ElementaryLoops<decltype([](auto math, auto x, auto) HWY_ATTR { return math.Log1p(x); }),
                     decltype([](auto x, auto) { return std::log1p(x); })>},
    {"tanh",
     ElementaryLoops<decltype([](auto math, auto x, auto) HWY_ATTR { return math.Tanh(x); }),
                     decltype([](auto x, auto) { return std::tanh(x); })>},
    {"sin", ElementaryLoops<decltype([](auto math, auto x, auto) HWY_ATTR { return math.Sin(x); }),
                            decltype([](auto x, auto) { return std::sin(x); })>},
    {"cos", ElementaryLoops<decltype([](auto math, auto x, auto) HWY_ATTR { return math.Cos(x); }),
                            decltype([](auto x, auto) { return std::cos(x); })>},
    {"power", ElementaryLoops<
                  decltype([](auto math, auto a, auto b) HWY_ATTR { return math.Power(a, b); }),
                  decltype([](auto a, auto b) { return a == 1 || b == 0 ? 1 : std::pow(a, b); })>},
    {"equal", Predicates<std::equal_to<>, /*kSigned=*/false>},
    {"not_equal", Predicates<std::not_equal_to<>, /*kSigned=*/false>},
    {"less", Predicates<std::less<>>},
    {"less_equal", Predicates<std::less_equal<>>},
    {"greater", Predicates<std::greater<>>},
    {"greater_equal", Predicates<std::greater_equal<>>},
    {"logical_and", AnyNumbers<decltype([](auto a, auto b) { return ((a != 0) & (b != 0)) != 0; }),
                               /*kSigned=*/false>},
    {"logical_or", AnyNumbers<decltype([](auto a, auto b) { return ((a != 0) | (b != 0)) != 0; }),
                              /*kSigned=*/false>},
    {"logical_not", AnyNumbers<decltype([](auto x, auto) { return x == 0; }), /*kSigned=*/false>},
    // Only a NaN is unequal to itself.
    {"isnan", Predicates<std::not_equal_to<>, /*kSigned=*/false>},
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

InnerLoop ElementwiseLoop(std::string_view op, DType dtype) {
  return std::ranges::find(ElementwiseLoops(), op, &InnerLoops::op)->for_dtype(dtype);
}

InnerLoop ScalarDivisionLoop(DType dtype) { return LINALGD_DISPATCH(FindScalarDivision)(dtype); }

InnerLoop ReciprocalLoop(DType dtype) { return LINALGD_DISPATCH(FindReciprocal)(dtype); }

}  // namespace linalgd::cpu
#endif
