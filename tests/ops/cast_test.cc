#include "kernels/ops/cast/cast.h"

#include <cmath>
#include <numeric>

#include "core/float_format.h"
#include "kernels/ops/cast/neighbours.h"
#include "kernels/ops/catalog.h"
#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;
using Bits = std::vector<uint64_t>;

constexpr std::array kModes = {"nearest_even", "nearest_away", "floor", "ceil", "trunc", "odd"};

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kSanitized = true;
#else
constexpr bool kSanitized = false;
#endif

std::vector<DType> RealDTypes() { return FindOp("cast")->dtypes; }

class CastTest : public OpTest {
 protected:
  Tensor Convert(const Tensor& x, DType to, Attributes attributes = {}) {
    attributes["dtype"] = Name(to);
    return ValueOrThrow(RunOrFallBack("cast", attributes, {x}))[0];
  }
  Numbers Rounded(const std::vector<double>& values, DType to, const Attributes& attributes = {}) {
    return NumbersOf(Convert(Floats(values), to, attributes));
  }

  // The other back ends get a sample, and everything in the full run.
  static bool Exhaustive() { return !kSanitized && (FullRun() || GetParam().best_cpu); }

  // Every mode, with and without saturation, against the definition.
  void Sweep(const Tensor& x, DType to) {
    std::vector<Neighbours> neighbours;
    for (int mode = 0; mode < 12; ++mode) {
      const Attributes attributes = {
          {"dtype", Name(to)}, {"rounding", kModes[mode / 2]}, {"saturate", mode % 2 == 1}};
      if (!Serves("cast", attributes, {x})) continue;
      if (neighbours.empty()) {
        for (const long double value : NumbersOf(x)) neighbours.emplace_back(value, to);
      }
      const Tensor result = Run("cast", attributes, {x})[0];
      for (size_t i = 0; i < neighbours.size(); ++i) {
        const uint64_t expected =
            neighbours[i].Pick(static_cast<Rounding>(mode / 2), mode % 2 == 1);
        if (SameCode(to, Reader(result).Code(i), expected)) continue;
        FAIL() << Name(x.spec.dtype) << " " << std::hex << Reader(x).Code(i) << " to " << Name(to)
               << ", " << kModes[mode / 2] << (mode % 2 == 1 ? ", saturating" : "") << ": "
               << Reader(result).Code(i) << ", not " << expected;
      }
    }
  }

  // The target's magnitudes and the midpoints between them: all for a narrow one, else those by
  // each power of two and some at random.
  Numbers Boundaries(DType to) {
    Numbers points;
    for (int exponent = -160; exponent <= 130; ++exponent) {
      const long double power = std::ldexp(1.0L, exponent);
      for (const long double step : {0.5L, power * 0x1p-25L, power * 0x1p-54L}) {
        for (int i = -3; i <= 6; ++i) points.push_back(power + i * step);
      }
    }
    const int bits = IsFloat(to) ? FormatOf(to).bits : 8 * ElementBytes(to);
    const uint64_t count = bits > 16     ? 2000
                           : IsFloat(to) ? FormatOf(to).largest + 1
                                         : uint64_t{1} << bits;
    const uint64_t step = bits == 16 && !Exhaustive() ? 97 : 1;
    for (uint64_t i = 0; i < count; i += step) {
      const uint64_t rank =
          bits <= 16 ? i : random_() % (IsFloat(to) ? FormatOf(to).largest : 1ULL << 33);
      const auto at = [&](uint64_t r) -> long double {
        return IsFloat(to) ? FormatOf(to).ValueOf(FormatOf(to).CodeOf(r)) : r;
      };
      const bool last = IsFloat(to) && rank == FormatOf(to).largest;
      points.push_back(at(rank));
      points.push_back(at(rank) + (last ? at(rank) - at(rank - 1) : at(rank + 1) - at(rank)) / 2);
      if (last) points.insert(points.end(), {at(rank) * 1.25L, at(rank) * 1.5L});
    }
    return points;
  }
};
ON_EVERY_BACKEND(CastTest);

