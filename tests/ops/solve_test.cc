#include <cmath>

#include "tests/ops/backend.h"
#include "tests/support/triangles.h"

namespace linalgd::test {
namespace {

const std::string kOp = "solve_triangular";

class SolveTest : public OpTest {
 protected:
  static std::vector<DType> DTypes() { return Served({DType::kFloat32, DType::kFloat64}); }

  Tensor Solve(const Variant& variant, const Tensor& a, const Tensor& b) {
    return Run(kOp, variant.attributes(), {a, b}).front();
  }

  // Checks every variant and dtype on a random system with right-hand sides of this shape.
  void ExpectSolved(const Shape& shape) {
    const int64_t n = shape[0];
    for (const DType dtype : DTypes()) {
      for (const Variant& variant : AllVariants()) {
        SCOPED_TRACE(variant.Describe() + " " + ToString({dtype, shape}));
        const Tensor a = RandomTriangle(variant, dtype, n, random_);
        const Tensor b = RandomTensor(dtype, shape, random_);
        const Residuals residuals = Judge(variant, a, b, Solve(variant, a, b));
        ASSERT_LT(residuals.netlib, static_cast<double>(std::max<int64_t>(16, n)));
        ASSERT_LT(residuals.lapack, 30);
      }
    }
  }

  std::mt19937 random_{20};
};

TEST_P(SolveTest, WorkedExamplesAreExact) {
  struct Example {
    Variant variant;
    std::vector<double> b;
  };
  const std::vector<Example> examples = {
      {{false, false, false}, {13, 23, 24}}, {{false, true, false}, {2, 9, 37}},
      {{false, false, true}, {12, 17, 3}},   {{false, true, true}, {1, 3, 16}},
      {{true, false, false}, {2, 7, 38}},    {{true, true, false}, {16, 21, 24}},
      {{true, false, true}, {1, 3, 17}},     {{true, true, true}, {15, 17, 3}}};
  for (const DType dtype : DTypes()) {
    for (const auto& [variant, b] : examples) {
      const Tensor a = Make(dtype, {6}, {2, 1, 4, 3, 5, 8});
      for (int i = 0; variant.unit && i < 3; ++i) Set(a, variant.Slot(3, i, i), kNan);
      EXPECT_EQ(Values(Solve(variant, a, Make(dtype, {3}, b))), (std::vector<double>{1, 2, 3}))
          << variant.Describe();
    }
  }
}

TEST_P(SolveTest, ReallyDivides) {
  EXPECT_EQ(Values(Solve({}, Floats({0x1p-140}), Floats({0x1p-139}))), std::vector<double>{2});
  EXPECT_EQ(Values(Solve({}, Floats({41}), Floats({41}))), std::vector<double>{1});
}

TEST_P(SolveTest, AnyTwoPowersOfTwoDivideExactly) {
  std::vector<Tensors> jobs;
  std::vector<double> quotients;
  for (int pivot = -149; pivot <= 127; pivot += 12) {
    for (int value = -149; value <= 127; value += 23) {
      jobs.push_back({Floats({std::ldexp(1, pivot)}), Floats({std::ldexp(-1, value)})});
      quotients.push_back(std::ldexp(-1.0F, value - pivot));
    }
  }
  const auto results = RunBatch(kOp, {{"lower", true}}, jobs);
  for (size_t i = 0; i < jobs.size(); ++i)
    ASSERT_EQ(Values(results[i]->front())[0], quotients[i]) << i;
}

TEST_P(SolveTest, AnOrderPastTheLargestPanel) {
  const int64_t n = FullRun() ? 4107 : 2059;
  for (const Variant& variant :
       std::vector<Variant>{{false, false}, {false, true}, {true, false}, {true, true}}) {
    const Tensor a = RandomTriangle(variant, DType::kFloat32, n, random_);
    const Tensor b = RandomTensor(DType::kFloat32, {n}, random_);
    EXPECT_LT(Judge(variant, a, b, Solve(variant, a, b)).lapack, 30) << variant.Describe();
  }
}

TEST_P(SolveTest, EveryOrderAroundTheVectorWidths) {
  for (int64_t n = 0; n <= (FullRun() ? 200 : 67); ++n) {
    ExpectSolved({n});
    ExpectSolved({n, 1 + n % 7});
  }
}

TEST_P(SolveTest, EveryNumberOfRightHandSides) {
  for (const int64_t k : {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 63, 64, 65, 130})
    ExpectSolved({43, k});
}

TEST_P(SolveTest, OrdersAroundThePanels) {
  for (const int64_t n : {511, 521, 1024}) ExpectSolved({n});
  ExpectSolved({1043, 2});
  if (!FullRun()) return;
  for (const int64_t n : {512, 513, 1023, 1025, 2049}) {
    ExpectSolved({n});
    ExpectSolved({n, 5});
  }
}

TEST_P(SolveTest, AColumnHasTheSameBitsInAnyCompany) {
  for (const DType dtype : DTypes()) {
    for (const Variant& variant : AllVariants()) {
      SCOPED_TRACE(variant.Describe() + " " + Name(dtype));
      constexpr int64_t kOrder = 75;
      const Tensor a = RandomTriangle(variant, dtype, kOrder, random_);
      const Tensor b = RandomTensor(dtype, {kOrder}, random_);
      const Tensor alone = Solve(variant, a, b);
      // The same job fills every position.
      for (size_t size = 2; size <= 64;
           size += FullRun() || (variant.packed && !GetParam().modelled) ? 1 : 15) {
        for (const auto& result :
             RunBatch(kOp, variant.attributes(), std::vector(size, Tensors{a, b}))) {
          ASSERT_TRUE(SameBits(result->front(), alone)) << "in a batch of " << size;
        }
      }
    }
  }
}

TEST_P(SolveTest, ThreadsAndOtherColumnsDoNotChangeTheBits) {
  const int64_t n = FullRun() ? 2400 : GetParam().modelled ? 300 : 2100;
  const int64_t columns = 25;
  for (const DType dtype : DTypes()) {
    for (const Variant& variant :
         std::vector<Variant>{{false, false}, {false, true}, {true, false}, {true, true}}) {
      SCOPED_TRACE(variant.Describe() + " " + Name(dtype));
      const Tensor a = RandomTriangle(variant, dtype, n, random_);
      const Tensor wide = RandomTensor(dtype, {n, columns}, random_);
      const Tensor column = Blank(dtype, {n});
      for (int64_t i = 0; i < n; ++i)
        Set(column, i, static_cast<double>(At(wide, i * columns + 4)));
      UseThreads(1);
      const Tensor alone = Solve(variant, a, column);
      EXPECT_LT(Judge(variant, a, column, alone).lapack, 30);
      UseThreads(3);
      EXPECT_TRUE(SameBits(Solve(variant, a, column), alone));
      const auto batch = RunBatch(kOp, variant.attributes(), {{a, wide}, {a, column}});
      EXPECT_TRUE(SameBits(batch[1]->front(), alone));
      for (int64_t i = 0; i < n; ++i)
        ASSERT_EQ(At(batch[0]->front(), i * columns + 4), At(alone, i));
    }
  }
}

// Each width has its own kernels, and each order here a short block and a short segment.
TEST_P(SolveTest, AColumnHasTheSameBitsAtAnyWidthPastOneSegment) {
  const int64_t n = GetParam().modelled ? 270 : 603;
  for (const DType dtype : DTypes()) {
    for (const Variant& variant :
         std::vector<Variant>{{false, false}, {false, true}, {true, false}, {true, true}}) {
      const Tensor a = RandomTriangle(variant, dtype, n, random_);
      const Tensor b = RandomTensor(dtype, {n}, random_);
      const Tensor alone = Solve(variant, a, b);
      UseThreads(2);
      for (const size_t size : {2, 5, 15, 32}) {
        for (const auto& result :
             RunBatch(kOp, variant.attributes(), std::vector(size, Tensors{a, b}))) {
          ASSERT_TRUE(SameBits(result->front(), alone))
              << variant.Describe() << " " << Name(dtype) << " in a batch of " << size;
        }
      }
    }
  }
}

TEST_P(SolveTest, ABatchMayMixMatricesAndWidths) {
  const Variant variant{.lower = true};
  const Tensors matrices = {RandomTriangle(variant, DType::kFloat32, 40, random_),
                            RandomTriangle(variant, DType::kFloat32, 40, random_)};
  std::vector<Tensors> jobs;
  for (const int64_t k : {10, 2, 10, 60, 1, 0, 70, 3}) {
    jobs.push_back(
        {matrices[jobs.size() % 3 % 2], RandomTensor(DType::kFloat32, {40, k}, random_)});
  }
  const auto results = RunBatch(kOp, variant.attributes(), jobs);
  for (size_t i = 0; i < jobs.size(); ++i)
    EXPECT_TRUE(SameBits(results[i]->front(), Solve(variant, jobs[i][0], jobs[i][1]))) << i;
}

TEST_P(SolveTest, TheFirstZeroPivotFailsItsJobAlone) {
  for (const Variant& variant : AllVariants()) {
    if (variant.unit) continue;
    const Tensor good = RandomTriangle(variant, DType::kFloat32, 30, random_);
    const Tensor bad = RandomTriangle(variant, DType::kFloat32, 30, random_);
    Set(bad, variant.Slot(30, 21, 21), 0);
    Set(bad, variant.Slot(30, 7, 7), -0.0);
    const Tensor b = RandomTensor(DType::kFloat32, {30}, random_);
    const Tensor zeros = Make(DType::kFloat32, {30, 2}, std::vector<double>(60));
    const auto results =
        RunBatch(kOp, variant.attributes(),
                 {{good, b}, {bad, b}, {bad, zeros}, {bad, Blank(DType::kFloat32, {30, 0})}});
    EXPECT_TRUE(SameBits(results[0]->front(), Solve(variant, good, b)));
    for (size_t i = 1; i < results.size(); ++i) {
      ASSERT_FALSE(results[i].ok()) << variant.Describe() << " " << i;
      EXPECT_EQ(ToError(results[i].status()).reason, Reason::kSingular);
      EXPECT_EQ(ToError(results[i].status()).index, 7);
    }
  }
}

TEST_P(SolveTest, PastOnePanelANanOrAZeroPivotStillHarmsNoOtherJob) {
  constexpr int64_t kOrder = 530;
  for (const Variant& variant : {Variant{.lower = true}, Variant{.packed = false}}) {
    const Tensor good = RandomTriangle(variant, DType::kFloat32, kOrder, random_);
    const Tensor bad = RandomTriangle(variant, DType::kFloat32, kOrder, random_);
    for (const int64_t row : {300, 520}) Set(bad, variant.Slot(kOrder, row, row), 0);
    const Tensor b = RandomTensor(DType::kFloat32, {kOrder}, random_);
    const Tensor nans = Make(DType::kFloat32, {kOrder, 3}, std::vector(3 * kOrder, kNan));
    const auto results =
        RunBatch(kOp, variant.attributes(), {{good, nans}, {bad, b}, {good, b}, {good, nans}});
    EXPECT_EQ(ToError(results[1].status()).index, 300);
    EXPECT_TRUE(SameBits(results[2]->front(), Solve(variant, good, b)));
  }
}

TEST_P(SolveTest, UncheckedZerosAndNansFollowIeee) {
  const Attributes unchecked = {{"lower", false}, {"check_singular", false}};
  EXPECT_EQ(Values(Run(kOp, unchecked, {Floats({1, 1, 0}), Floats({1, 1})})[0]),
            (std::vector{-kInf, kInf}));
  for (const double x : Values(Run(kOp, unchecked, {Floats({1, 1, 0}), Floats({1, 0})})[0]))
    EXPECT_TRUE(std::isnan(x));
  // A NaN pivot is no error, and it reaches only the unknowns that depend on it.
  const std::vector<double> x = Values(Solve({}, Floats({kNan, 1, 2}), Floats({1, 4})));
  EXPECT_TRUE(std::isnan(x[0]));
  EXPECT_EQ(x[1], 2);
  EXPECT_EQ(Values(Solve({.unit = true}, Floats({0, 1, 0}), Floats({3, 2}))),
            (std::vector<double>{1, 2}));
}

TEST_P(SolveTest, ANonFiniteUnknownDoesNotReachThoseSolvedBeforeIt) {
  constexpr int64_t kOrder = 70;
  for (const Variant& variant : AllVariants()) {
    const Tensor a = RandomTriangle(variant, DType::kFloat32, kOrder, random_);
    const Tensor b = RandomTensor(DType::kFloat32, {kOrder}, random_);
    const Tensor clean = Solve(variant, a, b);
    Set(b, 37, kInf);
    const Tensor x = Solve(variant, a, b);
    for (int64_t i = 0; i < kOrder; ++i) {
      const bool earlier = variant.lower != variant.trans ? i < 37 : i > 37;
      ASSERT_TRUE(earlier ? At(x, i) == At(clean, i) : !std::isfinite(At(x, i)))
          << variant.Describe() << " " << i;
    }
  }
}

ON_EVERY_BACKEND(SolveTest);

}  // namespace
}  // namespace linalgd::test
