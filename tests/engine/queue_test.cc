// What waits, what runs together and what runs next, with the device held to make it certain.

#include <thread>

#include "tests/engine/harness.h"

namespace linalgd::test {
namespace {

using enum DType;
using Names = std::vector<std::string>;
using QueueTest = Harness;

Tensor Zeros(int64_t count) { return Floats(std::vector<double>(count)); }

TEST_F(QueueTest, OnlyCompatibleJobsShareALaunch) {
  Start({.streams = 1, .max_batch = 3});
  const std::vector matrices = {Put(Floats({2})), Put(Floats({4}))};
  std::vector jobs = {Stall()};
  for (int i = 0; i < 4; ++i) jobs.push_back(Submit(SolveJob(matrices[0], Floats({8}))));
  jobs.push_back(Submit(SolveJob(matrices[1], Floats({8}))));
  jobs.push_back(Submit(SolveJob(matrices[0], Floats({8}), {.unit = true})));
  jobs.push_back(Submit(ArgMinJob(Make(kFloat32, {2, 2}, {1, 0, 0, 1}))));
  jobs.push_back(Submit(ArgMinJob(Floats({1, 0}))));
  jobs.push_back(Submit(ArgMinJob(Floats({1, 1, 0}))));
  control().Release();

  std::vector<double> firsts;
  std::vector<int> sizes;
  for (const Pending& job : jobs) {
    firsts.push_back(Values(job.tensor())[0]);
    sizes.push_back(job.result().report.batch_size);
  }
  EXPECT_EQ(firsts, (std::vector<double>{0, 4, 4, 4, 4, 2, 8, 1, 1, 2}));
  EXPECT_EQ(sizes, (std::vector{1, 3, 3, 3, 1, 1, 1, 2, 2, 1}));
  // The fourth solve against the first matrix waits for the other batch queues' turns.
  EXPECT_EQ(control().launches().back(), "solve_triangular x1");
}

TEST_F(QueueTest, APassOverALargeMatrixTakesAMultipleOfSixteenJobs) {
  Start({.streams = 1});
  const ResidentId a = Put(RandomTriangle({.lower = true}, kFloat32, 1500, random_));
  std::vector jobs = {Stall()};
  for (int i = 0; i < 19; ++i) jobs.push_back(Submit(SolveJob(a, Zeros(1500))));
  control().Release();
  for (size_t i = 1; i < jobs.size(); ++i)
    EXPECT_EQ(jobs[i].result().report.batch_size, i <= 16 ? 16 : 3);
}

TEST_F(QueueTest, TheSubmitterRunsItsInlineJobsAndAWorkerRunsTheRest) {
  Start({.streams = 1}, /*accelerators=*/0);
  std::vector<JobHandle> inline_jobs;
  const SubmitOptions helping{.inline_jobs = &inline_jobs};
  Job kept = ArgMinJob(Zeros(4));
  kept.keeps = kept.returns;
  const Job product{
      .inputs = {{"a", Zeros(4)}}, .steps = {{"matmul", {"a", "a"}, {"c"}}}, .returns = {"c"}};
  for (const Job& job : {ArgMinJob(Zeros(100'000)), kept, product}) {
    EXPECT_EQ(Submit(job, helping).result().report.batch_size, 1);
  }
  EXPECT_TRUE(inline_jobs.empty());

  const std::vector small = {Submit(ArgMinJob(Zeros(4)), helping),
                             Submit(ArgMinJob(Zeros(5)), helping),
                             Submit(ArgMinJob(Zeros(4)), helping)};
  const Pending cancelled = Submit(ArgMinJob(Zeros(4)), helping);
  engine().Abort(cancelled.handle, Fail(Reason::kCancelled));
  EXPECT_EQ(inline_jobs.size(), 4);
  engine().RunInline(inline_jobs);
  EXPECT_TRUE(inline_jobs.empty());
  for (const Pending& job : small)
    EXPECT_EQ(job.tensor().ToVector<int64_t>(), std::vector<int64_t>{0});
  EXPECT_EQ(cancelled.error().reason, Reason::kCancelled);
}

TEST_F(QueueTest, ABadJobFailsAloneInItsBatch) {
  Start({.streams = 1});
  const Pending stall = Stall();
  const Pending before = Submit(SolveJob(Floats({2}), Floats({8})));
  const Pending singular = Submit(SolveJob(Floats({0}), Floats({8})));
  const Pending after = Submit(SolveJob(Floats({4}), Floats({8})));
  control().Release();
  EXPECT_EQ(Values(before.tensor())[0], 4);
  EXPECT_EQ(singular.error().reason, Reason::kSingular);
  EXPECT_EQ(Values(after.tensor())[0], 2);
  EXPECT_EQ(control().launches().back(), "solve_triangular x3");
}

TEST_F(QueueTest, ExpiredAndCancelledJobsAreNeverLaunched) {
  Start({.streams = 1});
  const Pending stall = Stall();
  std::vector<Pending> jobs;
  for (int i = 0; i < 1000; ++i) {
    Job job = ArgMinJob(Zeros(1 + i % 5));
    if (i % 2 == 0) job.deadline = DeadlineAfter(std::chrono::milliseconds(20));
    jobs.push_back(Submit(job));
  }
  for (int i = 1; i < 1000; i += 2) engine().Abort(jobs[i].handle, Fail(Reason::kCancelled));
  // They are answered while the device is still stalled.
  for (int i = 0; i < 1000; ++i)
    ASSERT_EQ(jobs[i].error().reason, i % 2 == 0 ? Reason::kExpired : Reason::kCancelled);
  engine().Abort(stall.handle, Fail(Reason::kCancelled));
  control().Release();
  EXPECT_EQ(stall.error().reason, Reason::kCancelled);
  EXPECT_EQ(control().launches(), Names{"argmax x1"});
}

TEST_F(QueueTest, ASmallJobOvertakesAFloodOfLargeOnes) {
  Start({.streams = 1});
  control().Hold();
  std::vector<Pending> flood;
  for (int i = 0; i < 30; ++i) {
    flood.push_back(Submit(ArgMinJob(Zeros(100'000 + i))));
    control().AwaitHeldStreams(1);
  }
  const Pending small = Submit(SolveJob(Floats({2}), Floats({8})));
  control().Release();
  for (const Pending& job : flood) job.result();
  small.result();
  EXPECT_EQ(control().launches().at(1), "solve_triangular x1");
}

TEST_F(QueueTest, ALargeJobIsNotStarvedByAFloodOfSmallOnes) {
  Start({.streams = 1});
  std::vector jobs = {Stall()};
  for (int i = 0; i < 30; ++i) jobs.push_back(Submit(ArgMinJob(Zeros(1 + i))));
  jobs.push_back(
      Submit(SolveJob(Floats({2}), Make(kFloat32, {1, 100'000}, std::vector<double>(100'000)))));
  control().Release();
  for (const Pending& job : jobs) job.result();
  EXPECT_EQ(control().launches().at(1), "solve_triangular x1");
}

TEST_F(QueueTest, TheQueueIsBoundedInJobsAndBytes) {
  Start({.streams = 1, .queue_jobs = 4, .queue_bytes = 100'000});
  std::vector jobs = {Stall(), Submit(ArgMinJob(Zeros(15'000)))};
  EXPECT_EQ(Submit(ArgMinJob(Zeros(15'000))).error().reason, Reason::kQueueFull);
  EXPECT_EQ(Submit(ArgMinJob(Zeros(30'000))).error().reason, Reason::kTooLarge);
  for (int i = 0; i < 2; ++i) jobs.push_back(Submit(ArgMinJob(Zeros(1))));
  EXPECT_EQ(Submit(ArgMinJob(Zeros(1))).error().reason, Reason::kQueueFull);
  control().Release();
  for (const Pending& job : jobs) job.result();
}

TEST_F(QueueTest, AShareLeavesRoomForOthersYetTakesALoneLargeJob) {
  Start({.streams = 1, .queue_bytes = 100'000});
  const QueueShare share = engine().TenantNamed(kDefaultTenant).queue.Part(0.5);
  std::vector jobs = {Stall(), Submit(ArgMinJob(Zeros(15'000)), {.share = &share})};
  EXPECT_EQ(Submit(ArgMinJob(Zeros(1)), {.share = &share}).error().reason, Reason::kQueueFull);
  jobs.push_back(Submit(ArgMinJob(Zeros(1))));
  control().Release();
  for (const Pending& job : jobs) job.result();
}

TEST_F(QueueTest, TheLargestUploadFitsBesideSmallJobsAndLeavesThemRoom) {
  Start({.streams = 1, .queue_bytes = 100'000});
  const QueueShare share = engine().TenantNamed(kDefaultTenant).queue.Part(0.5);
  std::vector jobs = {Stall(), Submit(ArgMinJob(Zeros(1)), {.share = &share})};
  const Pending upload = Submit(ArgMinJob(TensorSpec{kFloat32, {24'300}}), {.share = &share});
  ASSERT_NE(upload.handle, nullptr);
  jobs.push_back(Submit(ArgMinJob(Zeros(1))));
  engine().Abort(upload.handle, Fail(Reason::kCancelled));
  control().Release();
  for (const Pending& job : jobs) job.result();
}

TEST_F(QueueTest, TheCpuHasNoMoreWorkersThanThreads) {
  Start({.streams = 5}, 0);
  EXPECT_EQ(engine().devices().at(0).streams, 2);
}

TEST_F(QueueTest, AWaitGathersABatchAndDrainingEndsIt) {
  Start({.max_batch = 2, .max_batch_wait = std::chrono::hours(1)});
  const std::vector jobs = {Submit(ArgMinJob(Zeros(1))), Submit(ArgMinJob(Zeros(1))),
                            Submit(ArgMinJob(Zeros(1)))};
  EXPECT_EQ(jobs[1].result().report.batch_size, 2);
  engine().StopAdmitting();
  EXPECT_EQ(jobs[2].result().report.batch_size, 1);
  EXPECT_EQ(Submit(ArgMinJob(Zeros(1))).error().reason, Reason::kDraining);
}

TEST_F(QueueTest, StoppingAnswersTheJobsThatWait) {
  Start({.max_batch_wait = std::chrono::hours(1)});
  const std::vector jobs = {Submit(ArgMinJob(Zeros(1))),
                            Submit(ArgMinJob(TensorSpec{kFloat32, {4}}))};
  Stop();
  for (const Pending& job : jobs) EXPECT_EQ(job.error().reason, Reason::kDraining);
}

TEST_F(QueueTest, DeletionAndEvictionSpareAnAdmittedJobsTensor) {
  Start({.streams = 1, .store_bytes = 200'000});
  const std::vector ids = {Put(Zeros(24'999)), Put(Zeros(25'000))};
  const std::vector jobs = {Stall(), Submit(ArgMinJob(ids[0])), Submit(ArgMinJob(ids[1]))};
  ASSERT_TRUE(engine().store().Delete(kDefaultTenant, ids[0].value).ok());
  const std::vector<Resident> newcomer = {{"new", Zeros(500)}};
  EXPECT_EQ(ToError(engine().store().Keep(kDefaultTenant, newcomer)).reason, Reason::kQueueFull);
  EXPECT_EQ(engine().stats().store.bytes, 4 * 49'999);
  control().Release();
  for (const Pending& job : jobs) EXPECT_EQ(Values(job.tensor())[0], 0);
  EXPECT_EQ(engine().stats().store.bytes, 100'000);
}

}  // namespace
}  // namespace linalgd::test