TEST(FloatFormats, HaveTheirPublishedValues) {
  EXPECT_EQ(NumbersOf(Codes(kFloat16, {0x7BFF, 1, 0x7C00})), (Numbers{65504, 0x1p-24, INFINITY}));
  EXPECT_EQ(NumbersOf(Codes(kBfloat16, {0x7F7F, 1, 0x7F80})),
            (Numbers{3.3895314e38F, 0x1p-133, INFINITY}));
  EXPECT_EQ(NumbersOf(Codes(kFloat32, {0x7F7FFFFF, 1, 0x7F800000})),
            (Numbers{3.4028235e38F, 0x1p-149, INFINITY}));
  EXPECT_EQ(NumbersOf(Codes(kFloat8E5m2, {0x7B, 1, 0x7C})), (Numbers{57344, 0x1p-16, INFINITY}));
  EXPECT_EQ(NumbersOf(Codes(kFloat8E4m3fn, {0x7E, 1})), (Numbers{448, 0x1p-9}));
  EXPECT_EQ(NumbersOf(Codes(kFloat8E8m0fnu, {0xFE, 0})), (Numbers{0x1p127, 0x1p-127}));
  const Bits nibbles = {0x10, 0x32, 0x54, 0x76};
  EXPECT_EQ(NumbersOf(Codes(kFloat4E2m1fnX2, nibbles)), (Numbers{0, 0.5, 1, 1.5, 2, 3, 4, 6}));
  EXPECT_EQ(NumbersOf(Codes(kFloat4E1m2X2, nibbles)),
            (Numbers{0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75}));
  for (const auto& [dtype, code] : {std::pair{kFloat8E5m2, 0x7D},
                                    {kFloat8E5m2, 0x7F},
                                    {kFloat8E4m3fn, 0x7F},
                                    {kFloat8E4m3fn, 0xFF},
                                    {kFloat8E8m0fnu, 0xFF},
                                    {kHifloat8, 0x80}}) {
    EXPECT_TRUE(std::isnan(FormatOf(dtype).ValueOf(code))) << Name(dtype);
  }
}

TEST_P(CastTest, DecodesHifloat8AndPackedPairs) {
  const Bits codes = {0x01, 0x07, 0x7E, 0x70, 0x50, 0x38, 0x18, 0x08, 0x09,
                      0x88, 0x10, 0x2E, 0x40, 0x4F, 0x60, 0x6E, 0x6F, 0xEF};
  EXPECT_EQ(NumbersOf(Convert(Codes(kHifloat8, codes), kFloat16)),
            (Numbers{0x1p-22, 0x1p-16, 0x1p-15, 0x1p-8, 0.0625, 0.125, 0.5, 1, 1.125, -1, 2, 14, 16,
                     224, 256, 32768, INFINITY, -INFINITY}));
  Numbers all =
      NumbersOf(Convert(FromBits(kHifloat8, {256}, [](int64_t i) { return i; }), kFloat16));
  std::erase_if(all, [](long double value) { return !std::isfinite(value); });
  EXPECT_EQ(all.size(), 253);
  std::erase_if(all, [](long double value) { return value < 0; });
  EXPECT_EQ(std::reduce(all.begin(), all.end()), 484656971583 * 0x1p-22L);
  EXPECT_EQ(NumbersOf(Convert(Codes(kFloat4E2m1fnX2, {0xF2}), kFloat32)), (Numbers{1, -6}));
  EXPECT_EQ(CodesOf(Convert(Codes(kFloat4E1m2X2, {0x08}), kFloat32)), (Bits{0x80000000, 0}));
}

TEST_P(CastTest, EachModePicksItsNeighbour) {
  const std::vector<Numbers> integers = {{2, 4, -2, 0}, {3, 4, -3, -1}, {2, 3, -3, -1},
                                         {3, 4, -2, 0}, {2, 3, -2, 0},  {3, 3, -3, -1}};
  const std::vector<Numbers> halves = {{2048, 2052, -2048}, {2050, 2052, -2050},
                                       {2048, 2050, -2050}, {2050, 2052, -2048},
                                       {2048, 2050, -2048}, {2050, 2050, -2050}};
  for (size_t i = 0; i < kModes.size(); ++i) {
    EXPECT_EQ(Rounded({2.5, 3.5, -2.5, -0.5}, kInt32, {{"rounding", kModes[i]}}), integers[i]);
    EXPECT_EQ(Rounded({2049, 2051, -2049}, kFloat16, {{"rounding", kModes[i]}}), halves[i]);
  }
  EXPECT_EQ(CodesOf(Convert(Floats({3.14159}), kFloat16, {{"rounding", "odd"}})), Bits{0x4249});
  EXPECT_EQ(CodesOf(Convert(Floats({3.14159}), kFloat16)), Bits{0x4248});
  EXPECT_EQ(Rounded({0.49999997}, kInt32, {{"rounding", "nearest_away"}}), Numbers{0});
}

