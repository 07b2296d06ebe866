// One accelerator's copies of resident tensors, least recently used out first. Thread-safe. A
// running job shares ownership of the buffers that it reads, so removal never disturbs it.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "kernels/device.h"

namespace linalgd {

class DeviceCache {
 public:
  explicit DeviceCache(int64_t capacity) : capacity_(capacity) {}

  std::optional<Buffer> Find(const CopyKey& key);
  bool Contains(const CopyKey& key) const;
  // The buffer's contents must be complete: synchronise first.
  // It is dropped if the cache has been cleared since `generation`, when its batch began.
  void Insert(const CopyKey& key, Buffer buffer, int64_t generation);
  int64_t generation() const;
  void Erase(const std::string& id);  // In every layout.
  bool EvictOldest();                 // False if the cache is empty.
  void Clear();

 private:
  struct Copy {
    CopyKey key;
    Buffer buffer;
  };

  void Remove(std::list<Copy>::iterator copy);

  const int64_t capacity_;
  mutable std::mutex mutex_;
  std::list<Copy> by_age_;
  std::map<CopyKey, std::list<Copy>::iterator> by_key_;
  int64_t bytes_ = 0;
  int64_t generation_ = 0;
};

}  // namespace linalgd
