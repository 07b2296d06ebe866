// What the kernels load and compute on each core, by the model's counters, on a chip with as many
// cores as an Ascend 910B1.

#include <cmath>
#include <iostream>

#include "server/engine/schedule/batch.h"
#include "tests/ascend/ascend_test.h"

namespace linalgd::test {
namespace {

using enum DType;
using standin::CoreKind;

// The last batch, over all the cores.
struct Totals {
  // `least_allocation` tells a large tensor and its copies from everything else.
  explicit Totals(int64_t least_allocation) {
    const standin::Counters counters = standin::LastBatch();
    launches = counters.launches;
    for (const auto& [core, counts] : counters.cores) {
      const bool cube = core.first == CoreKind::kCube;
      ++(cube ? cube_cores : vector_cores);
      (cube ? cube_multiply_adds : vector_multiply_adds) += counts.multiply_adds;
      loaded += counts.loaded_bytes(least_allocation);
      most_loaded_by_a_core = std::max(most_loaded_by_a_core, counts.loaded_bytes());
      instructions += counts.instructions;
    }
  }

  double cube_share() const {
    return static_cast<double>(cube_multiply_adds) / (cube_multiply_adds + vector_multiply_adds);
  }

  int64_t launches = 0;
  int64_t cube_cores = 0;
  int64_t vector_cores = 0;
  int64_t cube_multiply_adds = 0;
  int64_t vector_multiply_adds = 0;
  int64_t loaded = 0;
  int64_t most_loaded_by_a_core = 0;  // From anywhere.
  int64_t instructions = 0;
};

class CountersTest : public AscendTest {
 protected:
  void SetUp() override {
    Set("CORES", "24");
    card_ = std::move(OpenCards({0})[0]);
    stream_ = ValueOrThrow(card_->NewStream());
  }

  void TearDown() override {
    cache_.Clear();
    stream_.reset();
    card_.reset();
    AscendTest::TearDown();
  }

  ResidentId Keep(const std::string& id, const Tensor& tensor) {
    ThrowIfFailed(store_.Keep(kDefaultTenant, {{Resident{id, tensor}}}));
    return {id};
  }

  // The jobs' first results. The last job is audited.
  std::vector<Tensor> RunBatch(const std::vector<Job>& jobs) {
    std::deque<Plan> plans;
    std::vector<BatchJob> members;
    members.reserve(jobs.size());
    for (const Job& job : jobs)
      members.push_back({&plans.emplace_back(ValueOrThrow(MakePlan(job, store_)))});
    members.back().audit = AuditSample{.work = 1 << 21};
    Batch batch(*card_, cache_, store_);
    ThrowIfFailed(batch.Run(members, {}, *stream_).status());
    EXPECT_EQ(batch.audit(jobs.size() - 1).Overall(), Verdict::kPass);
    std::vector<Tensor> results(jobs.size());
    for (size_t i = 0; i < jobs.size(); ++i)
      results[i] = ValueOrThrow(batch.Collect(i)).tensors.at(0);
    return results;
  }

  static Job JobOf(const std::string& op, const Attributes& attributes,
                   std::vector<InputSource> inputs,
                   const std::vector<std::string>& outputs = {"result"}) {
    Job job{.steps = {{op, {}, outputs, attributes}}, .returns = outputs};
    for (InputSource& input : inputs) {
      job.steps[0].inputs.push_back(absl::StrCat("in", job.inputs.size()));
      job.inputs.push_back({job.steps[0].inputs.back(), std::move(input)});
    }
    return job;
  }

  DeviceCache cache_{1 << 29};
  Store store_{1 << 29, [this](const std::string& id) { cache_.Erase(id); }};

