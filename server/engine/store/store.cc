#include "server/engine/store/store.h"

#include <algorithm>
#include <set>

#include "core/tensor_id.h"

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

Pin Store::Use(const std::string& id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return nullptr;
  const Entry& entry = found->second;
  if (entry.names.empty()) by_age_.splice(by_age_.end(), by_age_, entry.place);
  return entry.resident;
}

Pin Store::Count(Pin pin) {
  ++(pin ? counts_.hits : counts_.misses);
  return pin;
}

Pin Store::Find(const ResidentId& id) {
  const std::lock_guard lock(mutex_);
  return Count(Use(id.value));
}

Pin Store::Find(const PreloadedName& name) {
  const std::lock_guard lock(mutex_);
  const auto found = by_name_.find(name.value);
  return Count(found == by_name_.end() ? nullptr : found->second->resident);
}

Pin Store::Peek(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return Use(id);
}

bool Store::Contains(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return entries_.contains(id);
}

bool Store::MakeRoom(int64_t bytes, Dropped& dropped) {
  int64_t lacking = bytes - (budget_->capacity() - budget_->used());
  std::vector<Entry*> victims;
  std::map<Block*, int64_t> leaving;
  std::vector<Block*> freed;
  for (auto oldest = by_age_.begin(); lacking > 0 && oldest != by_age_.end(); ++oldest) {
    // A first pin is made only under the lock, so a count of one cannot rise meanwhile.
    const std::shared_ptr<Charged>& resident = (*oldest)->resident;
    if (resident.use_count() > 1) continue;
    victims.push_back(*oldest);
    lacking -= resident->lease.amount();
    if (++leaving[resident->block.get()] < resident->block.use_count()) continue;
    lacking -= freed.emplace_back(resident->block.get())->lease.amount();
  }
  if (lacking > 0) return false;
  for (Block* block : freed) block->lease.ShrinkTo(0);
  for (Entry* victim : victims) {
    victim->resident->lease.ShrinkTo(0);
    dropped.removed.push_back(Remove(*victim));
  }
  counts_.evictions += std::ssize(victims);
  return true;
}

Store::Entry& Store::Add(const Resident& resident, Dropped& dropped) {
  auto [found, added] = entries_.try_emplace(resident.id);
  Entry& entry = found->second;
  if (!added) return entry;
  entry.resident = std::make_shared<Charged>(Charged{resident});
  entry.place = by_age_.insert(by_age_.end(), &entry);
  std::shared_ptr<Block>& block = entry.resident->block;
  if (block == nullptr) {
    block = std::make_shared<Block>();
    block->storage = resident.tensor.bytes;
    block->used = block->storage.size();
  }
  if (block->lease.amount() == 0)
    block->lease = budget_->TryLease(Charge(block->storage.size())).value();
  if (resident.lineage) {
    entry.resident->lease = budget_->TryLease(kAppendBytes).value();
    JoinParent(entry, dropped);
  }
  return entry;
}

void Store::JoinParent(Entry& child, Dropped& dropped) {
  const auto found = entries_.find(child.resident->lineage->parent_id);
  if (found == entries_.end() || &found->second == &child) return;
  Entry& parent = found->second;
  const std::shared_ptr<Block> block = child.resident->block;
  if (parent.resident->block != block) {
    // A block that has a longer tensor, or a preloaded one, has to stay anyway.
    if (parent.resident->block->used != parent.resident->tensor.bytes.size()) return;
    std::vector<Entry*> versions = {&parent};
    while (versions.back()->next != &parent) versions.push_back(versions.back()->next);
    if (std::ranges::any_of(versions, [](Entry* entry) { return !entry->names.empty(); })) return;
    for (Entry* version : versions) {
      Charged& old = *version->resident;
      const Tensor tensor{old.tensor.spec, block->storage.First(old.tensor.bytes.size())};
      auto moved = std::make_shared<Charged>(
          Charged{{old.id, tensor, block, old.lineage}, std::move(old.lease)});
      dropped.moved.push_back(std::exchange(version->resident, std::move(moved)));
    }
  }
  child.previous = &parent;
  child.next = std::exchange(parent.next, &child);
  child.next->previous = &child;
}

std::shared_ptr<Store::Charged> Store::Remove(Entry& entry) {
  std::shared_ptr<Charged> resident = std::move(entry.resident);
  by_age_.erase(entry.place);
  entry.previous->next = entry.next;
  entry.next->previous = entry.previous;
  entries_.erase(resident->id);
  return resident;
}

void Store::Announce(const Dropped& dropped) const {
  for (const Pin& resident : dropped.removed) on_removal_(resident->id);
}

