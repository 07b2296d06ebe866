// What the scheduling policy chooses in particular cases.
#include "tests/engine/harness.h"
#include "tests/engine/policy_rig.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;

constexpr DeviceStreams kMany{.streams = 8};
constexpr DeviceStreams kOneWithSpares{.streams = 1, .spare = 4};
const PolicyJob kOnLargeMatrix{.shared_time = 1ms};
const PolicyJob kLong{.key = "long", .own_time = 5s};

TEST(Policy, JobsForALargeMatrixGatherWhileItIsBeingRead) {
  PolicyRig rig(kMany, 64);
  for (int i = 0; i < 4; ++i) rig.Add(kOnLargeMatrix);
  Pass& first = *rig.Next();
  ASSERT_EQ(first.tasks.size(), 4);
  for (int i = 0; i < 4; ++i) {
    EXPECT_EQ(rig.Next(), nullptr);
    rig.Add(kOnLargeMatrix);
  }
  Pass& second = *rig.Next();
  ASSERT_EQ(second.tasks.size(), 4);

  // A straggler waits only until the passes end.
  rig.Add(kOnLargeMatrix);
  rig.policy.EndLaunches(first, rig.now);
  EXPECT_EQ(rig.Next(), nullptr);
  rig.policy.EndLaunches(second, rig.now);
  EXPECT_EQ(rig.Take().size(), 1);
}

TEST(Policy, AJobWaitsNeitherForAPassOfLargerJobsNorForOneThatOverruns) {
  PolicyRig rig(kMany, 64);
  for (int i = 0; i < 2; ++i) rig.Add({.own_time = 5ms, .shared_time = 1ms});
  ASSERT_EQ(rig.Take().size(), 2);
  for (int i = 0; i < 2; ++i) rig.Add(kOnLargeMatrix);
  ASSERT_EQ(rig.Take().size(), 2);
  rig.Add(kOnLargeMatrix);
  EXPECT_EQ(rig.Next(), nullptr);
  rig.now += 20ms;
  EXPECT_EQ(rig.Take().size(), 1);
}

TEST(Policy, ASmallJobSharesNoBatchWithALargeOneOnTheSameMatrix) {
  PolicyRig rig(kMany, 64);
  const JobHandle large = rig.Add({.own_time = 4s, .shared_time = 14ms});
  const JobHandle small = rig.Add({.own_time = 1ms, .shared_time = 14ms});
  EXPECT_EQ(rig.Take(), std::vector{small});
  EXPECT_EQ(rig.Take(), std::vector{large});
}

TEST(Policy, AJobWaitsForCompanyUntilItsTimeIsUpOrItsBatchIsFull) {
  PolicyRig rig(kMany, 3, 10ms);
  const Clock::time_point due = rig.now + 10ms;
  rig.Add({});
  rig.now += 9ms;
  rig.Add({});
  EXPECT_EQ(rig.Next(), nullptr);
  EXPECT_EQ(rig.retry_at, due);
  rig.now = due;
  EXPECT_EQ(rig.Take().size(), 2);

  for (int i = 0; i < 3; ++i) rig.Add({});
  EXPECT_EQ(rig.Take().size(), 3);
}

TEST(Policy, AJobExpiresAtItsDeadlineAndNotBefore) {
  PolicyRig rig(kMany, 64);
  const JobHandle hurried = rig.Add({});
  hurried->cancel_token.deadline = rig.now + 5ms;
  const JobHandle patient = rig.Add({});
  EXPECT_TRUE(rig.policy.RemoveExpiredBy(rig.now + 4ms).empty());
  EXPECT_EQ(rig.policy.RemoveExpiredBy(rig.now + 5ms), std::vector{hurried});
  EXPECT_FALSE(rig.policy.Remove(hurried));
  EXPECT_EQ(rig.Take(), std::vector{patient});
  EXPECT_TRUE(rig.policy.empty());
}

TEST(Policy, TenantsShareABatchUnlessOneReadsItsOwnTensors) {
  PolicyRig rig(kMany, 64);
  rig.Add({.tenant = "a"});
  for (int i = 0; i < 3; ++i) rig.Add({.tenant = "b"});
  Pass& shared = *rig.Next();
  EXPECT_EQ(shared.tasks.size(), 4);
  rig.policy.End(shared, rig.now += 8ms);
  EXPECT_EQ(rig.tenants.Named("a").device_time(), 2ms);
  EXPECT_EQ(rig.tenants.Named("b").device_time(), 6ms);

  for (const bool first_reads : {true, false}) {
    rig.Add({.tenant = "a", .reads_by_id = first_reads});
    rig.Add({.tenant = "b", .reads_by_id = !first_reads});
    EXPECT_EQ(rig.Take().size(), 1);
    EXPECT_EQ(rig.Take().size(), 1);
  }
}

