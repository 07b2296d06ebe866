// The elementary functions, on vectors of float or double. Each gives NaN in a lane that it leaves
// to the C library: a special value, or an argument for which its error bound would not hold.
// Highway's own are several units off for log, and for sin and cos near their zeros.
#if defined(LINALGD_ELEMENTARY_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_ELEMENTARY_INL_H_
#undef LINALGD_ELEMENTARY_INL_H_
#else
#define LINALGD_ELEMENTARY_INL_H_
#endif

#include <array>
#include <bit>
#include <limits>
#include <numbers>

#include "kernels/cpu/runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// Taylor's coefficients: 1 / first!, and then every `step`-th, each `sign` times the last.
template <typename T, size_t kTerms>
constexpr std::array<T, kTerms> InverseFactorials(int first, int step, int sign) {
  std::array<T, kTerms> terms{};
  long double term = 1;
  for (int i = 1, found = 0; found < std::ssize(terms); term /= ++i) {
    if (i < first || (i - first) % step != 0) continue;
    terms[found++] = static_cast<T>(term);
    term *= sign;
  }
  return terms;
}

// 2/3, 2/5, 2/7 and so on.
template <typename T, size_t kTerms>
constexpr std::array<T, kTerms> AtanhSeries() {
  std::array<T, kTerms> terms{};
  for (size_t i = 0; i < kTerms; ++i) terms[i] = T{2} / static_cast<T>(2 * i + 3);
  return terms;
}

template <typename T>
class Elementary {
 public:
  using V = Vector<T>;

  static HWY_INLINE V Exp(V x) {
    constexpr T kFar = kSingle ? 105 : 750;  // It has overflowed, or underflowed to zero.
    return ExpOfSum(hn::IfThenElse(hn::Gt(hn::Abs(x), Of(kFar)), hn::CopySign(Of(kFar), x), x),
                    Of(0));
  }

  static HWY_INLINE V Expm1(V x) {
    const auto [power, rest] = ReduceForExp(hn::IfThenElse(hn::Lt(x, Of(-40)), Of(-40), x), Of(0));
    const V scale = TwoToThe(hn::Add(power, BitsOf(kBias)));
    const V result = hn::CopySign(hn::MulAdd(scale, rest, hn::Sub(scale, Of(1))), x);
    return NanUnless(hn::Lt(x, Of(kSingle ? 88 : 709)), result);
  }

  static HWY_INLINE V Tanh(V x) {
    const V size = hn::IfThenElse(hn::Gt(hn::Abs(x), Of(20)), Of(20), hn::Abs(x));
    const V grown = Expm1(hn::Add(size, size));
    return hn::CopySign(hn::Div(grown, hn::Add(grown, Of(2))), x);
  }

  // log(1 + f) is f - f^2/2 + s (f^2/2 + series), so all the roundings fall on small terms.
  static HWY_INLINE V Log(V x) {
    const auto [exponent, f, s, series] = ReduceForLog(x);
    const V half_square = hn::Mul(hn::Mul(f, Of(0.5)), f);
    const V small = hn::MulAdd(s, hn::Add(half_square, series), hn::Mul(exponent, Of(kLn2Low)));
    return NanUnless(IsPositiveNormal(x),
                     hn::MulAdd(exponent, Of(kLn2High), hn::Sub(f, hn::Sub(half_square, small))));
  }

  static HWY_INLINE V Log1p(V x) {
    const V sum = hn::Add(x, Of(1));
    const V lost = hn::Sub(x, hn::Sub(sum, Of(1)));
    return hn::CopySign(hn::Add(Log(sum), hn::Div(lost, sum)), x);
  }

  static HWY_INLINE V Sin(V x) { return Sine<0>(x); }
  static HWY_INLINE V Cos(V x) { return Sine<1>(x); }

