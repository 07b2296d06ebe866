// An engine with deferring accelerators, and short ways to give it jobs.
#pragma once

#include <deque>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "server/engine/engine.h"
#include "tests/support/deferring_device.h"
#include "tests/support/tensors.h"
#include "tests/support/triangles.h"
#include "tests/support/unheeding_observer.h"

namespace linalgd::test {

struct Pending {
  JobHandle handle;
  std::shared_future<absl::StatusOr<Result>> outcome;

  const Result& result() const;  // Throws if the job failed.
  Error error() const;           // Throws if it succeeded.
  Tensor tensor() const { return result().tensors.at(0); }
};

Job SolveJob(InputSource a, InputSource b, const Variant& variant = {.lower = true});
Job ArgMinJob(InputSource x);
Job PutJob(InputSource x);
Job GetJob(const std::string& id);

class Harness : public testing::Test, protected UnheedingObserver {
 protected:
  // With no accelerators, jobs run on the CPU.
  void Start(const EngineOptions& options = {}, int accelerators = 1,
             int64_t device_bytes = int64_t{1} << 30);
  void StartWith(std::vector<std::unique_ptr<Device>> accelerators, const EngineOptions& options,
                 std::unique_ptr<Device> cpu = nullptr);
  // Also checks that every job was reported once and that no memory is left.
  void TearDown() override;

  Pending Submit(absl::StatusOr<Job> job, const SubmitOptions& options = {});
  ResidentId Put(const Tensor& tensor) { return {Submit(PutJob(tensor)).result().kept.at(0).id}; }
  // Keeps the first device's only stream busy until `control().Release()`.
  Pending Stall();

  DeviceControl& control(int device = 0) { return controls_.at(device); }
  Engine& engine() { return *engine_; }
  void Stop() { engine_.reset(); }

  std::mt19937 random_{22};

 private:
  void OnJob(const JobRecord& /*record*/) override { ++reported_; }

  std::deque<DeviceControl> controls_;
  std::unique_ptr<Engine> engine_;
  std::atomic<int> submitted_{0};
  std::atomic<int> reported_{0};
};

// Runs each test on the CPU and on a deferring device.
class OnBothDevices : public Harness, public testing::WithParamInterface<int> {
 protected:
  void Start(const EngineOptions& options = {}) { Harness::Start(options, GetParam()); }
};

}  // namespace linalgd::test

#define ON_BOTH_DEVICES(suite)                             \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::Values(0, 1), \
                           [](const auto& test) { return test.param == 0 ? "cpu" : "deferring"; })
