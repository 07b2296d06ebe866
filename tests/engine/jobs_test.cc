// What a job computes, stores and refuses, on either kind of device.

#include <thread>

#include "tests/engine/harness.h"

namespace linalgd::test {
namespace {

using enum DType;
using Doubles = std::vector<double>;
using JobsTest = OnBothDevices;

const Tensor kPacked = Floats({2, 1, 4, 3, 5, 8});

TEST_P(JobsTest, SolvesAndReportsWhereItRan) {
  Start();
  const Pending job = Submit(SolveJob(kPacked, Floats({2, 7, 38})));
  EXPECT_EQ(Values(job.tensor()), (Doubles{1, 2, 3}));
  EXPECT_EQ(job.result().report.device, GetParam() == 0 ? "cpu" : "deferring:0");
  EXPECT_EQ(job.result().report.batch_size, 1);
  EXPECT_FALSE(job.result().report.fallback);
}

TEST_P(JobsTest, AChainEqualsItsStepsRunApart) {
  Start();
  const Variant variant{.lower = true};
  const Tensor a = RandomTriangle(variant, kFloat32, 50, random_);
  std::vector<Tensor> apart = {RandomTensor(kFloat32, {50, 3}, random_)};
  Job chain{.inputs = {{"a", Put(a)}, {"x0", apart[0]}},
            .returns = {"x2", "x6", "x0", "i"},
            .keeps = {"x4"}};
  for (int i = 1; i <= 6; ++i) {
    chain.steps.push_back({"solve_triangular",
                           {"a", absl::StrCat("x", i - 1)},
                           {absl::StrCat("x", i)},
                           variant.attributes()});
    apart.push_back(Submit(SolveJob(a, apart.back())).tensor());
  }
  // It reads an early intermediate, which must therefore still be whole.
  chain.steps.push_back({"argmin", {"x1"}, {"i"}, {}});
  const Result result = Submit(chain).result();
  EXPECT_TRUE(SameBits(result.tensors[0], apart[2]));
  EXPECT_TRUE(SameBits(result.tensors[1], apart[6]));
  EXPECT_TRUE(SameBits(result.tensors[2], apart[0]));
  EXPECT_TRUE(SameBits(result.tensors[3], Submit(ArgMinJob(apart[1])).tensor()));
  EXPECT_EQ(result.kept[0].id, Put(apart[4]).value);
  EXPECT_TRUE(SameBits(Submit(GetJob(result.kept[0].id)).tensor(), apart[4]));
}

TEST_P(JobsTest, ALongChainReusesItsIntermediatesMemory) {
  constexpr int64_t kBytes = 40'000;
  Start({.max_job_bytes = 4 * kBytes});
  Job chain{.inputs = {{"a", Floats({-1})},
                       {"x0", Make(kFloat32, {1, kBytes / 4}, Doubles(kBytes / 4, 3))}},
            .returns = {absl::StrCat("x", kMaxSteps)}};
  for (int i = 1; i <= kMaxSteps; ++i) {
    chain.steps.push_back({"solve_triangular",
                           {"a", absl::StrCat("x", i - 1)},
                           {absl::StrCat("x", i)},
                           {{"lower", true}}});
  }
  EXPECT_EQ(Values(Submit(chain).tensor()), Doubles(kBytes / 4, 3));
}

TEST_P(JobsTest, AFailedStepIsNamedAndNothingIsKept) {
  Start();
  Job job = SolveJob(kPacked, Floats({2, 7, 38}));
  job.inputs.push_back({"singular", Floats({1, 1, 1, 0, 1, 1})});
  job.steps.push_back({"solve_triangular", {"singular", "x"}, {"y"}, {{"lower", true}}});
  job.keeps = {"a", "x"};
  const Error error = Submit(job).error();
  EXPECT_EQ(error.reason, Reason::kSingular);
  EXPECT_EQ(error.step, 1);
  EXPECT_EQ(error.index, 1);
  EXPECT_EQ(engine().stats().store.bytes, 0);
}

TEST_P(JobsTest, ThePlanRefusesBadJobs) {
  Start({.max_job_bytes = 1000});
  const auto refusal = [&](const std::function<void(Job&)>& spoil) {
    Job job = SolveJob(kPacked, Floats({2, 7, 38}));
    spoil(job);
    return Submit(job).error().reason;
  };
  EXPECT_EQ(refusal([](Job& job) { job.steps[0].op = "invert"; }), Reason::kUnknownOp);
  EXPECT_EQ(refusal([](Job& job) { job.steps[0].attributes.clear(); }), Reason::kBadAttribute);
  EXPECT_EQ(refusal([](Job& job) { job.steps[0].inputs[1] = "x"; }), Reason::kBadRequest);
  EXPECT_EQ(refusal([](Job& job) { job.steps[0].inputs.clear(); }), Reason::kBadRequest);
  EXPECT_EQ(refusal([](Job& job) { job.steps[0].outputs = {"a"}; }), Reason::kBadRequest);
  EXPECT_EQ(refusal([](Job& job) { job.keeps = {"y"}; }), Reason::kBadRequest);
  EXPECT_EQ(refusal([](Job& job) { job.inputs[0].source = Floats({1, 2}); }), Reason::kBadShape);
  EXPECT_EQ(refusal([](Job& job) { std::get<Tensor>(job.inputs[1].source).spec.shape = {3, 2}; }),
            Reason::kBadShape);
  EXPECT_EQ(
      refusal([](Job& job) { job.inputs[1].source = TensorSpec{kFloat32, {3, int64_t{1} << 62}}; }),
      Reason::kBadShape);
  EXPECT_EQ(
      refusal([](Job& job) { job.inputs[1].source = TensorSpec{kFloat32, {3, int64_t{1} << 59}}; }),
      Reason::kTooLarge);
  EXPECT_EQ(refusal([](Job& job) { job.inputs[1].source = Make(kFloat64, {3}, {1, 2, 3}); }),
            Reason::kBadDtype);
  EXPECT_EQ(Submit(SolveJob(ResidentId{"p"}, PreloadedName{"q"})).error().missing,
            (std::vector<std::string>{"p", "q"}));
  EXPECT_EQ(Submit(ArgMinJob(Floats({1})), {.max_reply_bytes = 8}).error().reason,
            Reason::kTooLarge);
}

TEST_P(JobsTest, AJobThatCouldNotBeRepairedIsRefusedFromTheStart) {
  Start({.max_job_bytes = 5000});
  const Tensor b = Make(kFloat32, {30, 10}, Doubles(300, 1));
  const Tensor a = Make(kFloat32, {30, 30}, Doubles(900, 1));
  EXPECT_EQ(Submit(SolveJob(Put(a), b)).error().reason, Reason::kTooLarge);
  ASSERT_TRUE(engine().Preload("a", Make(kFloat32, {30, 30}, Doubles(900, 2))).ok());
  EXPECT_EQ(Values(Submit(SolveJob(PreloadedName{"a"}, b)).tensor())[0], 0.5);
}

TEST_P(JobsTest, TheIdCoversDtypeShapeAndBytes) {
  Start();
  const std::string id = Put(Make(kInt32, {2, 1}, {0, 0})).value;
  EXPECT_EQ(Put(Make(kInt32, {2, 1}, {0, 0})).value, id);
  EXPECT_NE(Put(Make(kFloat32, {2, 1}, {0, 0})).value, id);
  EXPECT_NE(Put(Make(kInt32, {1, 2}, {0, 0})).value, id);
  EXPECT_NE(Put(Make(kInt32, {2, 1}, {0, 1})).value, id);
  EXPECT_EQ(engine().store().List({}, "", 10).tensors.size(), 4);
}

TEST_P(JobsTest, TheLeastRecentlyUsedLeavesAndThePreloadedNever) {
  Start({.store_bytes = 4 * 80'000});
  ASSERT_TRUE(engine().Preload("fixed", Filled(20'000, 9)).ok());
  const std::vector ids = {Put(Filled(20'000, 0)), Put(Filled(20'000, 1)), Put(Filled(20'000, 2))};
  Submit(ArgMinJob(ids[0])).result();
  Put(Filled(20'000, 3));
  EXPECT_EQ(Submit(GetJob(ids[1].value)).error().reason, Reason::kTensorMissing);
  EXPECT_EQ(Values(Submit(GetJob(ids[0].value)).tensor()), Doubles(20'000, 0));
  EXPECT_EQ(engine().stats().store.evictions, 1);

  EXPECT_EQ(Submit(PutJob(Filled(60'001, 4))).error().reason, Reason::kTooLarge);
  Put(Filled(60'000, 4));
  const std::string fixed = Submit(PutJob(PreloadedName{"fixed"})).result().kept[0].id;
  EXPECT_EQ(ToError(engine().store().Delete(kDefaultTenant, fixed)).reason, Reason::kBadRequest);
  EXPECT_EQ(engine().stats().store.bytes, 4 * 80'000);
}

TEST_P(JobsTest, ASmallTensorIsChargedForItsEntry) {
  Start();
  Put(Filled(100, 1));
  EXPECT_EQ(engine().stats().store.bytes, 400 + 768);
}

TEST_P(JobsTest, ChunksFillTheDeclaredInputsInOrder) {
  Start();
  const Tensor b = Floats({2, 7, 38});
  const std::string bytes = std::string(kPacked.bytes.chars()) + std::string(b.bytes.chars());
  const auto upload = [&](const std::vector<std::string>& chunks) {
    Pending job = Submit(SolveJob(kPacked.spec, b.spec));
    for (const std::string& chunk : chunks)
      engine().Feed(job.handle, {chunk}, &chunk == &chunks.back());
    return job;
  };
  EXPECT_EQ(
      Values(upload({bytes.substr(0, 5), "", bytes.substr(5, 25), bytes.substr(30)}).tensor()),
      (Doubles{1, 2, 3}));
  EXPECT_EQ(upload({bytes.substr(1)}).error().reason, Reason::kBadRequest);
  EXPECT_EQ(upload({bytes, "x", "y"}).error().reason, Reason::kBadRequest);
}

TEST_P(JobsTest, AnAbandonedUploadGivesItsMemoryBack) {
  Start({.stall_timeout = std::chrono::milliseconds(30)});
  EXPECT_EQ(Submit(ArgMinJob(TensorSpec{kFloat32, {1000}})).error().reason, Reason::kExpired);
}

// Every right-hand side encodes its sender, while others cancel, delete and evict.
TEST_P(JobsTest, ConcurrentCallersGetTheirOwnAnswers) {
  Start({.store_bytes = 3 * 512});
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([this, caller] {
      std::mt19937 random(caller);
      for (int round = 0; round < 150; ++round) {
        const auto pivot = static_cast<double>(1 << random() % 5);
        const Pending put = Submit(PutJob(Floats({pivot, 0, pivot})));
        if (!put.outcome.get().ok()) continue;
        const ResidentId id{put.result().kept[0].id};
        std::vector<Pending> jobs;
        for (const int64_t k : {10, 2, 10}) {
          const Doubles b(2 * k, pivot * (1000.0 * caller + round));
          jobs.push_back(Submit(SolveJob(id, Make(kFloat32, {2, k}, b),
                                         {.lower = true, .trans = random() % 2 == 0})));
        }
        if (jobs[1].handle != nullptr && random() % 3 == 0)
          engine().Abort(jobs[1].handle, Fail(Reason::kCancelled));
        if (random() % 7 == 0) engine().store().Delete(kDefaultTenant, id.value).IgnoreError();
        for (const Pending& job : jobs) {
          if (job.outcome.get().ok()) {
            EXPECT_EQ(Values(job.tensor()),
                      Doubles(job.tensor().spec.elements(), 1000.0 * caller + round));
          } else {
            EXPECT_TRUE(job.error().reason == Reason::kCancelled ||
                        job.error().reason == Reason::kTensorMissing);
          }
        }
      }
    });
  }
}

ON_BOTH_DEVICES(JobsTest);

}  // namespace
}  // namespace linalgd::test