  // The sine, so many quarter turns on.
  template <int kQuarters>
  static HWY_INLINE V Sine(V x) {
    static constexpr auto kSin = InverseFactorials<T, kSingle ? 4 : 8>(3, 2, -1);
    static constexpr auto kCos = InverseFactorials<T, kSingle ? 5 : 8>(2, 2, -1);
    // Half of pi. The first two parts are short, so their products with `turns` are exact.
    constexpr std::array<T, 3> kParts = {kSingle ? 0x1.92p0 : 0x1.921fb544p0,
                                         kSingle ? 0x1.fb4p-12 : 0x1.0b4611a6p-34,
                                         kSingle ? 0x1.4442d2p-24 : 0x1.3198a2e037073p-69};
    const V shifted = hn::MulAdd(x, Of(2 * std::numbers::inv_pi_v<T>), Of(kRounder));
    const V turns = hn::Sub(shifted, Of(kRounder));
    V r = x;
    LINALGD_UNROLL for (const T part : kParts) r = hn::NegMulAdd(turns, Of(part), r);
    const V square = hn::Mul(r, r);
    const V sine = hn::NegMulAdd(hn::Mul(r, square), Horner(kSin, square), r);
    const V cosine = hn::NegMulAdd(square, Horner(kCos, square), Of(1));
    const auto quadrant = hn::Add(hn::BitCast(kBits, shifted), BitsOf(kQuarters));
    const V size =
        hn::IfThenElse(hn::RebindMask(kD, hn::TestBit(quadrant, BitsOf(1))), cosine, sine);
    const V sign =
        hn::And(hn::BitCast(kD, hn::ShiftLeft<8 * sizeof(T) - 2>(quadrant)), hn::SignBit(kD));
    // Very near a multiple of half of pi, r has too few good bits.
    const V doubt = hn::Mul(hn::Abs(turns), Of(kSingle ? 0x1p-21 : 0x1p-64));
    return NanUnless(
        hn::And(hn::Gt(hn::Abs(r), doubt), hn::Lt(hn::Abs(x), Of(kSingle ? 6e3 : 1e6))),
        hn::Xor(size, sign));
  }

  // exp(b log |a|), with the logarithm and the product each as a sum of two numbers.
  static HWY_INLINE V Power(V a, V b) {
    if (!HWY_NATIVE_FMA) return Of(NAN);  // Only a fused product gives its rounding error.
    const auto [exponent, f, s, series] = ReduceForLog(hn::Abs(a));
    const V divisor = hn::Add(f, Of(2));
    const V divisor_low = hn::Add(hn::Sub(Of(2), divisor), f);
    const V s_low = hn::Div(hn::NegMulAdd(s, divisor_low, hn::NegMulAdd(s, divisor, f)), divisor);
    const V tail = hn::Mul(s, series);
    const auto [front, lost] = AddExactly(hn::Mul(exponent, Of(kLn2High)), hn::Add(s, s));
    const V small = hn::MulAdd(exponent, Of(kLn2Low), hn::MulAdd(s_low, Of(2), lost));
    const auto [log, log_low] = AddExactly(front, hn::Add(tail, small));
    const V product = hn::Mul(b, log);
    const V size = ExpOfSum(product, hn::MulAdd(b, log_low, hn::MulSub(b, log, product)));

    const V half = hn::Mul(b, Of(0.5));
    const V result = hn::IfThenElse(hn::Eq(hn::Round(half), half), size, hn::CopySign(size, a));
    const auto real = hn::Or(hn::Gt(a, Of(0)), hn::Eq(hn::Round(b), b));
    // The tail has only one number's precision, which b must not magnify.
    const auto bounded = hn::And(hn::Lt(hn::Abs(hn::Mul(b, tail)), Of(0.125)),
                                 hn::Lt(hn::Abs(product), Of(kSingle ? 87 : 700)));
    return NanUnless(hn::And(hn::And(real, bounded), IsPositiveNormal(hn::Abs(a))), result);
  }

 private:
  using Word = hwy::MakeUnsigned<T>;
  using Bits = Vector<Word>;
  using Limits = std::numeric_limits<T>;

  static constexpr hn::ScalableTag<T> kD{};
  static constexpr hn::ScalableTag<Word> kBits{};
  static constexpr bool kSingle = sizeof(T) == 4;
  static constexpr int kMantissa = Limits::digits - 1;
  static constexpr Word kBias = Limits::max_exponent - 1;
  // Adding this rounds a number to a whole one, which then stands in the sum's low bits.
  static constexpr T kRounder = 3 * static_cast<T>(Word{1} << (kMantissa - 1));
  // The first is short, so its product with any exponent is exact.
  static constexpr T kLn2High = kSingle ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  static constexpr T kLn2Low = kSingle ? 0x1.7f7d1cp-20 : 0x1.a39ef35793c76p-33;

  struct Sum {
    V high;
    V low;
  };
  // Of 2^power (1 + rest).
  struct ExpParts {
    Bits power;
    V rest;
  };
  // Of 2^exponent (1 + f). With s = f / (2 + f), log(1 + f) is s (2 + series).
  struct LogParts {
    V exponent;
    V f;
    V s;
    V series;
  };

