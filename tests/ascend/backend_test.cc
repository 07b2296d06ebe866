// The Ascend back end under the real engine, on the stand-in: faults, overlap and the self-test.

#include <filesystem>
#include <fstream>
#include <numeric>
#include <thread>

#include "absl/strings/match.h"
#include "kernels/ops/catalog.h"
#include "server/engine/check/self_test.h"
#include "tests/ascend/ascend_test.h"

namespace linalgd::test {
namespace {

using standin::Fault;
using Doubles = std::vector<double>;

class BackendTest : public AscendTest {
 protected:
  // Both kinds of core, a resident input that is not yet on the card, and a kept output.
  Job Chain(int seed) {
    const double scale = seed + 1;
    const std::vector<Resident> matrix = {
        {absl::StrCat("matrix", seed), Floats({2, 1, 4, 3, 5, 8})}};
    ThrowIfFailed(engine().store().Keep(kDefaultTenant, matrix));
    Job job = SolveJob(ResidentId{matrix[0].id}, Floats({2 * scale, 7 * scale, 38 * scale}));
    job.steps.push_back({"matmul", {"x", "x"}, {"square"}, {}});
    job.returns.emplace_back("square");
    job.keeps = {"x"};
    return job;
  }

  static void ExpectRight(const Pending& job, int seed) {
    const double scale = seed + 1;
    EXPECT_EQ(Values(job.tensor()), (Doubles{scale, 2 * scale, 3 * scale}));
    EXPECT_EQ(Values(job.result().tensors.at(1)), Doubles{14 * scale * scale});
  }
};

class FaultTest : public BackendTest,
                  public testing::WithParamInterface<std::tuple<Fault, const char*>> {};

TEST_P(FaultTest, AtEachCallOfAJobInTurn) {
  const auto [fault, chip] = GetParam();
  Set("CHIP", chip);
  int failed_jobs = 0;
  int64_t call = 1;
  for (;; ++call) {
    SCOPED_TRACE(absl::StrCat("call ", call));
    StartWith(OpenCards({0}), {.streams = 1});
    const Job job = Chain(0);
    standin::Inject(fault, call);
    const Pending struck = Submit(job);
    if (struck.outcome.get().ok()) {
      ExpectRight(struck, 0);
    } else {
      ++failed_jobs;
      EXPECT_THAT(struck.error().reason, Reason::kDeviceLost);
      EXPECT_EQ(engine().store().List({}, "", 9).tensors.size(), 1)
          << "a failed job kept something";
    }
    const bool past_the_last_call = standin::FaultIsPending();
    standin::Inject(fault, 0);

    // With the same matrix, so that a copy which was cached half made would show.
    const Pending next = Submit(job);
    ExpectRight(next, 0);
    const bool lost = fault == Fault::kCard && !past_the_last_call;
    EXPECT_EQ(engine().devices()[0].up, !lost);
    EXPECT_EQ(next.result().report.device, lost ? "cpu" : "ascend:0");
    Stop();
    ASSERT_THAT(standin::TakeViolations(), testing::IsEmpty());
    if (past_the_last_call) break;
  }
  EXPECT_GT(call, 20);
  EXPECT_GT(failed_jobs, call / 2);
}

INSTANTIATE_TEST_SUITE_P(, FaultTest,
                         testing::Combine(testing::Values(Fault::kRefusal, Fault::kMemory,
                                                          Fault::kKernel, Fault::kHang,
                                                          Fault::kCard),
                                          testing::ValuesIn(kChips)));

TEST_F(BackendTest, ACardThatCannotAbortOutlivesAKernelFault) {
  Set("NO_ABORT", "1");
  StartWith(OpenCards({0}), {.streams = 1});
  standin::Inject(Fault::kKernel, 12);
  EXPECT_EQ(Submit(Chain(0)).error().reason, Reason::kDeviceLost);
  const Pending next = Submit(Chain(0));
  ExpectRight(next, 0);
  EXPECT_EQ(next.result().report.device, "ascend:0");
}

TEST_F(BackendTest, ScratchMemoryEvictsCopiesAndATriangleTooLargeToUnpackGoesToTheCpu) {
  Set("MEMORY", "1000000");
  StartWith(OpenCards({0}), {.streams = 1});
  const Variant variant{.lower = true};
  for (const int64_t n : {310, 290, 300, 400}) {
    const Tensor a = RandomTriangle(variant, DType::kFloat32, n, random_);
    const Tensor b = RandomTensor(DType::kFloat32, {n}, random_);
    const Pending job = Submit(SolveJob(Put(a), b));
    EXPECT_LT(Judge(variant, a, b, job.tensor()).lapack, 30);
    EXPECT_EQ(job.result().report.fallback, n == 400);
  }
}

TEST_F(BackendTest, JobsWhoseScratchDoesNotFitTogetherGoToTheCpu) {
  Set("MEMORY", "1000000");
  StartWith(OpenCards({0}),
            {.streams = 1, .max_batch = 4, .max_batch_wait = std::chrono::minutes(1)});
  const Variant variant{.lower = true};
  const Tensor b = RandomTensor(DType::kFloat32, {250}, random_);
  std::array<Tensor, 4> matrices;
  std::array<Pending, 4> jobs;
  for (size_t i = 0; i < jobs.size(); ++i) {
    matrices[i] = RandomTriangle(variant, DType::kFloat32, 250, random_);
    jobs[i] = Submit(SolveJob(matrices[i], b));
  }
  for (size_t i = 0; i < jobs.size(); ++i) {
    EXPECT_LT(Judge(variant, matrices[i], b, jobs[i].tensor()).lapack, 30);
    EXPECT_TRUE(jobs[i].result().report.fallback);
  }
}

TEST_F(BackendTest, AChainWhoseCopiesDoNotFitTogetherGoesToTheCpu) {
  Set("MEMORY", "1000000");
  StartWith(OpenCards({0}), {.streams = 1});
  const Variant variant{.lower = true};
  Job job{.inputs = {{"x0", RandomTensor(DType::kFloat32, {250}, random_)}}, .returns = {"x4"}};
  for (int i = 0; i < 4; ++i) {
    const std::string a = absl::StrCat("a", i);
    job.inputs.push_back({a, Put(RandomTriangle(variant, DType::kFloat32, 250, random_))});
    job.steps.push_back({"solve_triangular",
                         {a, absl::StrCat("x", i)},
                         {absl::StrCat("x", i + 1)},
                         variant.attributes()});
  }
  EXPECT_TRUE(Submit(job).result().report.fallback);
}

TEST_F(BackendTest, AFaultAtEachCallOfStartUpIsAnErrorOrADeviceThatIsDown) {
  for (int64_t call = 1;; ++call) {
    standin::Inject(Fault::kRefusal, call);
    auto cards = ascend::OpenAscendDevices({0}, std::chrono::minutes(5));
    if (cards.ok()) {
      StartWith(*std::move(cards), {.streams = 1});
      if (standin::FaultIsPending()) break;
      EXPECT_FALSE(engine().devices()[0].up) << call;
      ExpectRight(Submit(Chain(0)), 0);
      Stop();
    }
  }
  standin::Inject(Fault::kRefusal, 0);
}

TEST_F(BackendTest, ACardThatWillNotOpenIsLeftOut) {
  standin::Inject(Fault::kRefusal, 2);
  std::vector<std::string> skipped;
  const auto cards = ValueOrThrow(ascend::OpenAscendDevices(
      {}, std::chrono::minutes(5),
      [&](const absl::Status& why) { skipped.emplace_back(why.message()); }));
  ASSERT_EQ(cards.size(), 1);
  EXPECT_EQ(cards[0]->traits().name, "ascend:1");
  EXPECT_THAT(skipped, testing::ElementsAre(testing::HasSubstr("ascend:0")));
}

TEST_F(BackendTest, TheOtherCardCarriesOnUnderLoad) {
  StartWith(OpenCards({}), {});
  standin::Inject(Fault::kCard, 200);
  std::vector<std::jthread> callers;
  callers.reserve(4);
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([this, caller] {
      for (int seed = caller; seed < 120; seed += 4) {
        Pending job = Submit(Chain(seed));
        while (!job.outcome.get().ok() && job.error().reason == Reason::kDeviceLost)
          job = Submit(Chain(seed));
        ExpectRight(job, seed);
        EXPECT_FALSE(job.result().report.fallback);
      }
    });
  }
  callers.clear();
  EXPECT_NE(engine().devices()[0].up, engine().devices()[1].up);
  EXPECT_TRUE(engine().healthy());
}

TEST_F(BackendTest, ACardThatKeepsFailingLeavesService) {
  StartWith(OpenCards({0}), {.streams = 1});
  model::TheSabotage().drop_barriers = true;
  int failures = 0;
  while (!Submit(ArgMinJob(Floats({2, 1}))).outcome.get().ok() && failures < 100) ++failures;
  EXPECT_EQ(failures, 16);
  EXPECT_FALSE(engine().healthy());
  EXPECT_EQ(standin::TakeViolations().size(), 16);
}

TEST_F(BackendTest, AFullCardReusesItsPoolAndEvictsCopies) {
  Set("MEMORY", "1000000");
  StartWith(OpenCards({0}), {.streams = 1});
  for (const int64_t count : {100'000, 30'000, 70'000, 200'000, 10, 150'000}) {
    const Tensor x = Floats(Doubles(count, 1));
    test::Set(x, count - 3, 0);
    const Pending job = Submit(ArgMinJob(Put(x)));
    EXPECT_EQ(At(job.tensor(), 0), count - 3);
    EXPECT_EQ(job.result().report.device, "ascend:0");
  }
}

TEST_F(BackendTest, ACopyLargerThanThePinnedMemoryArrivesWhole) {
  const auto cards = OpenCards({0});
  const auto stream = ValueOrThrow(cards[0]->NewStream());
  std::vector<uint64_t> sent((70 << 20) / 8 + 1);
  std::iota(sent.begin(), sent.end(), 0);
  std::vector<uint64_t> received(sent.size());
  const Buffer buffer = ValueOrThrow(cards[0]->Allocate(std::ssize(sent) * 8));
  stream->Upload(buffer.data(), reinterpret_cast<std::byte*>(sent.data()), buffer.size());
  stream->Download(reinterpret_cast<std::byte*>(received.data()), buffer.data(), buffer.size());
  EXPECT_GT(ValueOrThrow(stream->Synchronize()).transfer.count(), 0);
  EXPECT_EQ(std::memcmp(sent.data(), received.data(), buffer.size()), 0);
}

TEST_F(BackendTest, OneStreamsCopiesOverlapAnothersKernels) {
  const std::string file = testing::TempDir() + "trace" + std::to_string(getpid());
  Set("TRACE", file);
  Set("DELAY_US", "3000");
  StartWith(OpenCards({0}), {.streams = 2});
  // Jobs of two lengths, so that the streams do not move in step.
  std::vector<Pending> jobs(12);
  for (int i = 0; i < 12; ++i)
    jobs[i] = Submit(i % 3 == 0 ? ArgMinJob(Floats(Doubles(i + 1))) : Chain(i));
  for (const Pending& job : jobs) EXPECT_GE(job.result().report.kernel.count(), 0.003);
  Stop();

  struct Span {
    int card, stream;
    std::string kind;
    int64_t begin, end, bytes;
  };
  std::vector<Span> spans;
  std::ifstream trace(file);
  trace.ignore(100, '\n');
  for (Span s; trace >> s.card >> s.stream >> s.kind >> s.begin >> s.end >> s.bytes;)
    spans.push_back(s);
  std::remove(file.c_str());
  int overlaps = 0;
  for (const Span& copy : spans) {
    for (const Span& kernel : spans) {
      if (copy.kind != "copy" || kernel.kind != "kernel" || copy.end <= kernel.begin ||
          kernel.end <= copy.begin)
        continue;
      EXPECT_NE(copy.stream, kernel.stream);
      ++overlaps;
    }
  }
  EXPECT_GT(overlaps, 0);
}

// The quick self-test of one kernel, on a fresh card.
bool FailsSelfTest(const Op& op) {
  const std::unique_ptr<Device> card = std::move(OpenCards({0})[0]);
  return std::ranges::count(SupportedDTypes(*card, op), DType::kFloat32) > 0 &&
         SelfTest(*card, /*thorough=*/false).Run(op, DType::kFloat32).failed();
}

// Each wait that the kernels' sources have, as "file:line".
std::set<std::string> WaitsInTheSources() {
  std::set<std::string> waits;
  for (const auto& file : std::filesystem::recursive_directory_iterator(LINALGD_ASCEND_SOURCES)) {
    std::ifstream source(file.path());
    int number = 1;
    for (std::string line; file.is_regular_file() && std::getline(source, line); ++number) {
      if (absl::StrContains(line, "HAND_OVER(PIPE") || absl::StrContains(line, "AWAIT(PIPE"))
        waits.insert(absl::StrCat(file.path().filename().string(), ":", number));
    }
  }
  return waits;
}

// So the self-test also reaches every one of them, in float32.
TEST_F(BackendTest, EveryFlagInTheKernelsIsNeeded) {
  for (const char* chip : kChips) {
    Set("CHIP", chip);
    std::set<std::string> unproven = WaitsInTheSources();
    ASSERT_GT(unproven.size(), 30);
    for (const Op& op : Catalog()) {
      std::set<std::string> reached;
      model::TheSabotage() = {.seen = &reached};
      ASSERT_FALSE(FailsSelfTest(op)) << op.info.name;
      for (const std::string& wait : std::set(reached)) {
        model::TheSabotage().toothless_wait = wait;
        if (unproven.contains(wait) && FailsSelfTest(op)) unproven.erase(wait);
        EXPECT_THAT(standin::TakeViolations(),
                    testing::Each(testing::AnyOf(testing::HasSubstr("has not handed over"),
                                                 testing::HasSubstr("before a store"),
                                                 testing::HasSubstr("before its last wait"))));
      }
    }
    EXPECT_THAT(unproven, testing::IsEmpty()) << chip;
  }
}

}  // namespace
}  // namespace linalgd::test
