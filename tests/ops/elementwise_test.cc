#include <cmath>

#include "core/float_format.h"
#include "kernels/ops/op.h"
#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;
using Bits = std::vector<uint64_t>;

constexpr std::array kOperators = {"add", "subtract", "multiply", "divide", "minimum", "maximum"};

class ElementwiseTest : public OpTest {
 protected:
  Numbers Apply(const char* op, const Tensor& a, const Tensor& b,
                const Attributes& attributes = {}) {
    return Example(op, attributes, {a, b})[0];
  }
  Bits ApplyForBits(const char* op, const Tensor& a, const Tensor& b,
                    const Attributes& attributes = {}) {
    return CodesOf(ValueOrThrow(RunOrFallBack(op, attributes, {a, b}))[0]);
  }
  // Edge values, but for an integer never 0.
  Tensor Divisors(DType dtype, const Shape& shape) {
    const Tensor edges = Edges(dtype, shape);
    return FromBits(dtype, shape, [&](int64_t i) {
      return BitsAt(edges, i) != 0 || IsFloat(dtype) ? BitsAt(edges, i) : ~uint64_t{0};
    });
  }
  // Some of its axes become 1, and some leading ones go.
  Shape Thinned(Shape shape) {
    for (int64_t& size : shape) size = Below(3) == 0 ? 1 : size;
    return {shape.begin() + (Below(2) == 0 ? 0 : Below(std::ssize(shape) + 1)), shape.end()};
  }
};
ON_EVERY_BACKEND(ElementwiseTest);

Tensor Scalar(DType dtype, double value) { return Make(dtype, {}, {value}); }

TEST_P(ElementwiseTest, BroadcastsEitherSide) {
  EXPECT_EQ(Apply("subtract", Make(kFloat32, {2, 1}, {10, 20}), Floats({1, 2, 3})),
            (Numbers{9, 8, 7, 19, 18, 17}));
  const auto shape = [&](const Shape& a, const Shape& b) {
    return Run("add", {}, {Edges(kFloat32, a), Edges(kFloat32, b)})[0].spec.shape;
  };
  EXPECT_EQ(shape({2, 1, 3}, {4, 1}), (Shape{2, 4, 3}));
  EXPECT_EQ(shape({0, 3}, {1, 3}), (Shape{0, 3}));
}

TEST_P(ElementwiseTest, APairCopiesTheLongerTail) {
  const Tensor a = Floats({10, 20});
  const Tensor b = Floats({1, 2, 3, 4});
  const Attributes pair = {{"pair", true}};
  const std::vector<Numbers> expected = {{11, 22, 3, 4}, {9, 18, 3, 4}, {10, 40, 3, 4},
                                         {10, 10, 3, 4}, {1, 2, 3, 4},  {10, 20, 3, 4}};
  for (size_t i = 0; i < kOperators.size(); ++i)
    EXPECT_EQ(Apply(kOperators[i], a, b, pair), expected[i]);
  EXPECT_EQ(Apply("subtract", b, a, pair), (Numbers{-9, -18, 3, 4}));
  EXPECT_EQ(Apply("add", Floats({10}), b, pair), (Numbers{11, 2, 3, 4}));
  EXPECT_EQ(Apply("subtract", Floats({}), b, pair), (Numbers{1, 2, 3, 4}));
}

TEST_P(ElementwiseTest, AScalarGoesOnEitherSide) {
  const Tensor a = Floats({1, 2, 4});
  EXPECT_EQ(Apply("subtract", a, Scalar(kFloat32, 8)), (Numbers{-7, -6, -4}));
  EXPECT_EQ(Apply("subtract", Scalar(kFloat32, 8), a), (Numbers{7, 6, 4}));
  EXPECT_EQ(Apply("divide", Scalar(kFloat32, 8), a), (Numbers{8, 4, 2}));
}

