// Which of a device's kernels may be used. A kernel is one operation on one dtype of its first
// input, and has a build for each of the device's targets. Thread-safe.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "server/engine/plan/plan.h"

namespace linalgd {

class KernelSwitches {
 public:
  // The device outlives it.
  explicit KernelSwitches(Device& device) : device_(device) {}

  Device& device() const { return device_; }
  size_t target_count() const { return device_.traits().targets.size(); }

  // The best target on which the kernel is on, or target_count() if there is none.
  size_t TargetFor(const Op& op, DType dtype) const;
  bool IsOn(const Op& op, DType dtype) const { return TargetFor(op, dtype) < target_count(); }
  // One for each step; or none, to spare the usual job an allocation, if all are 0.
  std::vector<size_t> TargetsFor(const Plan& plan) const;

  // Switches the kernel off on every target before this one, for good. False if it already was.
  bool DisableBefore(const Op& op, DType dtype, size_t target);

 private:
  Device& device_;
  std::atomic<bool> all_on_{true};
  mutable std::mutex mutex_;
  std::map<std::pair<const Op*, DType>, size_t> first_targets_;
};

}  // namespace linalgd
