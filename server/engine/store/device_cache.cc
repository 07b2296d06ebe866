#include "server/engine/store/device_cache.h"

namespace linalgd {

std::optional<Buffer> DeviceCache::Find(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = by_id_.find(id);
  if (found == by_id_.end()) return std::nullopt;
  by_age_.splice(by_age_.end(), by_age_, found->second);
  return found->second->buffer;
}

bool DeviceCache::Contains(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return by_id_.contains(id);
}

void DeviceCache::Insert(const std::string& id, Buffer buffer, int64_t generation) {
  const std::lock_guard lock(mutex_);
  if (generation != generation_ || buffer.size() > capacity_ || by_id_.contains(id)) return;
  bytes_ += buffer.size();
  while (bytes_ > capacity_) Remove(by_age_.begin());
  by_id_[id] = by_age_.insert(by_age_.end(), {id, std::move(buffer)});
}

void DeviceCache::Erase(const std::string& id) {
  const std::lock_guard lock(mutex_);
  if (const auto found = by_id_.find(id); found != by_id_.end()) Remove(found->second);
}

bool DeviceCache::EvictOldest() {
  const std::lock_guard lock(mutex_);
  if (by_age_.empty()) return false;
  Remove(by_age_.begin());
  return true;
}

void DeviceCache::Clear() {
  const std::lock_guard lock(mutex_);
  while (!by_age_.empty()) Remove(by_age_.begin());
  ++generation_;
}

int64_t DeviceCache::generation() const {
  const std::lock_guard lock(mutex_);
  return generation_;
}

void DeviceCache::Remove(std::list<Copy>::iterator copy) {
  bytes_ -= copy->buffer.size();
  by_id_.erase(copy->id);
  by_age_.erase(copy);
}

}  // namespace linalgd
