#include "server/engine/store/store.h"

#include <algorithm>
#include <set>

#include "core/tensor_id.h"
#include "server/engine/store/eviction.h"
#include "server/engine/store/listing.h"

namespace linalgd {
namespace {

// What it would add to the store.
int64_t ChargeToAdd(const Resident& resident) {
  const int64_t own = resident.lineage ? Store::kAppendBytes : 0;
  if (resident.block == nullptr) return own + Store::Charge(resident.tensor.spec.bytes());
  return own +
         (resident.block->lease.amount() > 0 ? 0 : Store::Charge(resident.block->storage.size()));
}

absl::Status NoRoomFor(int64_t bytes) {
  return Fail(Reason::kQueueFull, "the store has no room for ", bytes,
              " bytes while other jobs use its tensors; retry shortly");
}

}  // namespace

Store::Store(int64_t capacity, std::function<void(const std::string&)> on_removal)
    : budget_(std::make_shared<Budget>(capacity)), on_removal_(std::move(on_removal)) {}

Store::Partition& Store::PartitionOf(std::string_view tenant) {
  if (const auto found = partitions_.find(tenant); found != partitions_.end()) return found->second;
  return partitions_[std::string(tenant)] = {std::string(tenant),
                                             std::make_shared<Budget>(budget_, 1)};
}

const Store::Partition* Store::FindPartition(std::string_view tenant) const {
  const auto found = partitions_.find(tenant);
  return found != partitions_.end() ? &found->second : nullptr;
}

const Store::Entry* Store::FindEntry(std::string_view tenant, const std::string& id) const {
  const Partition* const partition = FindPartition(tenant);
  if (partition == nullptr) return nullptr;
  const auto found = partition->entries.find(id);
  return found != partition->entries.end() ? &found->second : nullptr;
}

const Store::Entry* Store::FindPreloaded(const std::string& id) const {
  const Entry* const entry = FindEntry(kDefaultTenant, id);
  return entry != nullptr && !entry->names.empty() ? entry : nullptr;
}

// What the tenants without a reserve have between them.
int64_t Store::SharedRoom() const {
  return budget_->capacity() - reserved_ - default_.preloaded_bytes;
}

void Store::Configure(const StoreShares& shares) {
  Dropped dropped;
  {
    const std::lock_guard lock(mutex_);
    for (auto& [tenant, partition] : partitions_) partition.share = {.weight = 0};
    reserved_ = 0;
    for (const auto& [tenant, share] : shares) {
      PartitionOf(tenant).share = share;
      reserved_ += share.reserve.value_or(0);
    }
    Eviction(*this, nullptr, 0).CarryOut(dropped);
  }
  Announce(dropped);
}

int64_t Store::RoomForReserves() const {
  const std::lock_guard lock(mutex_);
  return SharedRoom() + reserved_;
}

Pin Store::Partition::Use(const std::string& id) {
  const auto found = entries.find(id);
  if (found == entries.end()) return nullptr;
  const Entry& entry = found->second;
  if (entry.names.empty()) by_age.splice(by_age.end(), by_age, entry.place);
  return entry.resident;
}

Pin Store::Use(const Viewer& viewer, const std::string& id) {
  if (Pin own = PartitionOf(viewer.tenant).Use(id)) return own;
  if (const Entry* const preloaded = FindPreloaded(id)) return preloaded->resident;
  for (auto next = partitions_.begin(); viewer.sees_all && next != partitions_.end(); ++next) {
    if (Pin pin = next->second.Use(id)) return pin;
  }
  return nullptr;
}

Pin Store::Count(Pin pin) {
  ++(pin ? counts_.hits : counts_.misses);
  return pin;
}

Pin Store::Find(const Viewer& viewer, const ResidentId& id) {
  const std::lock_guard lock(mutex_);
  return Count(Use(viewer, id.value));
}

Pin Store::Find(const PreloadedName& name) {
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(name.value);
  return Count(found == by_name_.end() ? nullptr : found->second->resident);
}

Pin Store::Peek(const Viewer& viewer, const std::string& id) {
  const std::lock_guard lock(mutex_);
  return Use(viewer, id);
}

bool Store::Contains(const std::string& copy_id) const {
  const size_t slash = copy_id.find('/');
  const std::lock_guard lock(mutex_);
  return FindEntry(copy_id.substr(0, slash), copy_id.substr(slash + 1)) != nullptr;
}

// With no `taker`, the room is for a preloaded tensor.
bool Store::MakeRoom(const Partition* taker, int64_t bytes, Dropped& dropped) {
  if (bytes == 0) return true;
  Eviction eviction(*this, taker, bytes);
  if (!eviction.suffices()) return false;
  eviction.CarryOut(dropped);
  return true;
}

Store::Entry& Store::Add(Partition& partition, const Resident& resident, Dropped& dropped) {
  auto [found, added] = partition.entries.try_emplace(resident.id);
  Entry& entry = found->second;
  if (!added) return entry;
  entry.resident = std::make_shared<Charged>(Charged{resident});
  entry.resident->tenant = partition.tenant;
  entry.place = partition.by_age.insert(partition.by_age.end(), &entry);
  std::shared_ptr<Block>& block = entry.resident->block;
  if (block == nullptr) {
    block = std::make_shared<Block>();
    block->storage = resident.tensor.bytes;
    block->used = block->storage.size();
  }
  if (block->lease.amount() == 0)
    block->lease = partition.budget->TryLease(Charge(block->storage.size())).value();
  if (resident.lineage) {
    entry.resident->lease = partition.budget->TryLease(kAppendBytes).value();
    JoinParent(partition, entry, dropped);
  }
  return entry;
}

void Store::JoinParent(Partition& partition, Entry& child, Dropped& dropped) {
  const auto found = partition.entries.find(child.resident->lineage->parent_id);
  if (found == partition.entries.end() || &found->second == &child) return;
  Entry& parent = found->second;
  const std::shared_ptr<Block> block = child.resident->block;
  if (parent.resident->block != block) {
    // A block that has a longer tensor, or a preloaded one, has to stay anyway.
    if (parent.resident->block->used != parent.resident->tensor.bytes.size()) return;
    std::vector<Entry*> versions = {&parent};
    while (versions.back()->next != &parent) versions.push_back(versions.back()->next);
    if (std::ranges::any_of(versions, [](Entry* entry) { return !entry->names.empty(); })) return;
    partition.copies.Forget(*parent.resident->block, dropped.copies);
    for (Entry* version : versions) {
      Charged& old = *version->resident;
      const Tensor tensor{old.tensor.spec, block->storage.First(old.tensor.bytes.size())};
      auto moved = std::make_shared<Charged>(
          Charged{{old.id, tensor, block, old.lineage, old.tenant}, std::move(old.lease)});
      dropped.moved.push_back(std::exchange(version->resident, std::move(moved)));
    }
  }
  child.previous = &parent;
  child.next = std::exchange(parent.next, &child);
  child.next->previous = &child;
}

void Store::Partition::Remove(Entry& entry, Dropped& dropped) {
  const Pin& resident = dropped.removed.emplace_back(std::move(entry.resident));
  if (entry.next == &entry) copies.Forget(*resident->block, dropped.copies);
  by_age.erase(entry.place);
  entry.previous->next = entry.next;
  entry.next->previous = entry.previous;
  entries.erase(resident->id);
}

void Store::Announce(const Dropped& dropped) const {
  for (const Pin& resident : dropped.removed) on_removal_(CopyId(resident->tenant, resident->id));
}

absl::Status Store::Keep(std::string_view tenant, std::span<const Resident> tensors) {
  Dropped dropped;
  {
    const std::lock_guard lock(mutex_);
    Partition& partition = PartitionOf(tenant);
    std::vector<Pin> present;
    std::set<std::string> absent;
    int64_t bytes = 0;
    for (const Resident& resident : tensors) {
      if (Pin pin = partition.Use(resident.id)) {
        present.push_back(std::move(pin));
      } else if (absent.insert(resident.id).second) {
        bytes += ChargeToAdd(resident);
      }
    }
    if (!MakeRoom(&partition, bytes, dropped)) return NoRoomFor(bytes);
    for (const Resident& resident : tensors) Add(partition, resident, dropped);
  }
  Announce(dropped);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Block>> Store::NewBlock(std::string_view tenant, int64_t capacity,
                                                       int64_t used) {
  LINALGD_ASSIGN_OR_RETURN(std::shared_ptr<Block> block, Block::Allocate(capacity, used));
  Dropped dropped;
  {
    const std::lock_guard lock(mutex_);
    const Partition& partition = PartitionOf(tenant);
    if (!MakeRoom(&partition, Charge(capacity), dropped)) return NoRoomFor(capacity);
    block->lease = partition.budget->TryLease(Charge(capacity)).value();
  }
  Announce(dropped);
  return block;
}

absl::Status Store::Delete(std::string_view tenant, const std::string& id) {
  std::unique_lock lock(mutex_);
  const Entry* const own = FindEntry(tenant, id);
  const Entry* const entry = own != nullptr ? own : FindPreloaded(id);
  if (entry == nullptr) return Missing({id});
  if (!entry->names.empty()) {
    return Fail(Reason::kBadRequest, "the tensor is preloaded as ", Quoted(entry->names[0]),
                ", so it is read-only");
  }
  Partition& partition = PartitionOf(tenant);
  Dropped dropped;
  partition.Remove(partition.entries.at(id), dropped);
  lock.unlock();
  Announce(dropped);
  return absl::OkStatus();
}

void Store::AddName(const std::string& name, Entry& entry) {
  if (entry.names.empty()) {
    default_.by_age.erase(entry.place);
    default_.preloaded_bytes += entry.resident->block->lease.amount();
  }
  entry.names.push_back(name);
  by_name_[name] = &entry;
}

Store::Entry* Store::TakeName(const std::string& name) {
  const auto found = by_name_.extract(name);
  if (found.empty()) return nullptr;
  Entry& entry = *found.mapped();
  std::erase(entry.names, name);
  if (entry.names.empty()) {
    entry.place = default_.by_age.insert(default_.by_age.end(), &entry);
    default_.preloaded_bytes -= entry.resident->block->lease.amount();
  }
  return &entry;
}

absl::Status Store::Preload(const std::string& name, Resident resident) {
  Dropped dropped;
  {
    const std::lock_guard lock(mutex_);
    Entry* const before = TakeName(name);
    const int64_t bytes = default_.entries.contains(resident.id) ? 0 : ChargeToAdd(resident);
    if (!MakeRoom(nullptr, bytes, dropped)) {
      const int64_t room = SharedRoom();
      if (before != nullptr) AddName(name, *before);
      if (bytes <= room) return NoRoomFor(bytes);
      return Fail(Reason::kTooLarge, ToString(resident.tensor.spec), " needs ", bytes,
                  " bytes, and the store has ", room, " left; raise --store-bytes");
    }
    AddName(name, Add(default_, resident, dropped));
  }
  Announce(dropped);
  return absl::OkStatus();
}

void Store::RemoveName(const std::string& name) {
  const std::lock_guard lock(mutex_);
  TakeName(name);
}

void Store::SetDurable(std::string_view tenant, const std::string& id, bool durable) {
  const std::lock_guard lock(mutex_);
  if (FindEntry(tenant, id) != nullptr) PartitionOf(tenant).entries.at(id).durable = durable;
}

bool Store::IsDurable(std::string_view tenant, const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const Entry* const entry = FindEntry(tenant, id);
  return entry != nullptr && entry->durable;
}

std::vector<std::string> Store::DurableIds(std::string_view tenant) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> ids;
  const Partition* const partition = FindPartition(tenant);
  if (partition == nullptr) return ids;
  for (const auto& [id, entry] : partition->entries) {
    if (entry.durable) ids.push_back(id);
  }
  return ids;
}

int64_t Store::RoomBeside(std::string_view tenant, std::span<const Pin> pins) const {
  const std::lock_guard lock(mutex_);
  const Partition* const partition = FindPartition(tenant);
  int64_t room =
      partition != nullptr ? partition->share.reserve.value_or(SharedRoom()) : SharedRoom();
  std::set<const Block*> counted;
  for (const Pin& pin : pins) {
    if (pin->tenant != tenant || (tenant == kDefaultTenant && FindPreloaded(pin->id) != nullptr))
      continue;
    if (pin->lineage) room -= kAppendBytes;
    if (counted.insert(pin->block.get()).second) room -= pin->block->lease.amount();
  }
  return room;
}

ResidentPage Store::List(const Viewer& viewer, const std::string& after, int count) const {
  std::vector<ResidentInfo> tensors;
  std::unique_lock lock(mutex_);
  for (const auto& [tenant, partition] : partitions_) {
    if (!viewer.Sees(tenant)) continue;
    // Beside a full page: one that the last page may have ended with, and one that shows there is
    // more.
    auto next = partition.entries.lower_bound(after.substr(0, after.find('/')));
    for (int taken = 0; next != partition.entries.end() && taken < count + 2; ++next, ++taken) {
      const auto& [id, entry] = *next;
      tensors.push_back(
          {id, entry.resident->tensor.spec, entry.names, entry.durable, ListedTenant(tenant)});
    }
  }
  for (const auto& [name, entry] : by_name_) {
    if (!viewer.Sees(kDefaultTenant) && name == entry->names.front())
      tensors.push_back({entry->resident->id, entry->resident->tensor.spec, entry->names});
  }
  lock.unlock();
  return PageOf(std::move(tensors), after, count);
}

StoreStats Store::stats() const {
  const std::lock_guard lock(mutex_);
  StoreStats stats = counts_;
  stats.bytes = budget_->used();
  for (const auto& [tenant, partition] : partitions_) stats.copy_bytes += partition.copies.bytes();
  stats.capacity = budget_->capacity();
  return stats;
}

int64_t Store::BytesOf(std::string_view tenant) const {
  const std::lock_guard lock(mutex_);
  const Partition* const partition = FindPartition(tenant);
  return partition != nullptr ? partition->bytes() : 0;
}

std::optional<int64_t> Store::ReserveOf(std::string_view tenant) const {
  const std::lock_guard lock(mutex_);
  const Partition* const partition = FindPartition(tenant);
  return partition != nullptr ? partition->share.reserve : std::nullopt;
}

std::string QuotedId(const std::string& id) {
  constexpr size_t kShownBytes = 23;
  const bool shorten = id.size() > kShownBytes && HasIdPrefix(id);
  return Quoted(shorten ? id.substr(0, kShownBytes) + "..." : id);
}

absl::Status Missing(std::vector<std::string> names, bool first_is_preloaded) {
  const std::string first = QuotedId(names.front());
  const std::string more = names.size() > 1 ? absl::StrCat(" and ", names.size() - 1, " more") : "";
  Error error(
      Reason::kTensorMissing,
      first_is_preloaded
          ? absl::StrCat("no preloaded tensor is named ", first,
                         "; expected the stem of a file in the server's --preload, or STEM:NAME")
          : absl::StrCat("tensor ", first, more, " not found on this server; send it inline"));
  error.missing = std::move(names);
  return ToStatus(error);
}

}  // namespace linalgd
