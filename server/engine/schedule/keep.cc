#include "server/engine/schedule/keep.h"

#include <cstring>

namespace linalgd {
namespace {

using Residents = std::map<size_t, Resident>;  // By their places in Plan::values.

// A resident is read many times, so it is worth one copy out of a request's unaligned storage.
absl::StatusOr<Tensor> Aligned(const TensorSpec& spec, const Bytes& bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % Bytes::kAlignment == 0)
    return Tensor{spec, bytes};
  LINALGD_ASSIGN_OR_RETURN(Tensor copy, AllocateTensor(spec));
  std::memcpy(copy.bytes.data(), bytes.data(), bytes.size());
  return copy;
}

// The nearest ancestor that has an id, or else the base, whose bytes the append begins with.
Resident AncestorOf(const Plan& plan, const Value& append, const Block& block,
                    const Residents& kept) {
  size_t index = *append.parent;
  while (!kept.contains(index) && plan.values[index].parent) index = *plan.values[index].parent;
  if (kept.contains(index)) return kept.at(index);
  const Value& value = plan.values[index];
  if (value.resident) return *value.resident;
  const Tensor base{value.spec, block.storage.First(value.spec.bytes())};
  return {TensorId(base, plan.cancel_token), base};
}

}  // namespace

absl::StatusOr<std::vector<ResidentInfo>> KeepValues(
    const Plan& plan, std::span<const Bytes> bytes,
    const std::map<size_t, std::shared_ptr<Block>>& blocks, Store& store) {
  const std::string_view tenant = plan.viewer.tenant;
  Residents kept;
  std::vector<Resident> in_order;
  for (size_t i = 0; i < plan.values.size(); ++i) {
    const Value& value = plan.values[i];
    if (!value.kept) continue;
    if (value.resident) {
      kept[i] = *value.resident;
      // Another's tensor is counted again for its new owner.
      if (value.resident->tenant != tenant) kept[i].block = nullptr;
    } else if (value.parent) {
      const Resident ancestor = AncestorOf(plan, value, *blocks.at(i), kept);
      kept[i] = Appended(ancestor, store.IsDurable(tenant, ancestor.id), value.spec, blocks.at(i),
                         plan.cancel_token);
    } else {
      LINALGD_ASSIGN_OR_RETURN(const Tensor tensor, Aligned(value.spec, bytes[i]));
      kept[i] = {TensorId(tensor, plan.cancel_token), tensor};
    }
    if (plan.cancel_token != nullptr && plan.cancel_token->cancelled())
      return plan.cancel_token->Stopped();
    in_order.push_back(kept[i]);
  }
  LINALGD_RETURN_IF_ERROR(store.Keep(tenant, in_order));
  for (const auto& [index, resident] : kept) {
    const Value& value = plan.values[index];
    if (value.extension) value.extension->Commit();
    if (value.durable) plan.to_write->push_back(resident);
  }
  std::vector<ResidentInfo> described;
  for (const size_t i : plan.keeps) {
    const Value& value = plan.values[i];
    described.push_back(
        {kept[i].id, value.spec, {}, value.durable || store.IsDurable(tenant, kept[i].id)});
  }
  return described;
}

}  // namespace linalgd
