// Stacks: no matrix's result depends on its place, its neighbours or its batch.
#include <cmath>
#include <cstring>

#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;

// Past two of the widest vectors.
constexpr int64_t kMatrices = 35;

struct Step {
  const char* op;
  Attributes attributes;
  bool with_b = false;
};

class StacksTest : public OpTest {
 protected:
  // Positive definite from either triangle. With `shifted`, its rows are rotated, so LU must pivot.
  Tensor Matrices(DType dtype, int64_t count, int64_t n, bool shifted = false) {
    Random random(random_());
    return FromValues(dtype, {count, n, n}, [&](int64_t at) {
      const int64_t row = (at / n + (shifted ? at / n / n : 0)) % n;
      return random.Real() + (row == at % n ? static_cast<double>(n + 1) : 0);
    });
  }

  static Tensor MatrixOf(const Tensor& stack, int64_t matrix) {
    const TensorSpec core{stack.spec.dtype,
                          Shape(stack.spec.shape.begin() + 1, stack.spec.shape.end())};
    return {core, Bytes::Borrow(stack.bytes.data() + matrix * core.bytes(), core.bytes())};
  }

  // The matrices run as a stack, as a batch of jobs, and some of them alone.
  void ExpectSameBitsAnywhere(const Step& step, const Tensors& stacks) {
    SCOPED_TRACE(absl::StrCat(step.op, " of ", ToString(stacks.back().spec)));
    const Tensors whole = Run(step.op, step.attributes, stacks);
    ASSERT_EQ(Judged(step.op, step.attributes, stacks, whole, Sampler(1 << 14)), Verdict::kPass);
    std::vector<Tensors> jobs(stacks[0].spec.shape[0]);
    for (size_t i = 0; i < jobs.size(); ++i) {
      for (const Tensor& stack : stacks) jobs[i].push_back(MatrixOf(stack, i));
    }
    auto batch = RunBatch(step.op, step.attributes, jobs);
    const int64_t lone = Below(std::ssize(jobs));
    batch[lone] = Run(step.op, step.attributes, jobs[lone]);
    for (size_t i = 0; i < jobs.size(); ++i) {
      for (size_t output = 0; output < whole.size(); ++output)
        ASSERT_TRUE(SameBits(batch[i].value()[output], MatrixOf(whole[output], i))) << i;
    }
  }
};
ON_EVERY_CPU_TARGET(StacksTest);

TEST_P(StacksTest, EveryOrderGivesTheSameBitsAnywhere) {
  for (int64_t n = 1; n <= 33; ++n) {
    const bool odd = Below(2) == 0;
    const bool other = Below(2) == 0;
    const std::vector<Step> steps = {
        {"cholesky", {{"lower", odd}}},
        {"solve_triangular", {{"lower", odd}, {"trans", other}, {"unit_diagonal", n < 6}}, true},
        {"cho_solve", {{"lower", other}}, true},
        {"matmul", {{"trans_a", odd}}, true},
        {"solve", {}, true},
        {"lu_factor"},
        {"inv"},
        {"slogdet"}};
    for (const DType dtype : {kFloat32, kFloat64}) {
      for (const Step& step : steps) {
        if (n > 9 && n < 31 && !FullRun() && Below(4) != 0) continue;
        Tensors stacks = {Matrices(dtype, kMatrices, n, !step.attributes.contains("lower"))};
        if (step.with_b)
          stacks.push_back(Noise(dtype, {kMatrices, n, 1 + Below(other ? 3 : 20)}, random_()));
        ASSERT_NO_FATAL_FAILURE(ExpectSameBitsAnywhere(step, stacks));
      }
    }
  }
}

TEST_P(StacksTest, SolvesAgainstOneLuFactorHaveTheSameBitsInABatch) {
  for (const int64_t n : {9, 150}) {
    const Tensor stack = Matrices(kFloat32, 2, n, /*shifted=*/true);
    const Tensors factor = Run("lu_factor", {}, {MatrixOf(stack, 1)});
    for (const bool trans : {false, true}) {
      std::vector<Tensors> jobs(kMatrices, factor);
      for (Tensors& job : jobs) job.push_back(Noise(kFloat32, {n}, random_()));
      const auto batch = RunBatch("lu_solve", {{"trans", trans}}, jobs);
      for (size_t i = 0; i < jobs.size(); ++i)
        ASSERT_TRUE(SameBits(batch[i].value()[0], Run("lu_solve", {{"trans", trans}}, jobs[i])[0]));
    }
  }
}

TEST_P(StacksTest, TheFirstBadMatrixFailsItsOwnJobOrUncheckedSpoilsOnlyItself) {
  constexpr int64_t kCount = 600;  // Several groups.
  for (const int64_t n : {3, 33}) {
    const Tensor good = Matrices(kFloat64, kCount, n);
    const Tensor bad = FromValues(kFloat64, good.spec.shape, [&, a = Reader(good)](int64_t at) {
      return (at / n / n == 301 || at / n / n == 599) && at / n % n == n - 1 ? 0 : a.Real(at);
    });
    for (Step step : {Step{"cholesky", {{"lower", true}}}, Step{"inv"}}) {
      const auto batch = RunBatch(step.op, step.attributes, {{bad}, {good}});
      const Error error = ToError(batch[0].status());
      EXPECT_EQ(error.matrix, 301) << step.op;
      EXPECT_EQ(error.index, n - 1) << step.op;
      step.attributes["check_singular"] = false;
      const Tensor unchecked = Run(step.op, step.attributes, {bad})[0];
      for (int64_t i = 0; i < kCount; ++i) {
        const Tensor result = MatrixOf(unchecked, i);
        if (i == 301 || i == 599) {
          EXPECT_FALSE(std::isfinite(result.values<double>().back())) << step.op;
        } else {
          ASSERT_TRUE(SameBits(result, MatrixOf(batch[1].value()[0], i))) << step.op << i;
        }
      }
    }
  }
}

}  // namespace
}  // namespace linalgd::test
