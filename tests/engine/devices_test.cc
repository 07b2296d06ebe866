// Where jobs run, what crosses to a device, and what happens when one fails.

#include <thread>

#include "tests/engine/harness.h"

namespace linalgd::test {
namespace {

using enum DType;
using DevicesTest = Harness;

TEST_F(DevicesTest, AResidentCrossesToTheDeviceOnce) {
  Start();
  const ResidentId x = Put(Filled(1000, 1));
  for (int i = 0; i < 5; ++i) Submit(ArgMinJob(x)).result();
  EXPECT_EQ(control().uploaded_bytes, 4000);
}

TEST_F(DevicesTest, AJobWithAStepThatTheDeviceLacksRunsOnTheCpuAndSaysSo) {
  Start();
  Job job = ArgMinJob(Floats({1, 0}));
  job.inputs.push_back({"wide", Make(kFloat64, {1}, {1})});
  job.steps.push_back({"argmin", {"wide"}, {"j"}, {}});
  const Result result = Submit(job).result();
  EXPECT_EQ(result.report.device, "cpu");
  EXPECT_TRUE(result.report.fallback);
  EXPECT_TRUE(control().launches().empty());
  EXPECT_EQ(engine().operations().at(0).support.at(0).dtypes, std::vector{kFloat32});
}

TEST_F(DevicesTest, AJobLargerThanTheDeviceRunsOnTheCpu) {
  Start({}, 1, 10'000);
  EXPECT_TRUE(Submit(ArgMinJob(Filled(5000, 1))).result().report.fallback);
}

TEST_F(DevicesTest, CopiesMakeWayForAJob) {
  Start({.streams = 1}, 1, 20'000);
  const ResidentId x = Put(Filled(2000, 1));
  EXPECT_FALSE(Submit(ArgMinJob(Filled(4000, 1))).result().report.fallback);
  EXPECT_EQ(Values(Submit(ArgMinJob(x)).tensor())[0], 0);
}

TEST_F(DevicesTest, AHotTensorSpreadsWhenItsHolderIsBusy) {
  Start({.streams = 1}, 2);
  const ResidentId x = Put(Filled(1000, 1));
  control(0).Hold();
  control(1).Hold();
  // Their keys differ, so they cannot share a launch.
  Job other = ArgMinJob(x);
  other.steps[0].op = "argmax";
  const std::vector jobs = {Submit(ArgMinJob(x)), Submit(other)};
  for (const int device : {0, 1}) control(device).AwaitHeldStreams(1);
  for (const int device : {0, 1}) control(device).Release();
  EXPECT_NE(jobs[0].result().report.device, jobs[1].result().report.device);
  for (const int device : {0, 1}) EXPECT_EQ(control(device).uploaded_bytes, 4000);
}

TEST_F(DevicesTest, AJobGoesToTheDeviceThatHoldsItsTensor) {
  // With three streams, one is surely asleep while another is on its way back to the queue.
  Start({.streams = 3}, 2);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  const Result put = Submit(PutJob(Filled(1000, 1))).result();
  for (int i = 0; i < 2; ++i) {
    EXPECT_EQ(Submit(ArgMinJob(ResidentId{put.kept[0].id})).result().report.device,
              put.report.device);
  }
}

TEST_F(DevicesTest, AFaultPublishesNothingAndTheStreamIsRebuilt) {
  Start({.streams = 1});
  const ResidentId a = Put(Floats({2}));
  Job job = SolveJob(a, Floats({8}));
  job.keeps = {"x"};
  control().failing_synchronizes = 1;
  EXPECT_EQ(Submit(job).error().reason, Reason::kDeviceLost);
  EXPECT_EQ(engine().store().List({}, "", 10).tensors.size(), 1);
  const Pending again = Submit(job);
  EXPECT_EQ(Values(again.tensor())[0], 4);
  EXPECT_EQ(again.result().report.device, "deferring:0");
}

TEST_F(DevicesTest, ALostDeviceLeavesServiceAndItsQueuedJobsMoveOn) {
  Start({.streams = 1});
  const ResidentId x = Put(Floats({1, 0}));
  const Pending victim = Stall();
  const Pending queued = Submit(ArgMinJob(x));
  control().lost = true;
  control().failing_synchronizes = 1;
  control().Release();
  EXPECT_EQ(victim.error().reason, Reason::kDeviceLost);
  EXPECT_EQ(Values(queued.tensor())[0], 1);
  EXPECT_TRUE(queued.result().report.fallback);
  EXPECT_FALSE(engine().devices()[0].up);
  EXPECT_FALSE(engine().healthy());
}

}  // namespace
}  // namespace linalgd::test
