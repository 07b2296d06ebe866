// Keeps a few large blocks that jobs have finished with. The system would zero a fresh one page by
// page, which takes longer than most kernels take to fill it. Thread-safe, and its blocks may
// outlive it.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "core/status.h"

namespace linalgd::cpu {

// Make one with std::make_shared.
class SpareBlocks : public std::enable_shared_from_this<SpareBlocks> {
 public:
  explicit SpareBlocks(int64_t capacity) : capacity_(capacity) {}

  // Uninitialised memory, or OUT_OF_MEMORY.
  absl::StatusOr<Bytes> Allocate(int64_t size);

 private:
  Bytes TakeSpare(int64_t size);
  void Keep(Bytes block);

  const int64_t capacity_;
  std::mutex mutex_;
  std::list<Bytes> spare_;  // The newest first.
  int64_t bytes_ = 0;
};

}  // namespace linalgd::cpu