TEST_P(ElementwiseTest, DivisionIsTrueUnlessTheReciprocalIsAskedFor) {
  const Attributes reciprocal = {{"reciprocal", true}};
  const auto both = [&](DType dtype, double a, double b) {
    return Bits{ApplyForBits("divide", Make(dtype, {1}, {a}), Scalar(dtype, b))[0],
                ApplyForBits("divide", Make(dtype, {1}, {a}), Scalar(dtype, b), reciprocal)[0]};
  };
  EXPECT_EQ(both(kFloat32, 5, 3), (Bits{0x3FD55555, 0x3FD55556}));
  EXPECT_EQ(both(kFloat32, 41, 41), (Bits{0x3F800000, 0x3F7FFFFF}));
  EXPECT_EQ(both(kFloat16, 0x1p-14, 0x1p-17), (Bits{0x4800, 0x7C00}));
  EXPECT_EQ(both(kFloat32, 1, -0.0), (Bits{0xFF800000, 0x7F7FFFFF}));
  const Tensor a = Floats({0, 0.5, 1, 2, -1});
  Numbers quotients = Apply("divide", a, Scalar(kFloat32, 0));
  EXPECT_TRUE(std::isnan(std::exchange(quotients[0], 0)));
  EXPECT_EQ(quotients, (Numbers{0, INFINITY, INFINITY, INFINITY, -INFINITY}));
  EXPECT_EQ(Apply("divide", a, Scalar(kFloat32, 0), reciprocal),
            (Numbers{0, 1.7014117e38F, 3.4028235e38F, INFINITY, -3.4028235e38F}));
  EXPECT_EQ(Apply("divide", Make(kInt32, {1}, {10}), Scalar(kInt32, 2)), Numbers{5});
}

TEST_P(ElementwiseTest, ExtremesKeepNanAndOrderTheZeros) {
  const Tensor a = Floats({-0.0, 0.0, NAN, 1});
  const Tensor b = Floats({0.0, -0.0, 1, NAN});
  for (const auto& [op, zero] : {std::pair{"minimum", 0x80000000U}, {"maximum", 0U}}) {
    const Tensor result = Run(op, {}, {a, b})[0];
    EXPECT_EQ((Bits{BitsAt(result, 0), BitsAt(result, 1)}), (Bits{zero, zero}));
    EXPECT_TRUE(std::isnan(At(result, 2)) && std::isnan(At(result, 3)));
  }
}

TEST_P(ElementwiseTest, IntegersWrapAndTruncate) {
  EXPECT_EQ(Apply("add", Make(kInt8, {1}, {127}), Scalar(kInt8, 1)), Numbers{-128});
  for (const DType dtype : {kInt8, kInt16, kInt32, kInt64}) {
    const double least = -std::ldexp(1, 8 * ElementBytes(dtype) - 1);
    EXPECT_EQ(Apply("divide", Make(dtype, {2}, {-7, least}), Make(dtype, {2}, {2, -1})),
              (Numbers{-3, least}));
    EXPECT_EQ(Apply("divide", Make(dtype, {2}, {-7, least}), Scalar(dtype, -1)),
              (Numbers{7, least}));
  }
}

TEST_P(ElementwiseTest, OnlyAZeroDivisorThatIsUsedFails) {
  const auto index = [&](const Shape& a, const Tensor& b, bool pair) {
    const auto result = RunOrFallBack("divide", {{"pair", pair}}, {Edges(kInt32, a), b});
    EXPECT_TRUE(result.ok() || ToError(result.status()).reason == Reason::kDivideByZero);
    return result.ok() ? std::nullopt : ToError(result.status()).index;
  };
  const Tensor b = Make(kInt32, {2, 3}, {1, 1, 0, 1, 0, 1});
  EXPECT_EQ(index({5, 1, 1}, b, false), 2);
  EXPECT_EQ(index({0, 1, 1}, b, false), std::nullopt);
  EXPECT_EQ(index({2, 1}, b, true), std::nullopt);
  EXPECT_EQ(index({2, 2}, b, true), 4);
  EXPECT_EQ(index({2, 9}, b, true), 2);
  EXPECT_EQ(index({9}, Scalar(kInt32, 0), false), 0);
}

