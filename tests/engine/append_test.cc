// Appends, which share their parents' memory.
#include "tests/engine/harness.h"

namespace linalgd::test {
namespace {

using Elements = std::vector<double>;

Job AppendJob(const ResidentId& parent, const Elements& rows) {
  return {.inputs = {{"parent", parent}, {"rows", Make(DType::kFloat64, {std::ssize(rows)}, rows)}},
          .steps = {{"concatenate", {"parent", "rows"}, {"child"}, {{"append", true}}}},
          .keeps = {"child"}};
}

class AppendTest : public OnBothDevices {
 protected:
  ResidentId Append(const ResidentId& parent, const Elements& rows) {
    return {Submit(AppendJob(parent, rows)).result().kept.at(0).id};
  }
  Tensor Get(const ResidentId& id) { return Submit(GetJob(id.value)).tensor(); }
  ResidentId PutOnes(int64_t count) {
    return Put(Make(DType::kFloat64, {count}, Elements(count, 1)));
  }
};
ON_BOTH_DEVICES(AppendTest);

TEST_P(AppendTest, AllVersionsShareOneBlockWhichLeavesWithTheLast) {
  Start({.store_bytes = 1 << 20, .audit_rate = 1});
  std::vector<ResidentId> versions = {PutOnes(20'000)};
  for (int i = 0; i < 60; ++i) versions.push_back(Append(versions.back(), Elements(100, i)));
  const Tensor last = Get(versions.back());
  EXPECT_EQ(last.values<double>().back(), 59);
  for (const ResidentId& version : versions)
    EXPECT_EQ(Get(version).bytes.data(), last.bytes.data());
  EXPECT_LE(engine().stats().store.bytes, last.spec.bytes() * 5 / 4 + 60 * Store::kAppendBytes);
  PutOnes((1 << 20) / 8);
  EXPECT_EQ(engine().store().List({}, "", 99).tensors.size(), 1);
  EXPECT_EQ(engine().stats().store.bytes, 1 << 20);
}

TEST_P(AppendTest, AFailedAppendGivesItsRoomBack) {
  Start();
  const ResidentId parent = Append(PutOnes(100), {2});
  Job failing = AppendJob(parent, {3});
  failing.inputs.push_back({"zero", Make(DType::kFloat64, {1}, {0})});
  failing.steps.push_back({"solve_triangular", {"zero", "rows"}, {"x"}, {{"lower", true}}});
  EXPECT_EQ(Submit(failing).error().reason, Reason::kSingular);
  const Tensor child = Get(Append(parent, {4}));
  EXPECT_EQ(child.values<double>().back(), 4);
  EXPECT_EQ(child.bytes.data(), Get(parent).bytes.data());
}

TEST_P(AppendTest, AppendsToOneParentAtOnceAreAllRight) {
  Start();
  Elements expected(50, 1);
  ResidentId parent = PutOnes(50);
  for (int round = 0; round < 40; ++round) {
    std::vector<Pending> jobs;
    for (const double value : {0, 1, 2, 0}) jobs.push_back(Submit(AppendJob(parent, {value})));
    for (const int i : {0, 1, 2, 3}) {
      Elements own = expected;
      own.push_back(i % 3);
      const Tensor child = Get({jobs[i].result().kept[0].id});
      ASSERT_EQ(child.ToVector<double>(), own);
    }
    const size_t chosen = random_() % 3;
    ThrowIfFailed(engine().store().Delete(kDefaultTenant, parent.value));
    parent = {jobs[chosen].result().kept[0].id};
    expected.push_back(static_cast<double>(chosen));
  }
}

}  // namespace
}  // namespace linalgd::test
