// Opens the devices that the flags ask for, and checks their kernels.
#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "server/app/config.h"
#include "server/engine/check/self_test.h"

namespace linalgd {

struct FailedKernel {
  std::string device;
  KernelResult result;
  std::string target;     // Empty on an accelerator.
  bool replaced = false;  // A narrower SIMD target has taken over.
};

struct Devices {
  std::vector<std::unique_ptr<Device>> accelerators;
  std::unique_ptr<Device> cpu;
  std::vector<FailedKernel> failures;
};

// Runs the quick self-test on each. The CPU's target is the widest that passes or, if none does,
// the widest of those with the fewest failures. With --device auto, accelerators that cannot be
// opened are logged and left out.
absl::StatusOr<Devices> OpenTestedDevices(const Config& config);

// Runs the thorough self-test on every device and SIMD target, and prints a Markdown table. It
// fails if any kernel does.
absl::Status PrintSelfTest(const Config& config, std::ostream& out);

}  // namespace linalgd