  static HWY_INLINE V Of(T value) { return hn::Set(kD, value); }
  static HWY_INLINE Bits BitsOf(Word value) { return hn::Set(kBits, value); }
  static HWY_INLINE V TwoToThe(Bits biased) {
    return hn::BitCast(kD, hn::ShiftLeft<kMantissa>(biased));
  }

  template <class Mask>
  static HWY_INLINE V NanUnless(Mask good, V result) {
    return hn::IfThenElse(good, result, Of(NAN));
  }

  static HWY_INLINE auto IsPositiveNormal(V x) {
    return hn::And(hn::Ge(x, Of(Limits::min())), hn::Le(x, Of(Limits::max())));
  }

  // `large` is zero, or has the greater exponent.
  static HWY_INLINE Sum AddExactly(V large, V small) {
    const V high = hn::Add(large, small);
    return {high, hn::Add(hn::Sub(large, high), small)};
  }

  // Horner's rule in x squared, on pairs of terms, which halves the chain that must be waited for.
  template <size_t kTerms>
  static HWY_INLINE V Horner(const std::array<T, kTerms>& terms, V x) {
    const auto pair = [&](size_t i) HWY_ATTR {
      return i + 1 < kTerms ? hn::MulAdd(Of(terms[i + 1]), x, Of(terms[i])) : Of(terms[i]);
    };
    const V square = hn::Mul(x, x);
    V sum = pair((kTerms - 1) / 2 * 2);
    LINALGD_UNROLL for (size_t i = (kTerms - 1) / 2 * 2; i > 2; i -= 2) sum =
        hn::MulAdd(sum, square, pair(i - 2));
    // The first term comes last and alone, so that only one rounding is of its size.
    return hn::MulAdd(hn::MulAdd(sum, x, Of(terms[1])), x, Of(terms[0]));
  }

  static HWY_INLINE ExpParts ReduceForExp(V x, V x_low) {
    static constexpr auto kSeries = InverseFactorials<T, kSingle ? 7 : 12>(2, 1, 1);
    const V shifted = hn::MulAdd(x, Of(std::numbers::log2e_v<T>), Of(kRounder));
    const V power = hn::Sub(shifted, Of(kRounder));
    const V high = hn::NegMulAdd(power, Of(kLn2High), x);
    const V low = hn::NegMulAdd(power, Of(kLn2Low), x_low);
    const V r = hn::Add(high, low);
    return {hn::Sub(hn::BitCast(kBits, shifted), BitsOf(std::bit_cast<Word>(kRounder))),
            hn::Add(high, hn::MulAdd(hn::Mul(r, r), Horner(kSeries, r), low))};
  }

  // It scales in two steps, so that it can overflow, and can reach the subnormals.
  static HWY_INLINE V ExpOfSum(V x, V x_low) {
    const auto [power, rest] = ReduceForExp(x, x_low);
    const Bits both = hn::Add(power, BitsOf(2 * kBias));
    const Bits first = hn::ShiftRight<1>(both);
    return hn::Mul(hn::Mul(hn::Add(rest, Of(1)), TwoToThe(first)), TwoToThe(hn::Sub(both, first)));
  }

  // 1 + f is within a factor of the square root of 2 from 1.
  static HWY_INLINE LogParts ReduceForLog(V x) {
    static constexpr auto kSeries = AtanhSeries<T, kSingle ? 5 : 10>();
    constexpr auto kLeast = std::bit_cast<Word>(std::numbers::sqrt2_v<T> / 2);
    const Bits moved = hn::Add(hn::BitCast(kBits, x), BitsOf(std::bit_cast<Word>(T{1}) - kLeast));
    const Bits biased = hn::ShiftRight<kMantissa>(moved);
    const V exponent = hn::Sub(hn::Or(hn::BitCast(kD, biased), Of(kRounder)), Of(kRounder + kBias));
    const Bits mantissa = hn::And(moved, BitsOf((Word{1} << kMantissa) - 1));
    const V f = hn::Sub(hn::BitCast(kD, hn::Add(mantissa, BitsOf(kLeast))), Of(1));
    const V s = hn::Div(f, hn::Add(f, Of(2)));
    const V square = hn::Mul(s, s);
    return {exponent, f, s, hn::Mul(square, Horner(kSeries, square))};
  }
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
