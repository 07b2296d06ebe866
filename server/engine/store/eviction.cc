#include "server/engine/store/eviction.h"

#include <algorithm>
#include <cmath>

namespace linalgd {

Store::Eviction::Eviction(Store& store, const Partition* taker, int64_t bytes)
    : store_(store),
      shared_excess_((taker == nullptr ? bytes : 0) - store.SharedRoom()),
      total_excess_(store.budget_->used() + bytes - store.budget_->capacity()) {
  holders_.reserve(store.partitions_.size());
  for (auto& [tenant, partition] : store.partitions_) {
    const int64_t held = partition.bytes() + (&partition == taker ? bytes : 0);
    holders_.push_back({&partition, held, partition.by_age.begin()});
    if (!partition.share.reserve) shared_excess_ += held;
  }
  for (Holder& holder : holders_) TakeCopies(holder);
  while (Holder* const holder = NextToGive()) TakeOldest(*holder);
  const auto own = std::ranges::find(holders_, taker, &Holder::partition);
  suffices_ = total_excess_ <= 0 && (taker == nullptr ? shared_excess_ <= 0 : !IsOver(*own));
}

bool Store::Eviction::IsOver(const Holder& holder) const {
  const std::optional<int64_t> reserve = holder.partition->share.reserve;
  return reserve ? holder.bytes > *reserve : shared_excess_ > 0;
}

Store::Eviction::Holder* Store::Eviction::NextToGive() {
  const auto load = [](const Holder& holder) {
    const int weight = holder.partition->share.weight;
    return weight > 0 ? static_cast<double>(holder.bytes) / weight : INFINITY;
  };
  Holder* fullest = nullptr;
  for (Holder& holder : holders_) {
    if (holder.oldest == holder.partition->by_age.end() || !IsOver(holder)) continue;
    if (fullest == nullptr || load(holder) > load(*fullest)) fullest = &holder;
  }
  return fullest;
}

void Store::Eviction::TakeCopies(Holder& holder) {
  if (!IsOver(holder)) return;
  for (HostCopy* copy : holder.partition->copies.ByAge()) {
    copies_.push_back(copy);
    Credit(holder, copy->lease.amount());
    if (!IsOver(holder)) return;
  }
}

void Store::Eviction::TakeOldest(Holder& holder) {
  Entry* const entry = *holder.oldest++;
  // A first pin is made only under the lock, so a count of one cannot rise meanwhile.
  const std::shared_ptr<Charged>& resident = entry->resident;
  if (resident.use_count() > 1) return;
  victims_.push_back({holder.partition, entry});
  int64_t bytes = resident->lease.amount();
  if (++leaving_[resident->block.get()] == resident->block.use_count())
    bytes += freed_.emplace_back(resident->block.get())->lease.amount();
  Credit(holder, bytes);
}

void Store::Eviction::Credit(Holder& holder, int64_t bytes) {
  holder.bytes -= bytes;
  total_excess_ -= bytes;
  if (!holder.partition->share.reserve) shared_excess_ -= bytes;
}

void Store::Eviction::CarryOut(Dropped& dropped) {
  for (HostCopy* copy : copies_) HostCopies::Drop(*copy, dropped.copies);
  for (Block* block : freed_) block->lease.ShrinkTo(0);
  for (const auto& [partition, entry] : victims_) {
    entry->resident->lease.ShrinkTo(0);
    partition->Remove(*entry, dropped);
  }
  store_.counts_.evictions += std::ssize(victims_);
}

}  // namespace linalgd
