// The store's methods for the CPU's copies of its tensors.

#include <algorithm>

#include "server/engine/store/store.h"

namespace linalgd {
namespace {

// Only a copy that has lain unused for this long makes way for another. Otherwise tensors that are
// used in turn would keep making each other's again.
constexpr std::chrono::minutes kIdleTime{1};

}  // namespace

bool Store::MakeRoomForCopy(Partition& partition, int64_t bytes, Dropped& dropped) const {
  const auto fits = [&] {
    int64_t room = partition.share.reserve.value_or(SharedRoom());
    for (const auto& [tenant, other] : partitions_) {
      if (&other == &partition || (!partition.share.reserve && !other.share.reserve))
        room -= other.bytes();
    }
    return bytes <= std::min(room, budget_->capacity() - budget_->used());
  };
  if (fits()) return true;
  for (HostCopy* copy : partition.copies.ByAge()) {
    if (Clock::now() - copy->last_used < kIdleTime) break;
    HostCopies::Drop(*copy, dropped.copies);
    if (fits()) return true;
  }
  return false;
}

std::optional<Bytes> Store::FindCopy(const Resident& resident, const std::string& layout) {
  const std::lock_guard lock(mutex_);
  HostCopy* const copy = PartitionOf(resident.tenant).copies.Find(*resident.block, layout);
  if (copy == nullptr || copy->bytes.size() == 0) return std::nullopt;
  copy->last_used = Clock::now();
  return copy->bytes;
}

std::optional<PendingCopy> Store::RequestCopy(const Resident& resident, const std::string& layout,
                                              int64_t size, int due) {
  Dropped dropped;
  const std::lock_guard lock(mutex_);
  const Entry* const entry = FindEntry(resident.tenant, resident.id);
  if (entry == nullptr || entry->resident->block != resident.block) return {};
  Partition& partition = PartitionOf(resident.tenant);
  const std::shared_ptr<HostCopy>& copy = partition.copies.FindOrAdd(*resident.block, layout);
  if (++copy->requests < due) return {};
  copy->requests = 0;
  HostCopies::Drop(*copy, dropped.copies);
  if (!MakeRoomForCopy(partition, size, dropped)) return {};
  return PendingCopy{copy, partition.budget->TryLease(size).value()};
}

void Store::AddCopy(PendingCopy pending, Bytes bytes) {
  const std::lock_guard lock(mutex_);
  if (const std::shared_ptr<HostCopy> copy = pending.copy.lock())
    *copy = {std::move(bytes), std::move(pending.lease), Clock::now()};
}

}  // namespace linalgd