TEST(Policy, PriorityOrdersATenantsJobs) {
  PolicyRig rig({}, 1);
  std::vector<JobHandle> expected;
  for (const Priority priority : {Priority::kLow, Priority::kNormal, Priority::kHigh}) {
    const std::vector own = {rig.Add({.priority = priority}), rig.Add({.priority = priority})};
    expected.insert(expected.begin(), own.begin(), own.end());
  }
  for (const JobHandle& job : expected) {
    Pass& pass = *rig.Next();
    EXPECT_EQ(pass.tasks, std::vector{job});
    rig.policy.End(pass, rig.now += 10ms);
  }
}

TEST(Policy, ALongPassGivesWayToAnotherTenantAndThenGoesOn) {
  PolicyRig rig(kOneWithSpares, 64);
  const JobHandle hog = rig.Add(kLong);
  Pass& first = *rig.Next();
  rig.Add(kLong);
  EXPECT_FALSE(rig.policy.Offer(first, rig.now += 1s)) << "to a job like itself";
  const JobHandle other = rig.Add({.own_time = 1s, .tenant = "b"});
  EXPECT_EQ(rig.Next(), nullptr);
  ASSERT_TRUE(rig.policy.Offer(first, rig.now += 30ms));
  Pass& second = *rig.Next();
  EXPECT_EQ(second.tasks, std::vector{other});
  const std::vector<Occupant> behind = rig.policy.WaitedBehind(*other, rig.now);
  ASSERT_EQ(behind.size(), 1);
  EXPECT_EQ(behind[0].job_id, hog->id);
  EXPECT_EQ(behind[0].time, 30ms);
  rig.policy.End(second, rig.now += 50ms);
  EXPECT_EQ(rig.Next(), &first);
  EXPECT_EQ(hog->tenant().device_time(), 1030ms);
}

TEST(Policy, APausedPassThatNobodyWantsGoesOnSoThatItCanStop) {
  PolicyRig rig(kOneWithSpares, 64);
  const JobHandle job = rig.Add(kLong);
  Pass& pass = *rig.Next();
  rig.Add({.own_time = 1s, .priority = Priority::kHigh});
  ASSERT_TRUE(rig.policy.Offer(pass, rig.now += 20ms));
  ASSERT_NE(rig.Next(), &pass);
  EXPECT_TRUE(rig.policy.WakeToStop(rig.now).empty());
  job->cancel_token.Cancel(Reason::kCancelled);
  EXPECT_EQ(rig.policy.WakeToStop(rig.now), std::vector{&pass});
}

TEST(Policy, BesideAPassThatCannotPauseOneLongAndOneShortJobStart) {
  PolicyRig rig(kOneWithSpares, 1);
  rig.Add(kLong);
  rig.Next();
  rig.now += 1s;
  const std::vector longer = {rig.Add({.own_time = 1s, .tenant = "b"}),
                              rig.Add({.own_time = 1s, .tenant = "c"})};
  EXPECT_EQ(rig.Take(), std::vector{longer[0]});
  rig.now += 1s;
  EXPECT_EQ(rig.Next(), nullptr);
  const std::vector shorter = {rig.Add({.tenant = "d"}), rig.Add({.tenant = "d"})};
  EXPECT_EQ(rig.Take(), std::vector{shorter[0]});
  EXPECT_EQ(rig.Next(), nullptr);
}

// Two attributes of one type that may both be left out would otherwise give one key.
TEST(BatchKey, NamesTheAttributes) {
  Store store(0, nullptr);
  const Job job{.inputs = {{"a", Floats({4})}},
                .steps = {{"cholesky", {"a"}, {"l"}, {{"lower", true}, {"packed", false}}}}};
  const std::string key = ValueOrThrow(MakePlan(job, store)).batch_key;
  EXPECT_NE(key.find("lower=true packed=false"), std::string::npos) << key;
}

}  // namespace
}  // namespace linalgd::test
