#include "tests/engine/harness.h"

#include "kernels/cpu/cpu_device.h"

namespace linalgd::test {

const Result& Pending::result() const {
  ThrowIfFailed(outcome.get().status());
  return *outcome.get();
}

Error Pending::error() const {
  if (outcome.get().ok()) throw std::runtime_error("the job succeeded");
  return ToError(outcome.get().status());
}

Job SolveJob(InputSource a, InputSource b, const Variant& variant) {
  return {.inputs = {{"a", std::move(a)}, {"b", std::move(b)}},
          .steps = {{"solve_triangular", {"a", "b"}, {"x"}, variant.attributes()}},
          .returns = {"x"}};
}

Job ArgMinJob(InputSource x) {
  return {
      .inputs = {{"x", std::move(x)}}, .steps = {{"argmin", {"x"}, {"i"}, {}}}, .returns = {"i"}};
}

Job PutJob(InputSource x) { return {.inputs = {{"x", std::move(x)}}, .keeps = {"x"}}; }
Job GetJob(const std::string& id) { return {.inputs = {{"x", ResidentId{id}}}, .returns = {"x"}}; }

void Harness::Start(const EngineOptions& options, int accelerators, int64_t device_bytes) {
  std::vector<std::unique_ptr<Device>> devices;
  devices.reserve(accelerators);
  for (int i = 0; i < accelerators; ++i) {
    devices.push_back(
        NewDeferringDevice(absl::StrCat("deferring:", i), controls_.emplace_back(), device_bytes));
  }
  StartWith(std::move(devices), options);
}

void Harness::StartWith(std::vector<std::unique_ptr<Device>> accelerators,
                        const EngineOptions& options, std::unique_ptr<Device> cpu) {
  if (cpu == nullptr) cpu = cpu::NewCpuDevice(2);
  engine_ = std::make_unique<Engine>(std::move(accelerators), std::move(cpu), options,
                                     static_cast<Observer&>(*this));
}

void Harness::TearDown() {
  for (DeviceControl& device : controls_) device.Release();
  if (engine_ != nullptr && !HasFailure()) {
    EXPECT_EQ(engine_->stats().queue_jobs, 0);
    EXPECT_EQ(engine_->stats().queue_bytes, 0);
  }
  Stop();
  EXPECT_EQ(reported_, submitted_);
  for (const DeviceControl& device : controls_) EXPECT_EQ(device.live_bytes, 0);
}

Pending Harness::Submit(absl::StatusOr<Job> job, const SubmitOptions& options) {
  ++submitted_;
  const auto promise = std::make_shared<std::promise<absl::StatusOr<Result>>>();
  Pending pending{.outcome = promise->get_future()};
  pending.handle = engine_->Submit(std::move(job), options,
                                   [promise](absl::StatusOr<Result> result, Lease lease) {
                                     lease = {};
                                     promise->set_value(std::move(result));
                                   });
  return pending;
}

Pending Harness::Stall() {
  control().Hold();
  Job job = ArgMinJob(Floats({1}));
  job.steps[0].op = "argmax";
  Pending pending = Submit(job);
  control().AwaitHeldStreams(1);
  return pending;
}

}  // namespace linalgd::test
