#include <cmath>

#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;
using Table = std::vector<Numbers>;

constexpr std::array kMetrics = {"l2", "inner_product", "cosine"};

Attributes Asking(const char* metric, int64_t k) { return {{"metric", metric}, {"k", k}}; }

Tensor Rows(const Tensor& x, int64_t first, int64_t count) {
  const int64_t width = x.spec.shape[1];
  return FromBits(x.spec.dtype, {count, width},
                  [&](int64_t i) { return BitsAt(x, first * width + i); });
}

class NearestTest : public OpTest {
 protected:
  Tensor Cloud(int64_t count, int64_t d, double offset, double scale) {
    const Tensor noise = Noise(kFloat32, {count, d}, random_());
    return FromValues(kFloat32, {count, d}, [&](int64_t i) {
      return offset + scale * static_cast<double>(At(noise, i));
    });
  }

  // A lone query meets every point directly, so this also proves the filter that many go through.
  void ExpectSameAsAlone(const Attributes& attributes, const Tensor& queries, const Tensor& points,
                         const std::optional<Tensor>& mask = {}) {
    Tensors all = {queries, points};
    if (mask) all.push_back(*mask);
    if (!Serves("nearest", attributes, all)) return;
    std::vector<Tensors> jobs(queries.spec.shape[0], all);
    for (int64_t q = 0; q < std::ssize(jobs); ++q) jobs[q][0] = Rows(queries, q, 1);
    const Tensors together = Run("nearest", attributes, all);
    const auto batched = RunBatch("nearest", attributes, jobs);
    for (int64_t q = 0; q < std::ssize(jobs); ++q) {
      const Tensors alone = Run("nearest", attributes, jobs[q]);
      for (const int output : {0, 1}) {
        ASSERT_TRUE(SameBits(alone[output], Rows(together[output], q, 1)))
            << ToString(attributes.at("metric")) << q;
        ASSERT_TRUE(SameBits(alone[output], (*batched[q])[output]));
      }
    }
  }
};
ON_EVERY_BACKEND(NearestTest);

TEST_P(NearestTest, RanksBestFirstWithTiesToTheLowestIndexAndNanLast) {
  const Tensor query = Make(kFloat32, {1, 2}, {3, 4});
  const Tensor points = Make(kFloat32, {6, 2}, {NAN, 0, 0, 0, 6, 8, 3, 4, -3, -4, 3, 4});
  const Table indices = {{3, 5, 1, 2, 4, 0}, {2, 3, 5, 1, 4, 0}, {2, 3, 5, 1, 4, 0}};
  const Table scores = {{0, 0, 25, 25, 100}, {50, 25, 25, 0, -25}, {1, 1, 1, 0, -1}};
  for (size_t i = 0; i < kMetrics.size(); ++i) {
    Table found = Example("nearest", Asking(kMetrics[i], 6), {query, points});
    EXPECT_TRUE(std::isnan(found[1].back()));
    found[1].pop_back();
    EXPECT_EQ(found, (Table{indices[i], scores[i]}));
  }
}

TEST_P(NearestTest, RandomShapesFollowTheDefinition) {
  for (const DType dtype : {kFloat16, kBfloat16, kFloat32}) {
    for (const char* metric : kMetrics) {
      for (const int64_t d : {1, 3, 16, 37}) {
        const int64_t k = 1 + Below(9);
        const Tensor points = Noise(dtype, {k + Below(90), d}, random_());
        Check("nearest", Asking(metric, k),
              {{Noise(dtype, {Below(30), d}, 1), points},
               {Noise(dtype, {0, d}, 1), points},
               {Noise(dtype, {2, d}, 2), Noise(dtype, {k, d}, 3)}});
      }
    }
  }
}

TEST_P(NearestTest, DataFarFromTheOriginKeepsItsTrueNeighbours) {
  const Tensor near = Cloud(150, 20, 1e4, 0.01);
  const Tensor far = Cloud(150, 20, -1e4, 0.01);
  // Two clusters, so that no centre is close to both.
  const Tensor points = FromBits(
      kFloat32, {300, 20}, [&](int64_t i) { return BitsAt(i < 3000 ? near : far, i % 3000); });
  Check("nearest", Asking("l2", 3),
        {{Cloud(9, 20, 1e4, 0.01), points}, {Cloud(9, 20, -1e4, 0.01), points}});
  EXPECT_EQ(Example("nearest", {}, {Rows(points, 147, 6), points}),
            (Table{{147, 148, 149, 150, 151, 152}, Numbers(6, 0)}));
  // These cosines all round to 1 in float32.
  const Tensor wide = Cloud(300, 20, 1e4, 1);
  EXPECT_EQ(Example("nearest", Asking("cosine", 1), {Rows(wide, 147, 6), wide})[0],
            (Numbers{147, 148, 149, 150, 151, 152}));
}

TEST_P(NearestTest, AQueryHasTheSameBitsAloneAndAmongOthers) {
  const int64_t p = GetParam().modelled ? 300 : 700;
  for (const char* metric : kMetrics) {
    for (const auto& [offset, scale] : {std::pair{0.0, 1.0},
                                        {1e4, 1.0},
                                        {1.0, 1e-6},
                                        {0.0, 1e-22},
                                        {0.0, 1e-15},
                                        {0.0, 3e14},
                                        {0.0, 1e19},
                                        {1e38, 1e38}}) {
      SCOPED_TRACE(absl::StrCat(offset, " + ", scale));
      ExpectSameAsAlone(Asking(metric, 1 + Below(4)), Cloud(7, 27, offset, scale),
                        Cloud(p, 27, offset, scale));
      ExpectSameAsAlone(Asking(metric, 2), Cloud(7, 5, 0, 1), Cloud(p, 5, offset, scale));
    }
    for (const int64_t d : {1, 2, 3, 9})
      ExpectSameAsAlone(Asking(metric, 5), Edges(kFloat32, {26, d}), Edges(kFloat32, {p, d}));
  }
}

