// The self-test and the audits, on devices that are made to give wrong answers.
#include <functional>
#include <mutex>

#include "gmock/gmock.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/ops/catalog.h"
#include "server/engine/check/self_test.h"
#include "tests/engine/harness.h"

namespace linalgd::test {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::IsEmpty;

// Spoils what a launch has computed, if it likes.
using Sabotage = std::function<void(const Launch&)>;

// Computes with the CPU's best kernels, whatever the target.
class Miswired final : public Device, public Stream {
 public:
  Miswired(DeviceTraits traits, Sabotage sabotage)
      : traits_(std::move(traits)), sabotage_(std::move(sabotage)) {}

  const DeviceTraits& traits() const override { return traits_; }
  bool Supports(std::string_view, const Attributes&, std::span<const TensorSpec>) const override {
    return true;
  }
  absl::StatusOr<Buffer> Allocate(int64_t size) override { return cpu_->Allocate(size); }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<Miswired>(traits_, sabotage_);
  }

  void Upload(std::byte* device, const std::byte* host, int64_t size) override {
    real_->Upload(device, host, size);
  }
  void Download(std::byte* host, const std::byte* device, int64_t size) override {
    real_->Download(host, device, size);
  }
  absl::StatusOr<StreamTimes> Synchronize() override { return real_->Synchronize(); }
  void Enqueue(Launch& launch) override {
    const size_t target = std::exchange(launch.target, 0);
    real_->Enqueue(launch);
    launch.target = target;
    sabotage_(launch);
  }

 private:
  const DeviceTraits traits_;
  const Sabotage sabotage_;
  const std::unique_ptr<Device> cpu_ = cpu::NewCpuDevice(1);
  const std::unique_ptr<Stream> real_ = ValueOrThrow(cpu_->NewStream());
};

const DeviceTraits kCard{.name = "card", .memory_bytes = 1 << 30};
const DeviceTraits kCpu{.name = "cpu", .uses_host_memory = true, .targets = {"A", "B", "C"}};

// No case of the self-test has this length.
constexpr int64_t kOddLength = 777;

// argmin of float32 is wrong on the first few targets, for rows of one length or of any.
Sabotage WrongArgMin(size_t targets, std::optional<int64_t> length = kOddLength) {
  return [=](const Launch& launch) {
    if (launch.op != "argmin") return;
    for (const LaunchItem& item : launch.items) {
      const TensorSpec& x = *item.inputs[0].spec;
      if (launch.target < targets && x.dtype == kFloat32 && x.elements() > 0 &&
          length.value_or(x.shape.back()) == x.shape.back())
        item.outputs[0].data[0] ^= std::byte{1};
    }
  };
}

Tensor LeastAt(int64_t position, int64_t length = kOddLength, DType dtype = kFloat32) {
  return FromValues(dtype, {length}, [&](int64_t i) { return i == position ? 0 : 1; });
}

class AuditTest : public Harness {
 protected:
  void StartOnCard(Sabotage sabotage, const EngineOptions& options = {.audit_rate = 1}) {
    std::vector<std::unique_ptr<Device>> cards;
    cards.push_back(std::make_unique<Miswired>(kCard, std::move(sabotage)));
    StartWith(std::move(cards), options);
  }
  void StartOnCpu(Sabotage sabotage, const EngineOptions& options = {.audit_rate = 1}) {
    StartWith({}, options, std::make_unique<Miswired>(kCpu, std::move(sabotage)));
  }

  // Since the last call.
  std::vector<std::string> Events() {
    const std::lock_guard lock(mutex_);
    return std::exchange(events_, {});
  }

 private:
  void Note(std::string event) {
    const std::lock_guard lock(mutex_);
    events_.push_back(std::move(event));
  }
  void OnAudit(const std::string& device, Verdict verdict) override {
    Note(device + std::array{" skipped", " pass", " fail"}.at(static_cast<size_t>(verdict)));
  }
  void OnKernelDisabled(const std::string& device, const std::string& op,
                        const std::string& /*why*/) override {
    Note(device + " disabled " + op);
  }

  std::mutex mutex_;
  std::vector<std::string> events_;
};

TEST_F(AuditTest, AKernelThatFailsItsSelfTestIsSwitchedOff) {
  const Sabotage sabotage = [](const Launch& launch) {
    WrongArgMin(1, std::nullopt)(launch);
    for (const LaunchItem& item : launch.items) {
      if (launch.op == "solve_triangular" && item.inputs[0].spec->dtype == kFloat64)
        *item.outputs[0].as<double>() *= 1 + 1e-12;
    }
  };
  Miswired card(kCard, sabotage);
  StartOnCard(sabotage, {});
  std::vector<std::string> failed;
  for (const KernelResult& result : SelfTest(card, /*thorough=*/false).RunAll()) {
    if (!result.failed()) continue;
    failed.push_back(result.op->info.name + " " + Name(result.dtype));
    engine().DisableKernel("card", *result.op, result.dtype);
  }
  EXPECT_THAT(failed, ElementsAre("solve_triangular float64", "argmin float32"));

  const Pending job = Submit(ArgMinJob(LeastAt(1, 2)));
  EXPECT_EQ(At(job.tensor(), 0), 1);
  EXPECT_TRUE(job.result().report.fallback);
  EXPECT_EQ(Submit(ArgMinJob(LeastAt(1, 2, kFloat16))).result().report.device, "card");
}

