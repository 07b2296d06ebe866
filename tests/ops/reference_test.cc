// The references of the inexact operations, as the audits use them: no input may make one fail a
// right answer, and none may hide a wrong answer to an ordinary input.
#include <climits>
#include <cmath>

#include "kernels/ops/catalog.h"
#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;

class ReferenceTest : public OpTest {
 protected:
  // Ordinary, graded, tiny or huge numbers, now and then with zeros, infinities and NaNs.
  Tensor Hostile(DType dtype, const Shape& shape) {
    const FloatFormat& format = FormatOf(dtype);
    const int64_t range = 2 - format.min_exponent;
    const int64_t spread = std::array<int64_t, 4>{0, 4, range / 4, range}[Below(4)];
    const int64_t centre =
        std::array<int64_t, 6>{0, 0, -range, -range / 2, range / 2, range - 4}[Below(6)];
    const int64_t rarity = std::array<int64_t, 4>{5, 200, INT_MAX, INT_MAX}[Below(4)];
    const bool constant = Below(8) == 0;
    Random random(random_());
    return FromValues(dtype, shape, [&](int64_t) {
      if (Below(rarity) == 0) return std::array<double, 4>{0, HUGE_VAL, -HUGE_VAL, NAN}[Below(4)];
      if (constant) return std::ldexp(0.1, static_cast<int>(centre));
      return std::ldexp(random.Real(), static_cast<int>(centre + Below(2 * spread + 1) - spread));
    });
  }

  static std::string Shown(const Tensors& tensors) {
    std::string text;
    for (const Tensor& tensor : tensors) text += testing::PrintToString(NumbersOf(tensor)) + "\n";
    return text;
  }

