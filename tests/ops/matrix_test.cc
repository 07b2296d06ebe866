// cholesky, cho_solve, matmul, diagonal and sum.

#include <cmath>

#include "kernels/ops/solve/triangle.h"
#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;

using MatrixTest = OpTest;
ON_EVERY_BACKEND(MatrixTest);

// One triangle of a symmetric matrix, with NaN in the other if it is full.
Tensor Symmetric(DType dtype, int64_t n, bool lower, bool packed,
                 const std::function<double(int64_t, int64_t)>& entry) {
  std::vector<double> values;
  for (int64_t line = 0; line < n; ++line) {
    for (int64_t i = 0; i < n; ++i) {
      const bool inside = lower == packed ? i >= line : i <= line;
      if (inside || !packed)
        values.push_back(inside ? entry(std::max(i, line), std::min(i, line)) : NAN);
    }
  }
  return FromValues(dtype, packed ? Shape{std::ssize(values)} : Shape{n, n},
                    [&](int64_t i) { return values[i]; });
}

// A Gaussian kernel's matrix, whose condition number is about 5 / noise.
auto Covariance(double noise) {
  return [=](int64_t i, int64_t j) {
    return std::exp(-std::pow(i - j, 2) / 8) + (i == j ? noise : 0);
  };
}

TEST_P(MatrixTest, FactorsAKnownMatrix) {
  const Tensor a = Make(kFloat64, {3, 3}, {4, 2, 8, 2, 10, 19, 8, 19, 105});
  EXPECT_EQ(Example("cholesky", {{"lower", true}}, {a})[0], (Numbers{2, 0, 0, 1, 3, 0, 4, 5, 8}));
  EXPECT_EQ(Example("cholesky", {{"lower", true}, {"packed", true}}, {a})[0],
            (Numbers{2, 1, 4, 3, 5, 8}));
  EXPECT_EQ(Example("cholesky", {{"lower", false}, {"packed", true}}, {a})[0],
            (Numbers{2, 1, 3, 4, 5, 8}));
  EXPECT_EQ(Example("cho_solve", {{"lower", true}},
                    {Floats({2, 1, 4, 3, 5, 8}), Floats({32, 79, 361})})[0],
            (Numbers{1, 2, 3}));
  EXPECT_EQ(Example("diagonal", {{"lower", false}}, {Floats({2, 1, 3, 4, 5, 8})})[0],
            (Numbers{2, 3, 8}));
}

TEST_P(MatrixTest, CholeskyPassesLapacksTestInEveryLayout) {
  for (const DType dtype : {kFloat32, kFloat64}) {
    for (int variant = 0; variant < 8; ++variant) {
      const bool lower = (variant & 1) != 0;
      const auto entry = Covariance(dtype == kFloat32 ? 1e-5 : 1e-13);
      std::vector<Tensors> jobs;
      for (const int64_t n : {0, 1, 2, 5, 33, 128, 129})
        jobs.push_back({Symmetric(dtype, n, lower, (variant & 2) != 0, entry)});
      Check("cholesky", {{"lower", lower}, {"packed", (variant & 4) != 0}}, jobs);
    }
  }
}

TEST_P(MatrixTest, ThreadsShareALargeCholesky) {
  if (!GetParam().best_cpu && !GetParam().modelled) return;  // It has no SIMD code of ours.
  const auto entry = [](int64_t i, int64_t j) {
    return std::exp(static_cast<double>(j - i) / 300);
  };
  for (const int64_t n : FullRun() ? Shape{256, 257, 530, 1025, 2048} : Shape{530}) {
    Check("cholesky", {{"lower", true}}, {{Symmetric(kFloat32, n, true, true, entry)}});
    Check("cholesky", {{"lower", true}}, {{Symmetric(kFloat64, n, true, false, entry)}});
  }
}

TEST_P(MatrixTest, TheFirstBadPivotIsNamed) {
  for (const int64_t column : {0, 7, 256, 299}) {
    for (const double bad : {0.0, -1.0, double{NAN}}) {
      const auto entry = [&](int64_t i, int64_t j) {
        return i != j ? 0 : i == column ? bad : i > column ? -1 : 1;
      };
      const Tensor a = Symmetric(kFloat32, 300, column % 2 == 0, bad < 0, entry);
      const Error error =
          ToError(RunOrFallBack("cholesky", {{"lower", column % 2 == 0}}, {a}).status());
      EXPECT_EQ(error.reason, Reason::kNotPositiveDefinite);
      EXPECT_EQ(error.index, column);
    }
  }
}

TEST_P(MatrixTest, ChoSolveIsTwoSolvesWithTheSameBitsInAnyBatch) {
  for (const DType dtype : Served({kFloat32, kFloat64})) {
    for (int variant = 0; variant < 4; ++variant) {
      const bool lower = (variant & 1) != 0;
      const int64_t n = 275;
      const Tensor factor = Symmetric(dtype, n, lower, variant < 2, Covariance(4));
      std::vector<Tensors> jobs;
      for (const Shape& shape : {Shape{n}, {n, 3}, {n, 0}, {n, 9}, {n}})
        jobs.push_back({factor, Noise(dtype, shape, random_())});
      Check("cho_solve", {{"lower", lower}}, jobs);
      const auto batched = RunBatch("cho_solve", {{"lower", lower}}, jobs);
      for (size_t i = 0; i < jobs.size(); ++i) {
        const Tensor y = Run("solve_triangular", {{"lower", lower}, {"trans", !lower}}, jobs[i])[0];
        EXPECT_TRUE(SameBits(
            batched[i]->front(),
            Run("solve_triangular", {{"lower", lower}, {"trans", lower}}, {factor, y})[0]));
      }
    }
  }
}