TEST_F(AuditTest, ACardsWrongAnswerIsReplacedByTheCpusAndItsKernelGoesOff) {
  StartOnCard(WrongArgMin(1));
  EXPECT_EQ(Submit(ArgMinJob(LeastAt(4, 9))).result().report.device, "card");
  EXPECT_THAT(Events(), ElementsAre("card pass"));

  const Pending caught = Submit(ArgMinJob(LeastAt(4)));
  EXPECT_EQ(At(caught.tensor(), 0), 4);
  EXPECT_TRUE(caught.result().report.fallback);
  EXPECT_THAT(Events(), ElementsAre("card fail", "cpu pass", "card disabled argmin"));

  EXPECT_EQ(Submit(ArgMinJob(LeastAt(4, 9))).result().report.device, "cpu");
  EXPECT_EQ(Submit(ArgMinJob(LeastAt(4, 9, kFloat16))).result().report.device, "card");
}

TEST_F(AuditTest, TheCpuGoesDownItsTargetsUntilOnePasses) {
  StartOnCpu(WrongArgMin(2));
  EXPECT_EQ(At(Submit(ArgMinJob(LeastAt(4))).tensor(), 0), 4);
  EXPECT_THAT(Events(), ElementsAre("cpu fail", "cpu fail", "cpu pass", "cpu disabled argmin"));
  EXPECT_EQ(At(Submit(ArgMinJob(LeastAt(6))).tensor(), 0), 6);
  EXPECT_THAT(Events(), ElementsAre("cpu pass"));
}

TEST_F(AuditTest, ATargetThatFailsItsSelfTestDoesNotTakeOver) {
  StartOnCpu([](const Launch& launch) {
    // The second target is right on the job that exposes the first, and wrong on others.
    launch.target == 1 ? WrongArgMin(2, 100)(launch) : WrongArgMin(1)(launch);
  });
  EXPECT_EQ(At(Submit(ArgMinJob(LeastAt(4))).tensor(), 0), 4);
  Events();
  EXPECT_EQ(At(Submit(ArgMinJob(LeastAt(4, 100))).tensor(), 0), 4);
  EXPECT_THAT(Events(), ElementsAre("cpu pass"));
}

TEST_F(AuditTest, AJobThatNoKernelPassesFailsAloneAndDisablesNothing) {
  StartOnCpu(WrongArgMin(3),
             {.max_batch = 2, .max_batch_wait = std::chrono::hours(1), .audit_rate = 1});
  // They share a batch, and only the first has a step that is wrong.
  std::vector<Job> jobs = {ArgMinJob(LeastAt(4)), ArgMinJob(Make(kFloat32, {0, kOddLength}, {}))};
  jobs[0].keeps = {"i"};
  const std::vector pending = {Submit(jobs[0]), Submit(jobs[1])};
  EXPECT_EQ(pending[0].error().reason, Reason::kInternal);
  EXPECT_EQ(pending[0].error().step, 0);
  EXPECT_EQ(pending[1].tensor().spec.shape, Shape{0});
  EXPECT_THAT(Events(), testing::Each(testing::AnyOf("cpu fail", "cpu pass")));
  EXPECT_THAT(engine().store().List({}, "", 10).tensors, IsEmpty());
}

TEST_F(AuditTest, AWrongIntermediateIsCaughtThoughItsMemoryIsReused) {
  StartOnCard(WrongArgMin(1));
  Job job = ArgMinJob(LeastAt(4));
  for (const auto& [from, to] : {std::pair{"i", "j"}, {"j", "k"}, {"k", "l"}})
    job.steps.push_back({"add", {from, from}, {to}});
  job.returns = {"l"};
  EXPECT_EQ(At(Submit(job).tensor(), 0), 32);
  EXPECT_THAT(Events(), ElementsAre("card fail", "cpu pass", "card disabled argmin"));
}

// With a rate of a half, a batch of 32 has some job audited, and some not.
TEST_F(AuditTest, OneFailureSparesItsWholeBatchAndTheJobsQueuedBehindIt) {
  StartOnCard(WrongArgMin(1), {.streams = 1,
                               .max_batch = 32,
                               .max_batch_wait = std::chrono::milliseconds(500),
                               .audit_rate = 0.5});
  std::vector<Pending> jobs(64);
  for (size_t i = 0; i < jobs.size(); ++i) jobs[i] = Submit(ArgMinJob(LeastAt(i)));
  for (size_t i = 0; i < jobs.size(); ++i) EXPECT_EQ(At(jobs[i].tensor(), 0), i);
}

TEST_F(AuditTest, AnOverflowIsSkippedAndARateOfZeroAuditsNothing) {
  const Job overflow{.inputs = {{"a", Floats({1e30})}},
                     .steps = {{"matmul", {"a", "a"}, {"c"}}},
                     .returns = {"c"}};
  StartOnCpu(WrongArgMin(0));
  EXPECT_EQ(At(Submit(overflow).tensor(), 0), INFINITY);
  EXPECT_THAT(Events(), ElementsAre("cpu skipped"));
  StartOnCpu(WrongArgMin(0), {});
  Submit(overflow).result();
  EXPECT_THAT(Events(), IsEmpty());
}

}  // namespace
}  // namespace linalgd::test
