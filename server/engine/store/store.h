// The resident tensors: an immutable, content-addressed cache in host memory. Accelerators hold
// copies (see device_cache.h), so losing one loses no tensor. Thread-safe.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "core/job.h"
#include "core/status.h"
#include "server/engine/budget.h"

namespace linalgd {

struct Resident {
  std::string id;
  Tensor tensor;
};

// While a pin lives its tensor is not evicted. If it is deleted, the pin keeps the bytes, which
// count against the store until then.
using Pin = std::shared_ptr<const Resident>;

struct StoreStats {
  int64_t bytes = 0;
  int64_t capacity = 0;
  int64_t hits = 0;
  int64_t misses = 0;
  int64_t evictions = 0;
};

class Store {
 public:
  // `on_removal` gets the id of each tensor evicted or deleted, with no lock held.
  Store(int64_t capacity, std::function<void(const std::string&)> on_removal);

  // What a tensor counts for. A small one's entry counts too. A large one's is too little to
  // matter, and leaving it out lets round sizes fill a round capacity.
  static int64_t Charge(const TensorSpec& spec) {
    constexpr int64_t kEntryBytes = 768;
    constexpr int64_t kLargeBytes = 64 << 10;
    const int64_t bytes = spec.bytes();
    return bytes >= kLargeBytes ? bytes : std::min(bytes + kEntryBytes, kLargeBytes);
  }

  // Null if absent. Each marks the tensor as just used.
  Pin Find(const ResidentId& id);
  Pin Find(const PreloadedName& name);
  bool Contains(const std::string& id) const;

  // Adds all or none, evicting the least recently used. QUEUE_FULL if pins leave no room for now.
  absl::Status Keep(std::span<const Resident> tensors);
  // Adds a tensor that never leaves. TOO_LARGE if there is no room.
  absl::Status Preload(const std::string& name, Resident resident);
  absl::Status Delete(const std::string& id);

  // The capacity that `pins` and the preloaded tensors leave for others.
  int64_t RoomBeside(std::span<const Pin> pins) const;

  // Up to `count` tensors whose ids sort after `after`.
  ResidentPage List(const std::string& after, int count) const;
  StoreStats stats() const;

 private:
  struct Charged : Resident {
    Lease lease;
  };
  struct Entry {
    std::shared_ptr<Charged> resident;
    std::vector<std::string> names;             // Preloaded entries have some,
    std::list<const Charged*>::iterator place;  // and the others a place in `by_age_`.
  };
  using Removed = std::vector<std::shared_ptr<Charged>>;

  Pin Use(const std::string& id);
  bool MakeRoom(int64_t bytes, Removed& removed);
  Entry& Add(const Resident& resident);
  std::shared_ptr<Charged> Remove(const std::string& id);

  const std::shared_ptr<Budget> budget_;
  const std::function<void(const std::string&)> on_removal_;
  mutable std::mutex mutex_;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::string> ids_by_name_;
  std::list<const Charged*> by_age_;  // Least recently used first.
  int64_t preloaded_bytes_ = 0;
  StoreStats counts_;
};

// TENSOR_MISSING for ids or preloaded names, of which there is at least one.
absl::Status Missing(std::vector<std::string> names);

}  // namespace linalgd
