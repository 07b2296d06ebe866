// Finds out which kernels a device has, and which of them work, by running each operation's own
// cases as the engine runs jobs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/device.h"
#include "kernels/ops/op.h"
#include "server/engine/schedule/batch.h"

namespace linalgd {

struct KernelResult {
  const Op* op = nullptr;
  DType dtype = DType::kFloat32;
  int cases = 0;        // Those that ran.
  int declined = 0;     // Those that the device leaves to the CPU.
  std::string failure;  // Empty if every case that ran passed.

  bool failed() const { return !failure.empty(); }
};

// The dtypes of the first input for which the device has the operation, with default attributes.
std::vector<DType> SupportedDTypes(const Device& device, const Op& op);

// One thread uses it. The device outlives it, and may be serving jobs meanwhile.
class SelfTest {
 public:
  // The quick test is for start-up: it has fewer cases, and judges a sample of a large result.
  SelfTest(Device& device, bool thorough, size_t target = 0)
      : device_(device), thorough_(thorough), target_(target) {}

  KernelResult Run(const Op& op, DType dtype);
  // One result for each operation and dtype that the device supports.
  std::vector<KernelResult> RunAll();

 private:
  absl::StatusOr<Result> RunBatch(const std::vector<BatchJob>& jobs);
  std::string FindFailure(const Plan& plan, const TestCase& test, bool batched);
  absl::StatusOr<Result> RunOnCopies(const Op& op, const TestCase& test);

  Device& device_;
  const bool thorough_;
  const size_t target_;
  DeviceCache cache_{0};
  Store store_{INT64_MAX / 2, [](const std::string&) {}};
  CopyMaker copy_maker_{store_, /*eager=*/true};
  std::unique_ptr<Stream> stream_;
};

}  // namespace linalgd