  // Repeats an operation on what `draw` gives. Some of the results must be judged too.
  void ExpectNoFalseAlarm(const std::string& op,
                          const std::function<std::pair<Attributes, Tensors>(DType)>& draw) {
    const int rounds = FullRun()             ? (GetParam().best_cpu ? 40'000 : 3000)
                       : GetParam().modelled ? 40
                                             : 300;
    for (const DType dtype : FindOp(op)->dtypes) {
      int judged = 0;
      int ran = 0;
      for (int round = 0; round < rounds && IsFloat(dtype); ++round) {
        const auto [attributes, inputs] = draw(dtype);
        if (!Serves(op, attributes, inputs)) continue;
        const absl::StatusOr<Tensors> outputs = RunBatch(op, attributes, {inputs}).front();
        if (!outputs.ok()) continue;
        const Verdict verdict = Judged(op, attributes, inputs, *outputs);
        ASSERT_NE(verdict, Verdict::kFail)
            << op << " of " << ToString(inputs[0].spec) << ", round " << round << ": "
            << Shown(inputs) << "gives " << Shown(*outputs);
        ASSERT_NE(Judged(op, attributes, inputs, *outputs, Sampler(100, round)), Verdict::kFail);
        ++ran;
        judged += verdict == Verdict::kPass ? 1 : 0;
      }
      EXPECT_GE(8 * judged, ran) << Name(dtype);
    }
  }

  Tensors System(DType dtype) {
    const int64_t n = 1 + Below(Below(4) == 0 ? 70 : 6);
    return {Hostile(dtype, Below(2) == 0 ? Shape{n, n} : Shape{n * (n + 1) / 2}),
            Hostile(dtype, {n, 1 + Below(3)})};
  }
  int64_t Side() { return 1 + Below(Below(12) == 0 ? 45 : 6); }
  bool Coin() { return Below(2) == 0; }
};
ON_EVERY_BACKEND(ReferenceTest);

TEST_P(ReferenceTest, NoSolveTripsIt) {
  ExpectNoFalseAlarm("solve_triangular", [&](DType dtype) {
    const Attributes attributes = {
        {"lower", Coin()}, {"trans", Coin()}, {"unit_diagonal", Coin()}, {"check_singular", false}};
    return std::pair(attributes, System(dtype));
  });
  ExpectNoFalseAlarm("cho_solve", [&](DType dtype) {
    return std::pair(Attributes{{"lower", Coin()}}, System(dtype));
  });
}

// D H D for a diagonal D, where H is barely positive definite or, like Hilbert's, not even that.
TEST_P(ReferenceTest, NoFactorTripsIt) {
  ExpectNoFalseAlarm("cholesky", [&](DType dtype) {
    const int64_t n = 1 + Below(Below(40) == 0 ? 300 : 12);
    const Tensor scales = Hostile(dtype, {n});
    const double shift = std::ldexp(1, -static_cast<int>(Below(50)));
    const auto root = [&](int64_t i) { return std::sqrt(std::abs(Reader(scales).Real(i))); };
    const Tensor a = FromValues(dtype, {n, n}, [&](int64_t at) {
      const int64_t i = at / n;
      const int64_t j = at % n;
      return root(i) * root(j) * (1 / static_cast<double>(i + j + 1) + (i == j ? shift : 0));
    });
    return std::pair(Attributes{{"lower", Coin()}, {"packed", Coin()}}, Tensors{a});
  });
}

TEST_P(ReferenceTest, NoProductOrSumTripsIt) {
  ExpectNoFalseAlarm("matmul", [&](DType dtype) {
    const int64_t k = Below(Below(8) == 0 ? 2200 : 20);
    return std::pair(Attributes{},
                     Tensors{Hostile(dtype, {1 + Below(4), k}), Hostile(dtype, {k, 1 + Below(4)})});
  });
  for (const char* op : {"sum", "mean", "logsumexp"}) {
    ExpectNoFalseAlarm(op, [&](DType dtype) {
      return std::pair(Attributes{{"axis", Below(2)}},
                       Tensors{Hostile(dtype, {1 + Below(3), Below(Below(8) == 0 ? 3000 : 40)})});
    });
  }
}

TEST_P(ReferenceTest, NoEliminationTripsIt) {
  for (const std::string op : {"solve", "inv", "slogdet", "lu_factor", "lu_solve"}) {
    ExpectNoFalseAlarm(op, [&](DType dtype) {
      const int64_t n = Side();
      Tensors inputs = {Hostile(dtype, {n, op == "lu_factor" ? Side() : n})};
      if (op == "lu_solve")
        inputs.push_back(FromBits(kInt32, {n}, [&](int64_t) { return Below(n); }));
      if (op.ends_with("solve")) inputs.push_back(Hostile(dtype, {n, 1 + Below(2)}));
      return std::pair(op == "lu_solve" ? Attributes{{"trans", Coin()}} : Attributes{}, inputs);
    });
  }
}

TEST_P(ReferenceTest, NoOrthogonalFactorTripsIt) {
  const auto any = [&](DType dtype) { return Tensors{Hostile(dtype, {Side(), Side()})}; };
  ExpectNoFalseAlarm("qr", [&](DType dtype) {
    return std::pair(Attributes{{"mode", std::array{"reduced", "complete", "r"}[Below(3)]}},
                     any(dtype));
  });
  ExpectNoFalseAlarm("svd", [&](DType dtype) {
    return std::pair(Attributes{{"vectors", Coin()}, {"full_matrices", Coin()}}, any(dtype));
  });
  ExpectNoFalseAlarm("eigh", [&](DType dtype) {
    return std::pair(Attributes{{"lower", Coin()}, {"vectors", Coin()}},
                     Tensors{Hostile(dtype, Shape(2, Side()))});
  });
  ExpectNoFalseAlarm("lstsq", [&](DType dtype) {
    Tensors inputs = any(dtype);
    inputs.push_back(Hostile(dtype, {inputs[0].spec.shape[0], Below(3)}));
    return std::pair(Coin() ? Attributes{} : Attributes{{"rcond", 0.3 * Below(2)}}, inputs);
  });
}

TEST_P(ReferenceTest, AColumnOfSubnormalNumbersKeepsItsNorm) {
  for (const auto& [dtype, unit] :
       {std::pair(kFloat32, 0x1p-140), std::pair(kFloat64, 0x1p-1060)}) {
    const Tensor a = Make(dtype, {2, 1}, {3 * unit, 4 * unit});
    if (!Serves("qr", {}, {a})) continue;
    const Tensors factors = Run("qr", {}, {a});
    EXPECT_NEAR(At(factors[0], 1), -0.8, 1e-6);
    EXPECT_EQ(At(factors[1], 0), -5 * unit);
  }
}

TEST_P(ReferenceTest, EigenvaluesKeepTheirDigitsAcrossHundredsOfOrdersOfMagnitude) {
  const Tensor a =
      Make(kFloat64, {4, 4},
           {-1.98358e57, 9.10936e-128, 9.18858e-300, -7.40351e26, 0, 2.12004e129, -1.26954e271,
            -8.08463e176, 0, 0, 3.13343e-293, -5.44254e-301, 0, 0, 0, -3.49736e68});
  const Attributes attributes = {{"lower", false}, {"vectors", false}};
  if (!Serves("eigh", attributes, {a})) return;
  EXPECT_NEAR(At(Run("eigh", attributes, {a})[0], 3) / 1.26954e271, 1, 1e-14);
}

TEST_P(ReferenceTest, NoChangeOfAFactorTripsIt) {
  for (const int64_t added : {0, 1}) {
    ExpectNoFalseAlarm(added == 0 ? "cholesky_update" : "cholesky_append", [&](DType dtype) {
      const int64_t n = Side();
      Attributes attributes = {{"lower", Coin()}};
      if (added == 0) attributes["downdate"] = Coin();
      return std::pair(attributes,
                       Tensors{Hostile(dtype, Coin() ? Shape{n, n} : Shape{n * (n + 1) / 2}),
                               Hostile(dtype, {n + added})});
    });
  }
}

TEST_P(ReferenceTest, NoSearchTripsIt) {
  ExpectNoFalseAlarm("nearest", [&](DType dtype) {
    const int64_t d = 1 + Below(Coin() ? 3 : 40);
    const int64_t p = 1 + Below(20);
    const Attributes attributes = {
        {"metric", std::array{"l2", "inner_product", "cosine"}[Below(3)]}, {"k", 1 + Below(p)}};
    return std::pair(attributes,
                     Tensors{Hostile(dtype, {1 + Below(7), d}), Hostile(dtype, {p, d})});
  });
  ExpectNoFalseAlarm("cdist", [&](DType dtype) {
    const int64_t d = Below(Coin() ? 3 : 70);
    return std::pair(Attributes{{"metric", std::array{"l2", "inner_product", "cosine"}[Below(3)]}},
                     Tensors{Hostile(dtype, {Side(), d}), Hostile(dtype, {Side(), d})});
  });
}

// A NaN excuses what is computed from it, but must not excuse itself.
TEST_P(ReferenceTest, OneWrongElementOrNanOfAnOrdinaryResultFails) {
  for (const std::string op : {"solve_triangular",
                               "cho_solve",
                               "cholesky",
                               "matmul",
                               "sum",
                               "nearest",
                               "mean",
                               "logsumexp",
                               "cdist",
                               "solve",
                               "inv",
                               "slogdet",
                               "lu_factor",
                               "lu_solve",
                               "qr",
                               "eigh",
                               "svd",
                               "lstsq",
                               "cholesky_update",
                               "cholesky_append"}) {
    for (const TestCase& test : FindOp(op)->reference.cases(kFloat32, /*thorough=*/false)) {
      if (test.fault_index || test.inputs[0].spec.elements() > 1400) continue;
      // The singular values that it drops loosen lstsq's bound by their own size.
      if (test.attributes.contains("rcond")) continue;
      if (!Serves(op, test.attributes, test.inputs)) continue;
      const Tensors outputs = Run(op, test.attributes, test.inputs);
      SCOPED_TRACE(absl::StrCat(op, " ", ToString(test.inputs.back().spec)));
      const Tensor& result = outputs[op == "nearest" || op == "slogdet" ? 1 : 0];
      const int64_t position = Below(result.spec.elements());
      if (!std::isfinite(At(result, position))) continue;
      for (const double wrong : {static_cast<double>(At(result, position)) + 0.125, 0.0 + NAN}) {
        Set(result, position, wrong);
        EXPECT_EQ(Judged(op, test.attributes, test.inputs, outputs), Verdict::kFail) << position;
      }
      for (int64_t i = 0; i < result.spec.elements(); ++i) Set(result, i, NAN);
      EXPECT_EQ(Judged(op, test.attributes, test.inputs, outputs, Sampler(1)), Verdict::kFail);
    }
  }
}

TEST_P(ReferenceTest, AnInfinityOrANanInTheInputExcusesOnlyTheRightAnswer) {
  const auto filled = [](const Shape& shape, double value) {
    return FromValues(kFloat32, shape, [&](int64_t) { return value; });
  };
  const auto expect_only_right = [&](const char* op, const Tensors& inputs, double wrong) {
    if (!Serves(op, {}, inputs)) return;
    const Tensors outputs = Run(op, {}, inputs);
    EXPECT_EQ(Judged(op, {}, inputs, outputs), Verdict::kPass) << op;
    Set(outputs.back(), 0, wrong);
    EXPECT_EQ(Judged(op, {}, inputs, outputs), Verdict::kFail) << op << " " << wrong;
  };
  expect_only_right("sum", {filled({2}, HUGE_VAL)}, -HUGE_VAL);
  expect_only_right("sum", {filled({2}, HUGE_VAL)}, NAN);
  expect_only_right("nearest", {filled({1, 2}, 1), filled({1, 2}, NAN)}, 0);
}

TEST_P(ReferenceTest, AProductTooLongForItsBoundToMeanAnythingIsSkipped) {
  const Tensors inputs = {Noise(kFloat32, {1, 100'000}, 1), Noise(kFloat32, {100'000, 1}, 2)};
  if (!Serves("matmul", {}, inputs)) return;
  EXPECT_EQ(Judged("matmul", {}, inputs, Run("matmul", {}, inputs)), Verdict::kSkipped);
}

TEST(Sampler, StopsALongJudgementAtItsDeadline) {
  Sampler sampler(Sampler::kEverything, 0, nullptr, Clock::now());
  int64_t judged = 0;
  sampler.Each(1'000'000, 1000, [&](int64_t) { return PassIf(++judged > 0); });
  EXPECT_TRUE(sampler.cancelled());
  EXPECT_LT(judged, 2000);
}

TEST(Sampler, TakesTheLastPositionAndAboutAsMuchAsItMay) {
  std::vector<int64_t> positions;
  const auto note = [&](int64_t i) {
    positions.push_back(i);
    return Verdict::kPass;
  };
  Sampler(100, 7).Each(1'000'000, 10, note);
  EXPECT_EQ(positions.size(), 10);
  EXPECT_EQ(positions.back(), 999'999);
  EXPECT_EQ(std::ranges::adjacent_find(positions, std::greater_equal()), positions.end());
  const std::vector<int64_t> first = std::exchange(positions, {});
  Sampler(100, 7).Each(1'000'000, 10, note);
  EXPECT_EQ(std::exchange(positions, {}), first);
  Sampler().Each(3, int64_t{1} << 60, note);
  EXPECT_EQ(positions, (std::vector<int64_t>{0, 1, 2}));
}

}  // namespace
}  // namespace linalgd::test
