// A resident tensor, and the memory that it shares with the tensors appended to it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "core/status.h"
#include "core/tensor_id.h"
#include "server/engine/budget.h"

namespace linalgd {

// Memory whose tensors all begin at its start. The bytes below `used` never change.
struct Block {
  // Uninitialised, or OUT_OF_MEMORY.
  static absl::StatusOr<std::shared_ptr<Block>> Allocate(int64_t capacity, int64_t used);
  // That of a tensor which has begun to grow, so that copying it costs a constant for each byte.
  static int64_t CapacityFor(int64_t bytes) {
    return bytes + std::min(bytes / 4, INT64_MAX - bytes);
  }

  Bytes storage;
  std::atomic<int64_t> used;
  Lease lease;  // The store's, once it has taken the block in.
};

// Where an appended tensor came from. Its base is its first ancestor that is not an append.
struct Lineage {
  std::string base_id;
  int64_t base_rows;
  Sha256 tail;  // Of the bytes after the base's.
  std::string parent_id;
  std::string durable_ancestor_id;  // The nearest one known, or empty.
};

struct Resident {
  std::string id;
  Tensor tensor;
  std::shared_ptr<Block> block;  // It holds the tensor's bytes. The store makes one if it is null.
  std::shared_ptr<const Lineage> lineage;  // Set for an append.
  std::string tenant;                      // Its owner, once the store has it.
};

// Names a tensor's copies on devices. Tenants share none, or a missing upload would tell one what
// another has.
inline std::string CopyId(std::string_view tenant, const std::string& id) {
  return std::string(tenant).append("/").append(id);
}

// While a pin lives its tensor is not evicted. If it is deleted, the pin keeps the bytes, which
// count against the store until then.
using Pin = std::shared_ptr<const Resident>;

// The append that fills `block` as far as `spec` says. It hashes only the bytes after the parent's.
Resident Appended(const Resident& parent, bool parent_is_durable, const TensorSpec& spec,
                  std::shared_ptr<Block> block, const CancelToken* cancel_token);

// The sole right to write the bytes that follow a tensor in its block. Unless it is committed, the
// room is free again when it is destroyed.
class Extension {
 public:
  // Null if another tensor follows this one already, or if the block cannot hold `bytes` in all.
  static std::shared_ptr<Extension> Claim(const Resident& parent, int64_t bytes);

  Extension(std::shared_ptr<Block> block, int64_t start, int64_t end)
      : block_(std::move(block)), start_(start), end_(end) {}
  Extension(const Extension&) = delete;
  ~Extension() { block_->used.compare_exchange_strong(end_, start_); }

  const std::shared_ptr<Block>& block() const { return block_; }
  void Commit() { start_ = end_; }

 private:
  const std::shared_ptr<Block> block_;
  int64_t start_;
  int64_t end_;
};

}  // namespace linalgd