TEST_P(CastTest, OverflowSaturatesOnlyToAnIntegerByDefault) {
  EXPECT_EQ(Rounded({NAN, 3e9, -3e9, INFINITY}, kInt32),
            (Numbers{0, INT32_MAX, INT32_MIN, INT32_MAX}));
  EXPECT_EQ(Rounded({257}, kUint8, {{"saturate", false}}), Numbers{1});
  EXPECT_EQ(Rounded({65519, 65520}, kFloat16), (Numbers{65504, INFINITY}));
  EXPECT_EQ(Rounded({61439, 61440}, kFloat8E5m2), (Numbers{57344, INFINITY}));
  EXPECT_EQ(CodesOf(Convert(Floats({464, 465, INFINITY}), kFloat8E4m3fn)),
            (Bits{0x7E, 0x7F, 0x7F}));
  EXPECT_EQ(CodesOf(Convert(Floats({465, -INFINITY, NAN}), kFloat8E4m3fn, {{"saturate", true}})),
            (Bits{0x7E, 0xFE, 0x7F}));
  EXPECT_EQ(Rounded({1e9, -1e9, INFINITY}, kFloat16, {{"rounding", "floor"}}),
            (Numbers{65504, -INFINITY, INFINITY}));
  EXPECT_EQ(Rounded({1e9}, kFloat16, {{"rounding", "odd"}}), Numbers{65504});
}

TEST_P(CastTest, TheSmallestFormatsHaveRulesOfTheirOwn) {
  EXPECT_EQ(Rounded({0.25, 2.5, 5, 7}, kFloat4E2m1fnX2), (Numbers{0, 2, 4, 6}));
  EXPECT_EQ(CodesOf(Convert(Floats({-NAN, -INFINITY}), kFloat4E2m1fnX2)), Bits{0xF0});
  EXPECT_EQ(CodesOf(Convert(Floats({1.0625, 18, 100, 0x1p-23, 0x1p-24, 40959, 40960, -0.0}),
                            kHifloat8, {{"rounding", "nearest_away"}})),
            (Bits{0x09, 0x41, 0x4A, 0x01, 0, 0x6E, 0x6F, 0}));
  EXPECT_EQ(CodesOf(Convert(Floats({1.4, 1.5, 3, 0, -1, INFINITY, NAN, 1e-44}), kFloat8E8m0fnu)),
            (Bits{127, 128, 129, 0xFF, 0xFF, 0xFF, 0xFF, 0}));
}

TEST_P(CastTest, RoundsOnce) {
  const auto once_and_twice = [&](const Tensor& x, DType through, DType to) {
    const Tensor odd = Convert(Convert(x, through, {{"rounding", "odd"}}), to);
    EXPECT_TRUE(SameBits(odd, Convert(x, to)));
    return Numbers{At(Convert(x, to), 0), At(Convert(Convert(x, through), to), 0)};
  };
  const auto doubles = [](double value) { return Make(kFloat64, {1}, {value}); };
  EXPECT_EQ(once_and_twice(doubles(1 + 0x1p-11 + 0x1p-30), kFloat32, kFloat16),
            (Numbers{1 + 0x1p-10, 1}));
  EXPECT_EQ(once_and_twice(Floats({1 + 0x1p-4 + 0x1p-10}), kBfloat16, kFloat8E4m3fn),
            (Numbers{1.125, 1}));
  EXPECT_EQ(once_and_twice(Floats({2.5 + 0x1p-10, 0}), kBfloat16, kFloat4E2m1fnX2),
            (Numbers{3, 2}));
  EXPECT_EQ(once_and_twice(Codes(kInt64, {(1ULL << 60) + (1ULL << 36) + 1}), kFloat64, kFloat32),
            (Numbers{0x1p60 + 0x1p37, 0x1p60}));
  EXPECT_EQ(NumbersOf(Convert(doubles(1 + 0x1p-8 + 0x1p-30), kBfloat16)), Numbers{1.0078125});
  EXPECT_EQ(NumbersOf(Convert(doubles(1 + 0x1p-4 + 0x1p-30), kFloat8E4m3fn)), Numbers{1.125});
}

