#include "server/engine/store/store.h"

#include <set>

namespace linalgd {

Store::Store(int64_t capacity, std::function<void(const std::string&)> on_removal)
    : budget_(std::make_shared<Budget>(capacity)), on_removal_(std::move(on_removal)) {}

Pin Store::Use(const std::string& id) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return nullptr;
  const Entry& entry = found->second;
  if (entry.names.empty()) by_age_.splice(by_age_.end(), by_age_, entry.place);
  return entry.resident;
}

Pin Store::Find(const ResidentId& id) {
  const std::lock_guard lock(mutex_);
  Pin pin = Use(id.value);
  ++(pin ? counts_.hits : counts_.misses);
  return pin;
}

Pin Store::Find(const PreloadedName& name) {
  std::unique_lock lock(mutex_);
  const auto found = ids_by_name_.find(name.value);
  const ResidentId id{found == ids_by_name_.end() ? "" : found->second};
  lock.unlock();
  return Find(id);
}

bool Store::Contains(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return entries_.contains(id);
}

bool Store::MakeRoom(int64_t bytes, Removed& removed) {
  int64_t lacking = bytes - (budget_->capacity() - budget_->used());
  std::vector<std::string> victims;
  for (auto oldest = by_age_.begin(); lacking > 0 && oldest != by_age_.end(); ++oldest) {
    // A first pin is made only under the lock, so a count of one cannot rise meanwhile.
    if (entries_.at((*oldest)->id).resident.use_count() > 1) continue;
    victims.push_back((*oldest)->id);
    lacking -= Charge((*oldest)->tensor.spec);
  }
  if (lacking > 0) return false;
  for (const std::string& id : victims) {
    removed.push_back(Remove(id));
    removed.back()->lease.ShrinkTo(0);
  }
  counts_.evictions += std::ssize(victims);
  return true;
}

Store::Entry& Store::Add(const Resident& resident) {
  auto [found, added] = entries_.try_emplace(resident.id);
  Entry& entry = found->second;
  if (added) {
    entry.resident = std::make_shared<Charged>(
        Charged{resident, budget_->TryLease(Charge(resident.tensor.spec)).value()});
    entry.place = by_age_.insert(by_age_.end(), entry.resident.get());
  }
  return entry;
}

std::shared_ptr<Store::Charged> Store::Remove(const std::string& id) {
  Entry entry = std::move(entries_.extract(id).mapped());
  by_age_.erase(entry.place);
  return std::move(entry.resident);
}

absl::Status Store::Keep(std::span<const Resident> tensors) {
  Removed removed;  // Freeing gigabytes is slow, so it happens after the unlock.
  {
    const std::lock_guard lock(mutex_);
    std::vector<Pin> present;
    std::set<std::string> absent;
    int64_t bytes = 0;
    for (const Resident& resident : tensors) {
      if (Pin pin = Use(resident.id)) {
        present.push_back(std::move(pin));
      } else if (absent.insert(resident.id).second) {
        bytes += Charge(resident.tensor.spec);
      }
    }
    if (!MakeRoom(bytes, removed)) {
      return Fail(Reason::kQueueFull, "the store has no room for ", bytes,
                  " bytes while other jobs use its tensors; retry shortly");
    }
    for (const Resident& resident : tensors) Add(resident);
  }
  for (const auto& resident : removed) on_removal_(resident->id);
  return absl::OkStatus();
}

absl::Status Store::Preload(const std::string& name, Resident resident) {
  const std::lock_guard lock(mutex_);
  const int64_t bytes = Charge(resident.tensor.spec);
  const int64_t room = budget_->capacity() - budget_->used();
  if (!entries_.contains(resident.id) && bytes > room) {
    return Fail(Reason::kTooLarge, ToString(resident.tensor.spec), " needs ", bytes,
                " bytes, and the store has ", room, " left; raise --store-bytes");
  }
  Entry& entry = Add(resident);
  if (entry.names.empty()) {
    by_age_.erase(entry.place);
    preloaded_bytes_ += bytes;
  }
  entry.names.push_back(name);
  ids_by_name_[name] = resident.id;
  return absl::OkStatus();
}

absl::Status Store::Delete(const std::string& id) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end()) return Missing({id});
  if (!found->second.names.empty()) {
    return Fail(Reason::kBadRequest, "the tensor is preloaded as ", Quoted(found->second.names[0]),
                ", so it is read-only");
  }
  const Pin removed = Remove(id);
  lock.unlock();
  on_removal_(id);
  return absl::OkStatus();
}

int64_t Store::RoomBeside(std::span<const Pin> pins) const {
  const std::lock_guard lock(mutex_);
  int64_t room = budget_->capacity() - preloaded_bytes_;
  for (const Pin& pin : std::set(pins.begin(), pins.end())) {
    const auto found = entries_.find(pin->id);
    if (found == entries_.end() || found->second.names.empty()) room -= Charge(pin->tensor.spec);
  }
  return room;
}

ResidentPage Store::List(const std::string& after, int count) const {
  const std::lock_guard lock(mutex_);
  ResidentPage page;
  auto next = entries_.upper_bound(after);
  for (; next != entries_.end() && std::ssize(page.tensors) < count; ++next) {
    page.tensors.push_back({next->first, next->second.resident->tensor.spec, next->second.names});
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

absl::Status Missing(std::vector<std::string> names) {
  // An id is a capability, so text that may be logged shows only its start.
  constexpr size_t kShownBytes = 23;
  const std::string& first = names.front();
  const bool shorten = first.starts_with("sha256:") && first.size() > kShownBytes;
  Error error(
      Reason::kTensorMissing,
      absl::StrCat("tensor ", Quoted(shorten ? first.substr(0, kShownBytes) + "..." : first),
                   names.size() > 1 ? absl::StrCat(" and ", names.size() - 1, " more") : "",
                   " not found on this server; send it inline"));
  error.missing = std::move(names);
  return ToStatus(error);
}

}  // namespace linalgd