TEST_P(ElementwiseTest, RandomShapesFollowTheDefinition) {
  for (const char* op : kOperators) {
    for (const DType dtype : ArithmeticDTypes()) {
      std::vector<Tensors> broadcasts = {{Edges(dtype, {3000}), Divisors(dtype, {3000})}};
      std::vector<Tensors> pairs;
      for (int i = 0; i < (FullRun() ? 200 : 8); ++i) {
        Shape shape = RandomShape(1, 4);
        broadcasts.push_back({Edges(dtype, Thinned(shape)), Divisors(dtype, Thinned(shape))});
        const Tensor a = Edges(dtype, shape);
        shape.back() = Below(shape.back() * 2 + 2);
        pairs.push_back({a, Divisors(dtype, shape)});
      }
      Check(op, {}, broadcasts);
      Check(op, {{"pair", true}}, pairs);
      if (op == kOperators[3] && IsFloat(dtype)) Check(op, {{"reciprocal", true}}, broadcasts);
    }
  }
}

TEST_P(ElementwiseTest, FunctionsKeepTheirBoundsAtEveryMagnitude) {
  const int64_t count = FullRun() ? 1 << 24 : 1 << 15;
  const int64_t span = (int64_t{1} << 32) / count;
  const Tensor floats =
      FromBits(kFloat32, {count}, [&](int64_t i) { return i * span + Below(span); });
  const Tensor halves = FromBits(kFloat16, {1 << 13}, [&](int64_t i) { return 8 * i + Below(8); });
  for (const char* op : {"sqrt", "log", "exp"}) {
    Check(op, {},
          {{floats}, {Noise(kFloat32, {count / 8}, 1, 2)}, {Noise(kFloat32, {count / 8}, 2, 105)}});
    Check(op, {}, {{halves}});
  }
}

TEST_P(ElementwiseTest, DivisionByAScalarIsExactForEveryKindOfDivisor) {
  for (const DType dtype : DTypesOfKinds({DTypeKind::kSigned, DTypeKind::kUnsigned})) {
    std::vector<Tensors> jobs(100);
    for (Tensors& job : jobs) job = {Edges(dtype, {70}), Divisors(dtype, {})};
    Check("divide", {}, jobs);
  }
}

TEST_P(ElementwiseTest, ThreadsShareLargeTensors) {
  const Shape shape = GetParam().modelled ? Shape{3, 2100} : Shape{70, 1100};
  Check("subtract", {}, {{Edges(kFloat32, {shape[0], 1}), Edges(kFloat32, {2, 1, shape[1]})}});
  Check("multiply", {{"pair", true}}, {{Edges(kInt64, shape), Edges(kInt64, {shape[0], 2100})}});
  Check("sqrt", {}, {{Edges(kFloat64, shape)}});
}

TEST(Elementwise, BadStepsAreRefused) {
  EXPECT_EQ(Refusal("add", {}, {{kFloat32, {2, 3}}, {kFloat32, {2}}}), Reason::kBadShape);
  EXPECT_EQ(Refusal("add", {}, {{kFloat32, {2}}, {kFloat64, {2}}}), Reason::kBadDtype);
  EXPECT_EQ(Refusal("add", {}, {{kBool, {2}}, {kBool, {2}}}), Reason::kBadDtype);
  EXPECT_EQ(Refusal("add", {{"pair", true}}, {{kInt8, {2, 3}}, {kInt8, {1, 3}}}),
            Reason::kBadShape);
  EXPECT_EQ(Refusal("add", {{"pair", true}}, {{kInt8, {}}, {kInt8, {}}}), Reason::kBadShape);
  EXPECT_EQ(Refusal("divide", {{"reciprocal", true}}, {{kInt32, {}}, {kInt32, {}}}),
            Reason::kBadAttribute);
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_EQ(Refusal("add", {}, {{kInt8, {kHuge, 1}}, {kInt8, {kHuge}}}), Reason::kBadShape);
}

}  // namespace
}  // namespace linalgd::test
