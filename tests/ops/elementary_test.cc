// The elementary functions keep their bounds in ulps, by the C library's long double ones.
#include <cmath>
#include <numbers>

#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;

class ElementaryTest : public OpTest {
 protected:
  static int64_t Count() { return FullRun() ? 2'000'000 : 4000; }

  Tensor Between(DType dtype, double low, double high) {
    std::uniform_real_distribution<double> draw(low, high);
    return FromValues(dtype, {Count()}, [&](int64_t) { return draw(random_); });
  }
  Tensor AnyBits(DType dtype) {
    return FromBits(dtype, {Count()}, [&](int64_t) { return random_(); });
  }
};
ON_EVERY_CPU_TARGET(ElementaryTest);

TEST_P(ElementaryTest, FunctionsOfOneOperand) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const double overflow = dtype == kFloat32 ? 89 : 710;
    const Tensor near_zeros = FromValues(dtype, {Count()}, [](int64_t i) {
      return static_cast<double>(i % 700'000) * std::numbers::pi / 2;
    });
    const std::vector<Tensors> jobs = {{AnyBits(dtype)},
                                       {Between(dtype, -1, 2)},
                                       {Between(dtype, -1e-3, 1e-3)},
                                       {Between(dtype, -25, 25)},
                                       {Between(dtype, overflow - 3, overflow)},
                                       {Between(dtype, -overflow - 40, 3 - overflow)},
                                       {Between(dtype, 0, dtype == kFloat32 ? 7e3 : 1.1e6)},
                                       {near_zeros}};
    for (const char* op : {"exp", "expm1", "log", "log1p", "tanh", "sin", "cos"})
      Check(op, {}, jobs);
  }
}

TEST_P(ElementaryTest, Power) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor whole = FromValues(dtype, {Count()}, [&](int64_t) { return Below(41) - 20; });
    Check("power", {},
          {{AnyBits(dtype), AnyBits(dtype)},
           {AnyBits(dtype), Between(dtype, -1.1, 1.1)},
           {Between(dtype, 0, 3), Between(dtype, -100, 100)},
           {Between(dtype, 0.99, 1.01), Between(dtype, -1e5, 1e5)},
           {Between(dtype, -9, 9), whole}});
  }
}

TEST_P(ElementaryTest, SmallWholePowersAreExact) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor a = FromValues(dtype, {401}, [](int64_t i) { return i - 200; });
    Numbers expected(401, 1);
    for (int b = 1; b <= 3; ++b) {
      for (size_t i = 0; i < expected.size(); ++i) expected[i] *= At(a, i);
      EXPECT_EQ(
          NumbersOf(Run("power", {}, {a, FromValues(dtype, {}, [&](int64_t) { return b; })})[0]),
          expected);
    }
  }
}

}  // namespace
}  // namespace linalgd::test
