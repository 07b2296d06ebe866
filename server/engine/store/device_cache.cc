#include "server/engine/store/device_cache.h"

namespace linalgd {

std::optional<Buffer> DeviceCache::Find(const CopyKey& key) {
  const std::lock_guard lock(mutex_);
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return std::nullopt;
  by_age_.splice(by_age_.end(), by_age_, found->second);
  return found->second->buffer;
}

bool DeviceCache::Contains(const CopyKey& key) const {
  const std::lock_guard lock(mutex_);
  return by_key_.contains(key);
}

void DeviceCache::Insert(const CopyKey& key, Buffer buffer, int64_t generation) {
  const std::lock_guard lock(mutex_);
  if (generation != generation_ || buffer.size() > capacity_ || by_key_.contains(key)) return;
  bytes_ += buffer.size();
  while (bytes_ > capacity_) Remove(by_age_.begin());
  by_key_[key] = by_age_.insert(by_age_.end(), {key, std::move(buffer)});
}

void DeviceCache::Erase(const std::string& id) {
  const std::lock_guard lock(mutex_);
  for (auto next = by_key_.lower_bound({id}); next != by_key_.end() && next->first.id == id;)
    Remove((next++)->second);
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
  by_key_.erase(copy->key);
  by_age_.erase(copy);
}

}  // namespace linalgd