absl::Status Store::Keep(std::span<const Resident> tensors) {
  Dropped dropped;
  {
    const std::lock_guard lock(mutex_);
    std::vector<Pin> present;
    std::set<std::string> absent;
    int64_t bytes = 0;
    for (const Resident& resident : tensors) {
      if (Pin pin = Use(resident.id)) {
        present.push_back(std::move(pin));
      } else if (absent.insert(resident.id).second) {
        bytes += ChargeToAdd(resident);
      }
    }
    if (!MakeRoom(bytes, dropped)) return NoRoomFor(bytes);
    for (const Resident& resident : tensors) Add(resident, dropped);
  }
  Announce(dropped);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<Block>> Store::NewBlock(int64_t capacity, int64_t used) {
  LINALGD_ASSIGN_OR_RETURN(std::shared_ptr<Block> block, Block::Allocate(capacity, used));
  Dropped dropped;
  {
    const std::lock_guard lock(mutex_);
    if (!MakeRoom(Charge(capacity), dropped)) return NoRoomFor(capacity);
    block->lease = budget_->TryLease(Charge(capacity)).value();
  }
  Announce(dropped);
  return block;
}

absl::Status Store::Delete(const std::string& id) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return Missing({id});
  if (!found->second.names.empty()) {
    return Fail(Reason::kBadRequest, "the tensor is preloaded as ", Quoted(found->second.names[0]),
                ", so it is read-only");
  }
  const Pin removed = Remove(found->second);
  lock.unlock();
  on_removal_(id);
  return absl::OkStatus();
}

void Store::AddName(const std::string& name, Entry& entry) {
  if (entry.names.empty()) {
    by_age_.erase(entry.place);
    preloaded_bytes_ += entry.resident->block->lease.amount();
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
    entry.place = by_age_.insert(by_age_.end(), &entry);
    preloaded_bytes_ -= entry.resident->block->lease.amount();
  }
  return &entry;
}

absl::Status Store::Preload(const std::string& name, Resident resident) {
  Dropped dropped;
  {
    const std::lock_guard lock(mutex_);
    Entry* const before = TakeName(name);
    const int64_t bytes = entries_.contains(resident.id) ? 0 : ChargeToAdd(resident);
    if (!MakeRoom(bytes, dropped)) {
      const bool passing = bytes <= budget_->capacity() - preloaded_bytes_;
      if (before != nullptr) AddName(name, *before);
      if (passing) return NoRoomFor(bytes);
      return Fail(Reason::kTooLarge, ToString(resident.tensor.spec), " needs ", bytes,
                  " bytes, and the store has ", budget_->capacity() - budget_->used(),
                  " left; raise --store-bytes");
    }
    AddName(name, Add(resident, dropped));
  }
  Announce(dropped);
  return absl::OkStatus();
}

void Store::RemoveName(const std::string& name) {
  const std::lock_guard lock(mutex_);
  TakeName(name);
}

void Store::SetDurable(const std::string& id, bool durable) {
  const std::lock_guard lock(mutex_);
  if (const auto found = entries_.find(id); found != entries_.end())
    found->second.durable = durable;
}

bool Store::IsDurable(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(id);
  return found != entries_.end() && found->second.durable;
}

std::vector<std::string> Store::DurableIds() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> ids;
  for (const auto& [id, entry] : entries_) {
    if (entry.durable) ids.push_back(id);
  }
  return ids;
}

int64_t Store::RoomBeside(std::span<const Pin> pins) const {
  const std::lock_guard lock(mutex_);
  int64_t room = budget_->capacity() - preloaded_bytes_;
  std::set<const Block*> counted;
  for (const Pin& pin : pins) {
    const auto found = entries_.find(pin->id);
    if (found != entries_.end() && !found->second.names.empty()) continue;
    if (pin->lineage) room -= kAppendBytes;
    if (counted.insert(pin->block.get()).second) room -= pin->block->lease.amount();
  }
  return room;
}

ResidentPage Store::List(const std::string& after, int count) const {
  const std::lock_guard lock(mutex_);
  ResidentPage page;
  auto next = entries_.upper_bound(after);
  for (; next != entries_.end() && std::ssize(page.tensors) < count; ++next) {
    const auto& [id, entry] = *next;
    page.tensors.push_back({id, entry.resident->tensor.spec, entry.names, entry.durable});
  }
  if (next != entries_.end()) page.next_page_token = page.tensors.back().id;
  return page;
}

StoreStats Store::stats() const {
  const std::lock_guard lock(mutex_);
  StoreStats stats = counts_;
  stats.bytes = budget_->used();
  stats.capacity = budget_->capacity();
  return stats;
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
                         "; expected the stem of a .npy file in the server's --preload")
          : absl::StrCat("tensor ", first, more, " not found on this server; send it inline"));
  error.missing = std::move(names);
  return ToStatus(error);
}

}  // namespace linalgd