 private:
  std::unique_ptr<Device> card_;
  std::unique_ptr<Stream> stream_;
};

TEST_F(CountersTest, ABatchOfLargeSolvesIsOnePassOnTheCube) {
  constexpr int64_t kOrder = 4096;
  constexpr int64_t kTriangleBytes = 4 * kOrder * (kOrder + 1) / 2;
  const std::vector<Variant> two = {{.lower = true},
                                    {.lower = true, .trans = true, .unit = true, .packed = false}};
  for (const Variant& variant : FullRun() ? AllVariants() : two) {
    SCOPED_TRACE(variant.Describe());
    const ResidentId a = Keep("a", RandomTriangle(variant, kFloat32, kOrder, random_));
    std::vector<Job> jobs = {SolveJob(a, RandomTensor(kFloat32, {kOrder}, random_), variant)};
    const Tensor first = RunBatch(jobs)[0];
    EXPECT_LE(Totals(kTriangleBytes).launches, 40);
    for (const size_t count : {1, 32, 64}) {
      while (jobs.size() < count)
        jobs.push_back(SolveJob(a, RandomTensor(kFloat32, {kOrder}, random_), variant));
      EXPECT_TRUE(SameBits(RunBatch(jobs)[0], first));
      const Totals totals(kTriangleBytes);
      const double passes = static_cast<double>(totals.loaded) / kTriangleBytes;
      const double most = static_cast<double>(totals.most_loaded_by_a_core) / kTriangleBytes;
      std::cout << variant.Describe() << ", " << count << " jobs: " << passes << " passes, "
                << totals.cube_share() << " on the cube, " << most << " by one core, "
                << totals.launches << " launches\n";
      EXPECT_THAT(passes, testing::AllOf(testing::Ge(1), testing::Le(1.25)));
      EXPECT_GE(totals.cube_share(), 0.9);
      EXPECT_LE(most, 0.125);
      EXPECT_LE(totals.launches, 40);
    }
    ThrowIfFailed(store_.Delete(kDefaultTenant, "a"));
  }
}

TEST_F(CountersTest, AResidentTriangleIsUnpackedOnceAndItsOtherHalfIsNeverRead) {
  constexpr int64_t kOrder = 300;
  const Tensor both = RandomTensor(kFloat32, {kOrder, kOrder}, random_);
  for (int64_t i = 0; i < kOrder; ++i) test::Set(both, i * (kOrder + 1), kOrder);
  const Tensor b = RandomTensor(kFloat32, {kOrder}, random_);
  const auto read_from_a = [&](const ResidentId& a, bool lower, bool trans) {
    RunBatch({SolveJob(a, b, {.lower = lower, .trans = trans})});
    // Its copy has longer rows, and so a larger allocation.
    return Totals(both.bytes.size()).loaded - Totals(both.bytes.size() * 41 / 40).loaded;
  };
  constexpr int64_t kTriangleBytes = 4 * kOrder * (kOrder + 1) / 2;
  const ResidentId a = Keep("a", both);
  EXPECT_EQ(read_from_a(a, true, false), kTriangleBytes);
  EXPECT_EQ(read_from_a(a, true, false), 0);
  EXPECT_EQ(read_from_a(a, true, true), 0);
  EXPECT_EQ(read_from_a(a, false, false), kTriangleBytes);
  ThrowIfFailed(store_.Delete(kDefaultTenant, "a"));
  EXPECT_FALSE(cache_.EvictOldest()) << "a copy outlived its tensor";
}

TEST_F(CountersTest, ProductsAndFactorsAreMadeOnTheCube) {
  RunBatch({JobOf("matmul", {}, {Noise(kFloat32, {200, 70}, 1), Noise(kFloat32, {70, 384}, 2)})});
  EXPECT_EQ(Totals(0).cube_multiply_adds, 200 * 70 * 384);
  EXPECT_EQ(Totals(0).cube_cores, 24);

  constexpr int64_t kOrder = 768;
  const Tensor a = FromValues(kFloat32, {kOrder, kOrder}, [](int64_t i) {
    return 1 / static_cast<double>(1 + std::abs(i / kOrder - i % kOrder));
  });
  RunBatch({JobOf("cholesky", {{"lower", true}}, {a})});
  EXPECT_GT(Totals(0).cube_share(), 0.75);
}

TEST_F(CountersTest, OneLongReductionOrOneQuerySpreadsOverTheCores) {
  for (const Job& job :
       {JobOf("argmin", {}, {Noise(kFloat32, {400'003}, 1)}),
        JobOf("sum", {}, {Noise(kFloat32, {100'003}, 1)}),
        JobOf("nearest", {}, {Noise(kFloat32, {1, 8}, 1), Noise(kFloat32, {13'000, 8}, 2)},
              {"indices", "scores"})}) {
    RunBatch({job});
    EXPECT_EQ(Totals(0).vector_cores, 48) << job.steps[0].op;
    EXPECT_LT(Totals(0).most_loaded_by_a_core, Totals(0).loaded / 12) << job.steps[0].op;
  }
  RunBatch({JobOf("matmul", {{"trans_a", true}},
                  {Noise(kFloat32, {6000, 2}, 1), Noise(kFloat32, {6000, 2}, 2)})});
  EXPECT_EQ(Totals(0).cube_cores, 3);
}

TEST_F(CountersTest, ASearchTakesADozenInstructionsForATile) {
  RunBatch({JobOf("argmin", {}, {Noise(kFloat32, {16, 4096}, 1)})});
  EXPECT_LE(Totals(0).instructions, 8 * 12);
}

TEST_F(CountersTest, TheCubeRulesOutMostPointsInOnePass) {
  constexpr int64_t kQueries = 48;
  const Tensor points = Noise(kFloat32, {8000, 64}, 1);
  const ResidentId id = Keep("points", points);
  for (const char* metric : {"l2", "inner_product"}) {
    std::vector<Job> jobs(kQueries);
    for (Job& job : jobs)
      job = JobOf("nearest", {{"metric", metric}}, {Noise(kFloat32, {1, 64}, random_()), id},
                  {"indices", "scores"});
    RunBatch(jobs);
    const Totals totals(points.bytes.size());
    EXPECT_EQ(totals.cube_multiply_adds, kQueries * points.spec.elements());
    EXPECT_GT(totals.cube_share(), 0.9) << metric;
  }
}

}  // namespace
}  // namespace linalgd::test
