// Makes the copies that the CPU's kernels ask for, one at a time, and puts them in the store.
// Thread-safe. The store outlives it.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>

#include "core/background_threads.h"
#include "kernels/device.h"
#include "server/engine/store/store.h"

namespace linalgd {

class CopyMaker {
 public:
  // An eager one is for tests. It makes a copy of any size when first asked, on the caller's
  // thread.
  explicit CopyMaker(Store& store, bool eager = false);

  bool IsWorthCopying(const TensorSpec& spec) const;
  void Request(const Pin& resident, const std::string& layout, CopyRequest request);

 private:
  Store& store_;
  std::atomic<bool> busy_{false};
  std::optional<BackgroundThreads> thread_;  // Unless it is eager.
};

}  // namespace linalgd
