// Which steps share a pass over memory.
#include "server/engine/schedule/fusion.h"

#include "gtest/gtest.h"
#include "kernels/cpu/cpu_device.h"

namespace linalgd::test {
namespace {

using Ends = std::vector<size_t>;

// The end of each run of steps. The job has the inputs x and n, and returns its last used output.
Ends RunsOf(std::vector<Step> steps, int64_t rows = 200, size_t unused_steps = 0) {
  Store store(0, nullptr);
  Job job{.inputs = {{"x", TensorSpec{DType::kFloat32, {rows, 200}}},
                     {"n", TensorSpec{DType::kInt32, {rows, 200}}}},
          .steps = std::move(steps)};
  job.returns = job.steps.rbegin()[unused_steps].outputs;
  const Plan plan = ValueOrThrow(MakePlan(std::move(job), store));
  const std::unique_ptr<Device> cpu = cpu::NewCpuDevice(1);
  Ends ends = {FusedEnd(plan, 0, *cpu)};
  while (ends.back() < plan.steps.size()) ends.push_back(FusedEnd(plan, ends.back(), *cpu));
  return ends;
}

TEST(Fusion, ElementwiseStepsAndTheirSumShareAPassIfTheyAreLarge) {
  const std::vector<Step> steps = {{"abs", {"x"}, {"a"}},
                                   {"add", {"a", "x"}, {"b"}},
                                   {"sum", {"b"}, {"c"}},
                                   {"sqrt", {"c"}, {"d"}}};
  EXPECT_EQ(RunsOf(steps), (Ends{3, 4}));
  EXPECT_EQ(RunsOf(steps, /*rows=*/2), (Ends{1, 2, 3, 4}));
}

TEST(Fusion, AStepThatCanFailOrThatMovesElementsStandsAlone) {
  EXPECT_EQ(RunsOf({{"abs", {"n"}, {"a"}}, {"divide", {"n", "a"}, {"b"}}}), (Ends{1, 2}));
  EXPECT_EQ(RunsOf({{"abs", {"x"}, {"a"}}, {"transpose", {"a"}, {"b"}}}), (Ends{1, 2}));
}

TEST(Fusion, NoResultIsWrittenOverABroadcastInputOfItsPass) {
  EXPECT_EQ(RunsOf({{"mean", {"x"}, {"m"}},
                    {"subtract", {"x", "m"}, {"a"}},
                    {"square", {"a"}, {"b"}}}),  // It takes over the memory of m.
            (Ends{1, 2, 3}));
}

TEST(Fusion, NorIsASumThatNobodyReads) {
  const std::vector<Step> steps = {
      {"transpose", {"x"}, {"a"}}, {"abs", {"a"}, {"b"}}, {"sum", {"b"}, {"c"}}};
  EXPECT_EQ(RunsOf(steps, 200, /*unused_steps=*/1), (Ends{1, 2, 3}));
}

}  // namespace
}  // namespace linalgd::test
