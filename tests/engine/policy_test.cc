// What the scheduling policy chooses, with no thread and a clock that the test moves.
#include "server/engine/schedule/policy.h"

#include "tests/engine/harness.h"

namespace linalgd::test {
namespace {

using std::chrono::milliseconds;

class PolicyTest : public testing::Test {
 protected:
  static constexpr int kCpu = 0;

  void Start(int max_batch, Clock::duration max_batch_wait = {}) {
    policy_.emplace(/*accelerators=*/0, max_batch, max_batch_wait, nullptr);
  }

  JobHandle Add(const std::string& key, int64_t own_work = 1000, int64_t shared_work = 0) {
    const auto task = std::make_shared<Task>();
    task->plan = {
        .steps = {{}}, .batch_key = key, .own_work = own_work, .shared_work = shared_work};
    policy_->Add(task, now_);
    return task;
  }

  std::vector<JobHandle> Take() {
    retry_at_ = Clock::time_point::max();
    return policy_->Take(kCpu, now_, retry_at_);
  }

  std::optional<SchedulingPolicy> policy_;
  Clock::time_point now_{std::chrono::hours(1)};
  Clock::time_point retry_at_;
};

TEST_F(PolicyTest, JobsForALargeMatrixGatherWhileItIsBeingRead) {
  constexpr int64_t kLarge = 8 << 20;
  Start(64);
  for (int i = 0; i < 4; ++i) Add("a", 1000, kLarge);
  const std::vector<JobHandle> first = Take();
  ASSERT_EQ(first.size(), 4);
  for (int i = 0; i < 4; ++i) {
    EXPECT_TRUE(Take().empty());
    Add("a", 1000, kLarge);
  }
  const std::vector<JobHandle> second = Take();
  ASSERT_EQ(second.size(), 4);

  // A straggler waits only until the passes end.
  Add("a", 1000, kLarge);
  EXPECT_TRUE(policy_->EndPass(kCpu, *first[0]));
  EXPECT_TRUE(Take().empty());
  EXPECT_TRUE(policy_->EndPass(kCpu, *second[0]));
  EXPECT_EQ(Take().size(), 1);
}

TEST_F(PolicyTest, AJobWaitsForCompanyUntilItsTimeIsUpOrItsBatchIsFull) {
  Start(3, milliseconds(10));
  const Clock::time_point due = now_ + milliseconds(10);
  Add("a");
  now_ += milliseconds(9);
  Add("a");
  EXPECT_TRUE(Take().empty());
  EXPECT_EQ(retry_at_, due);
  now_ = due;
  EXPECT_EQ(Take().size(), 2);

  for (int i = 0; i < 3; ++i) Add("a");
  EXPECT_EQ(Take().size(), 3);
}

TEST_F(PolicyTest, AJobExpiresAtItsDeadlineAndNotBefore) {
  Start(64);
  const JobHandle hurried = Add("a");
  hurried->cancel_token.deadline = now_ + milliseconds(5);
  const JobHandle patient = Add("a");
  EXPECT_TRUE(policy_->RemoveExpiredBy(now_ + milliseconds(4)).empty());
  EXPECT_EQ(policy_->RemoveExpiredBy(now_ + milliseconds(5)), std::vector{hurried});
  EXPECT_FALSE(policy_->Remove(hurried));
  EXPECT_EQ(Take(), std::vector{patient});
  EXPECT_TRUE(policy_->empty());
}

TEST_F(PolicyTest, SizeClassesGetEqualSharesOfTheWork) {
  Start(1);
  std::map<std::string, int64_t> sizes = {{"small", 100'000}, {"large", 10'000'000}};
  std::map<std::string, int64_t> served;
  for (const auto& [key, size] : sizes) {
    Add(key, size);
    Add(key, size);
  }
  for (int i = 0; i < 2000; ++i) {
    const std::string key = Take().at(0)->plan.batch_key;
    served[key] += sizes[key];
    Add(key, sizes[key]);
    ASSERT_LE(std::abs(served["small"] - served["large"]), 2 * sizes["large"]);
  }
}

// Two attributes of one type that may both be left out would otherwise give one key.
TEST(BatchKey, NamesTheAttributes) {
  Store store(0, nullptr);
  const Job job{.inputs = {{"a", Floats({4})}},
                .steps = {{"cholesky", {"a"}, {"l"}, {{"lower", true}, {"packed", false}}}}};
  const std::string key = ValueOrThrow(MakePlan(job, store, {})).batch_key;
  EXPECT_NE(key.find("lower=true packed=false"), std::string::npos) << key;
}

}  // namespace
}  // namespace linalgd::test
