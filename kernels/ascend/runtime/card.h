// One open NPU: what its device object and its streams share. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "kernels/ascend/runtime/runtime.h"
#include "kernels/common/memory_pool.h"

namespace linalgd::ascend {

// Calls an ACL function, and gives its result as a status.
#define LINALGD_ACL(card, function, ...) (card).Check(#function, (card).acl().function(__VA_ARGS__))

class Card {
 public:
  static absl::StatusOr<std::unique_ptr<Card>> Open(std::shared_ptr<Runtime> runtime, int32_t id);
  // Its streams and buffers must be gone.
  ~Card();

  const Runtime& acl() const { return *runtime_; }
  const KernelLibrary& kernels() const { return kernels_; }
  int32_t id() const { return id_; }
  const std::string& chip() const { return chip_; }
  int64_t cube_cores() const { return cube_cores_; }
  int64_t vector_cores() const { return vector_cores_; }
  int64_t memory_bytes() const { return memory_bytes_; }
  MemoryPool& pool() { return *pool_; }

  // As Runtime::Check. An error of the hardware or the driver also marks the card as lost.
  absl::Status Check(const char* call, AclError error);
  // A card whose batches keep failing is lost too, whatever its errors say.
  void RecordBatch(bool succeeded);
  void MarkLost() { lost_ = true; }
  absl::Status CheckNotLost() const;

 private:
  Card(std::shared_ptr<Runtime> runtime, int32_t id) : runtime_(std::move(runtime)), id_(id) {}
  absl::Status Describe();

  const std::shared_ptr<Runtime> runtime_;
  const int32_t id_;
  KernelLibrary kernels_;
  std::string chip_;
  int64_t cube_cores_ = 0;
  int64_t vector_cores_ = 0;
  int64_t memory_bytes_ = 0;
  std::optional<MemoryPool> pool_;
  std::atomic<int> failures_in_a_row_{0};
  std::atomic<bool> lost_{false};
};

}  // namespace linalgd::ascend
