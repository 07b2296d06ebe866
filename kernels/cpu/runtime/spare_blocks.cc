#include "kernels/cpu/runtime/spare_blocks.h"

#include <algorithm>

namespace linalgd::cpu {
namespace {

constexpr int64_t kLeastKeptBytes = 1 << 20;  // malloc reuses smaller ones itself.

}  // namespace

absl::StatusOr<Bytes> SpareBlocks::Allocate(int64_t size) {
  const bool reusable = size >= kLeastKeptBytes && size <= capacity_;
  Bytes block = reusable ? TakeSpare(size) : Bytes();
  if (block.data() == nullptr) {
    LINALGD_ASSIGN_OR_RETURN(Tensor fresh, AllocateTensor({DType::kUint8, {size}}));
    block = std::move(fresh.bytes);
  }
  if (!reusable) return block;
  const auto give_back = [self = shared_from_this(), block](std::byte*) { self->Keep(block); };
  return Bytes({block.data(), give_back}, size);
}

// Only the exact size, since a block may become resident, and the store counts exact bytes.
Bytes SpareBlocks::TakeSpare(int64_t size) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(spare_, size, &Bytes::size);
  if (found == spare_.end()) return {};
  Bytes block = std::move(*found);
  spare_.erase(found);
  bytes_ -= size;
  return block;
}

void SpareBlocks::Keep(Bytes block) {
  std::list<Bytes> dropped;  // Freed after the lock.
  const std::lock_guard lock(mutex_);
  bytes_ += block.size();
  spare_.push_front(std::move(block));
  while (bytes_ > capacity_) {
    bytes_ -= spare_.back().size();
    dropped.splice(dropped.end(), spare_, std::prev(spare_.end()));
  }
}

}  // namespace linalgd::cpu