TEST_P(MatrixTest, ProductsOfEveryShapeOnThreads) {
  EXPECT_EQ(Example("matmul", {{"trans_a", true}},
                    {Make(kFloat32, {2, 3}, {1, 2, 3, 4, 5, 6}), Floats({1, 10})})[0],
            (Numbers{41, 52, 63}));
  if (!GetParam().best_cpu && !GetParam().modelled) return;
  for (int variant = 0; variant < 8; ++variant) {
    const DType dtype = variant < 4 ? kFloat32 : kFloat64;
    const bool trans_a = (variant & 1) != 0;
    const bool trans_b = (variant & 2) != 0;
    std::vector<Tensors> jobs;
    for (const auto& [m, k, n] : {std::array<int64_t, 3>{0, 2, 3},
                                  {2, 0, 3},
                                  {1, 1, 1},
                                  {1, 5, 4},
                                  {4, 5, 1},
                                  {3, 1, 4},
                                  {7, 9, 5},
                                  {3, 4100, 2},
                                  {2, 65, 800},
                                  variant % 3 == 0 ? std::array<int64_t, 3>{131, 300, 29}
                                                   : std::array<int64_t, 3>{29, 300, 131}}) {
      const Tensor a = Noise(dtype, trans_a ? Shape{k, m} : Shape{m, k}, 1);
      const Tensor b = Noise(dtype, trans_b ? Shape{n, k} : Shape{k, n}, 2);
      const Tensor vector = Noise(dtype, {k}, 3);
      jobs.insert(jobs.end(), {{a, b}, {a, vector}, {vector, b}, {vector, vector}});
    }
    Check("matmul", {{"trans_a", trans_a}, {"trans_b", trans_b}}, jobs);
  }
}

TEST_P(MatrixTest, SumsAlongEveryAxis) {
  EXPECT_EQ(Example("sum", {}, {Make(kInt8, {2, 2}, {127, 127, -128, -1})})[0],
            (Numbers{254, -129}));
  EXPECT_EQ(Example("sum", {}, {Floats({1, INFINITY})})[0], Numbers{INFINITY});
  for (const DType dtype : ArithmeticDTypes()) {
    for (int i = 0; i < 6; ++i) {
      const Shape shape = RandomShape(1, 4);
      Check("sum", {{"axis", Below(std::ssize(shape))}},
            {{HoldsDoubles(dtype) ? Noise(dtype, shape, i) : Edges(dtype, shape)}});
    }
  }
}

TEST_P(MatrixTest, LongSumsStayAccurateWithTheSameBitsOnAnyThreads) {
  for (const DType dtype : Served({kFloat32, kFloat64})) {
    for (const Shape& shape : {Shape{300'001}, {50'001, 3}, {70, 600}}) {
      // Equal terms make a running sum's errors all point one way.
      const Tensor x = FromValues(dtype, shape, [](int64_t i) { return i % 7 == 0 ? 0.3 : 0.1; });
      const Attributes first = {{"axis", int64_t{0}}};
      UseThreads(1);
      const Tensor alone = Run("sum", first, {x})[0];
      UseThreads(3);
      Check("sum", first, {{x}});
      EXPECT_TRUE(SameBits(Run("sum", first, {x})[0], alone));
    }
  }
}

TEST(Matrix, BadStepsAreRefused) {
  using enum Reason;
  EXPECT_EQ(Refusal("cholesky", {}, {{kFloat32, {2, 2}}}), kBadAttribute);
  EXPECT_EQ(Refusal("cholesky", {{"lower", true}}, {{kFloat32, {2, 3}}}), kBadShape);
  EXPECT_EQ(Refusal("cholesky", {{"lower", true}}, {{kFloat32, {4}}}), kBadShape);
  EXPECT_EQ(Refusal("cho_solve", {{"lower", true}}, {{kFloat32, {6}}, {kFloat32, {2}}}), kBadShape);
  EXPECT_EQ(Refusal("matmul", {}, {{kFloat32, {2, 3}}, {kFloat32, {2, 3}}}), kBadShape);
  EXPECT_EQ(Refusal("matmul", {}, {{kFloat32, {}}, {kFloat32, {1}}}), kBadShape);
  EXPECT_EQ(Refusal("matmul", {}, {{kFloat32, {int64_t{1} << 31}}, {kFloat32, {int64_t{1} << 31}}}),
            kTooLarge);
  const TensorSpec vast{kFloat32, {50'000, 50'000}};
  EXPECT_EQ(Refusal("matmul", {}, {vast, vast}), kTooLarge);
  EXPECT_EQ(Refusal("cholesky", {{"lower", true}}, {vast}), kTooLarge);
  EXPECT_EQ(Refusal("diagonal", {}, {{kInt8, {6}}}), kBadAttribute);
  EXPECT_EQ(Refusal("sum", {}, {{kInt8, {}}}), kBadShape);
}

}  // namespace
}  // namespace linalgd::test