TEST_P(CastTest, EveryNarrowCodeFollowsTheDefinition) {
  for (const DType from : RealDTypes()) {
    if (ElementBytes(from) > 2) continue;
    const uint64_t step = ElementBytes(from) == 1 || Exhaustive() ? 1 : 97;
    const auto count = static_cast<int64_t>((uint64_t{1} << 8 * ElementBytes(from)) / step / 2 * 2);
    const Tensor x = FromBits(from, {count}, [&](int64_t i) { return i * step; });
    for (const DType to : RealDTypes()) Sweep(x, to);
  }
}

TEST_P(CastTest, WideSourcesFollowItOnAndBesideEveryBoundary) {
  for (const DType to : RealDTypes()) {
    const Numbers points = Boundaries(to);
    for (const DType from : RealDTypes()) {
      if (ElementBytes(from) <= 2) continue;
      Bits codes = CodesOf(Edges(from, {1000}));
      for (size_t i = 0; i < points.size(); i += Exhaustive() ? 1 : 7) {
        const long double point = std::abs(points[i]);
        if (!IsFloat(from) && (point < 0.5 || point > 0x1p64L)) continue;
        const uint64_t code = Neighbours(point, from).Pick(Rounding::kTrunc, /*saturate=*/true);
        for (const uint64_t near : {code - 1, code, code + 1}) {
          codes.insert(codes.end(), {near, IsFloat(from) ? near ^ FormatOf(from).sign() : -near});
        }
      }
      Sweep(Codes(from, codes), to);
    }
  }
}

TEST_P(CastTest, ManyFloat32ValuesFollowItToEachEightBitFloat) {
  if (!GetParam().best_cpu) return;  // The table that they go through is plain code.
  const Tensor x =
      FromBits(kFloat32, {3 << 14}, [](int64_t i) { return (i / 3 << 18) + i % 3 - 1; });
  for (const DType to : {kFloat8E4m3fn, kFloat8E5m2, kFloat8E8m0fnu, kHifloat8}) Sweep(x, to);
}

TEST_P(CastTest, ThreadsShareLargeTensorsAndShapesComeBack) {
  Check("cast", {{"dtype", "float4_e2m1fn_x2"}}, {{Edges(kFloat32, {3, 30'002})}});
  for (const DType dtype : DTypesOfKinds({DTypeKind::kTinyFloat})) {
    const Tensor x = Edges(dtype, RandomShape(1, 3));
    EXPECT_TRUE(SameAnswer(Convert(Convert(x, kFloat32), dtype), x)) << ToString(x.spec);
  }
}

TEST(Cast, BadStepsAreRefused) {
  EXPECT_EQ(Refusal("cast", {}, {{kFloat32, {2}}}), Reason::kBadAttribute);
  EXPECT_EQ(Refusal("cast", {{"dtype", "int8"}, {"rounding", "up"}}, {{kFloat32, {2}}}),
            Reason::kBadAttribute);
  EXPECT_EQ(Refusal("cast", {{"dtype", "complex64"}}, {{kFloat32, {2}}}), Reason::kBadAttribute);
  EXPECT_EQ(Refusal("cast", {{"dtype", "int8"}}, {{kComplex32, {2}}}), Reason::kBadDtype);
  EXPECT_EQ(Refusal("cast", {{"dtype", "float4_e1m2_x2"}}, {{kFloat32, {2, 3}}}),
            Reason::kBadShape);
  EXPECT_EQ(Refusal("cast", {{"dtype", "int8"}}, {{kFloat4E1m2X2, {0, INT64_MAX}}}),
            Reason::kBadShape);
}

}  // namespace
}  // namespace linalgd::test