TEST_P(NearestTest, ThreadsShareThePointsOrTheQueries) {
  const int64_t many = GetParam().modelled ? 50 : 5000;
  for (const auto& [m, p] : {std::pair<int64_t, int64_t>{6, many}, {many, 6}}) {
    const Tensors job = {Cloud(m, 70, 0, 1), Cloud(p, 70, 0, 1)};
    UseThreads(1);
    const Tensors alone = Run("nearest", Asking("l2", 3), job);
    UseThreads(3);
    EXPECT_TRUE(std::ranges::equal(Run("nearest", Asking("l2", 3), job), alone, SameBits));
    Check("nearest", Asking("l2", 3), {job});
  }
}

// Lattice points have many ties, and ones near each other far from the origin test the margins.
TEST_P(NearestTest, ManyPointsKeepTheirOrderThroughBoundsAndSlices) {
  for (const double offset : {0, 300}) {
    const auto lattice = [&](int64_t count) {
      return FromValues(kFloat32, {count, 6},
                        [&](int64_t) { return offset + static_cast<double>(Below(4)) / 16; });
    };
    const Tensor points = lattice(4500);
    for (const char* metric : {"l2", "inner_product"}) {
      for (const int64_t k : {1, 300}) {
        const Tensor queries = lattice(5);
        Check("nearest", Asking(metric, k), {{queries, points}, {lattice(1), lattice(700)}});
        ExpectSameAsAlone(Asking(metric, k), queries, points);
      }
    }
  }
}

// Rows this long have codes, and the fixture compares the answers with and without them.
TEST_P(NearestTest, ScreensNeverRuleOutANeighbour) {
  if (GetParam().modelled) return Check("nearest", {}, {{Cloud(1, 40, 0, 1), Cloud(9, 40, 0, 1)}});
  constexpr int64_t kD = 40;
  using Value = std::function<double(int64_t row, double noise)>;
  const std::vector<Value> kinds = {
      [](int64_t, double noise) { return noise; },
      [](int64_t, double noise) { return 1e4 + noise; },
      [](int64_t, double noise) { return 1e-20 * noise; },
      [](int64_t, double noise) { return 1e-42 * noise; },
      [](int64_t, double noise) { return 3e38 * noise; },
      [](int64_t, double noise) { return std::round(noise); },
      [](int64_t, double noise) { return 1 / (noise + 0x1p-30); },
      [](int64_t row, double noise) { return 1e4 * static_cast<double>(row % 3) + noise; },
      [](int64_t row, double noise) { return row % 10 == 7 ? noise : 0; },
      [](int64_t row, double noise) { return std::ldexp(noise, row % 240 - 120); },
      [](int64_t row, double noise) {
        return noise < 0.99 ? noise : row % 2 == 0 ? NAN : INFINITY;
      }};
  for (const Value& kind : kinds) {
    SCOPED_TRACE(&kind - kinds.data());
    const auto rows = [&](int64_t count) {
      const Tensor noise = Noise(kFloat32, {count, kD}, random_());
      return FromValues(kFloat32, {count, kD},
                        [&](int64_t i) { return kind(i / kD, static_cast<double>(At(noise, i))); });
    };
    const Tensor points = rows(1100);
    const Tensor mask = FromBits(kBool, {1100}, [&](int64_t) { return Below(2); });
    for (const char* metric : kMetrics) {
      const Attributes asking = Asking(metric, 1 + Below(12));
      ExpectSameAsAlone(asking, rows(18), points);
      ExpectSameAsAlone(asking, rows(6), points, mask);
      // What one job's mask allows says nothing of the other's.
      const std::vector<Tensors> jobs = {{rows(1), points, mask}, {rows(8), points}};
      EXPECT_TRUE(std::ranges::equal(*RunBatch("nearest", asking, jobs)[0],
                                     Run("nearest", asking, jobs[0]), SameBits));
    }
  }
}

TEST(Nearest, BadStepsAreRefused) {
  const TensorSpec points{kFloat32, {5, 2}};
  EXPECT_EQ(Refusal("nearest", Asking("l2", 6), {points, points}), Reason::kBadAttribute);
  EXPECT_EQ(Refusal("nearest", Asking("l2", 0), {points, points}), Reason::kBadAttribute);
  EXPECT_EQ(Refusal("nearest", Asking("l1", 1), {points, points}), Reason::kBadAttribute);
  EXPECT_EQ(Refusal("nearest", {}, {{kFloat32, {5, 3}}, points}), Reason::kBadShape);
  const TensorSpec many{kFloat32, {10'000'000, 1}};
  EXPECT_EQ(Refusal("nearest", {}, {many, many}), Reason::kTooLarge);
  const TensorSpec wide{kFloat16, {2, 24'000'000}};
  EXPECT_EQ(Refusal("nearest", {}, {wide, wide}), Reason::kTooLarge);
  EXPECT_EQ(Refusal("nearest", {}, {{kFloat16, {5, 2}}, points}), Reason::kBadDtype);
}

}  // namespace
}  // namespace linalgd::test
