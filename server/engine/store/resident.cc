#include "server/engine/store/resident.h"

namespace linalgd {

absl::StatusOr<std::shared_ptr<Block>> Block::Allocate(int64_t capacity, int64_t used) {
  LINALGD_ASSIGN_OR_RETURN(Tensor memory, AllocateTensor({DType::kUint8, {capacity}}));
  auto block = std::make_shared<Block>();
  block->storage = std::move(memory.bytes);
  block->used = used;
  return block;
}

Resident Appended(const Resident& parent, bool parent_is_durable, const TensorSpec& spec,
                  std::shared_ptr<Block> block, const CancelToken* cancel_token) {
  const auto lineage = std::make_shared<Lineage>(
      parent.lineage ? *parent.lineage : Lineage{parent.id, parent.tensor.spec.shape[0]});
  Tensor tensor{spec, block->storage.First(spec.bytes())};
  lineage->tail.Add(tensor.bytes.chars().substr(parent.tensor.spec.bytes()), cancel_token);
  lineage->parent_id = parent.id;
  if (parent_is_durable) lineage->durable_ancestor_id = parent.id;
  return {AppendId(lineage->base_id, spec, lineage->tail), std::move(tensor), std::move(block),
          lineage};
}

std::shared_ptr<Extension> Extension::Claim(const Resident& parent, int64_t bytes) {
  int64_t start = parent.tensor.spec.bytes();
  if (bytes > parent.block->storage.size() ||
      !parent.block->used.compare_exchange_strong(start, bytes))
    return nullptr;
  return std::make_shared<Extension>(parent.block, start, bytes);
}

}  // namespace linalgd
