// The resident tensors: an immutable, content-addressed cache in host memory. Accelerators hold
// copies (see device_cache.h), so losing one loses no tensor. Thread-safe.
//
// Each tenant has its own tensors, even where they equal another's. One with a reserve has exactly
// that much room. The others share the rest, where whoever holds most for its weight is evicted
// first. Preloaded tensors lie among the default tenant's, and everyone sees them.
//
// The CPU's copies of tensors take only room that is free, and once made they give it up before
// any tensor does.
#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/job.h"
#include "server/engine/store/host_copies.h"
#include "server/engine/store/resident.h"
#include "server/engine/store/tenant_name.h"

namespace linalgd {

struct StoreShare {
  int weight = 1;
  std::optional<int64_t> reserve;
};
using StoreShares = std::map<std::string, StoreShare, std::less<>>;  // By tenant.

struct StoreStats {
  int64_t bytes = 0;
  int64_t copy_bytes = 0;  // Of those.
  int64_t capacity = 0;
  int64_t hits = 0;
  int64_t misses = 0;
  int64_t evictions = 0;
};

class Store {
 public:
  // What an append counts for, beside its block.
  static constexpr int64_t kAppendBytes = 1024;

  // `on_removal` gets the CopyId of each tensor evicted or deleted, with no lock held.
  Store(int64_t capacity, std::function<void(const std::string&)> on_removal);

  // What a block of this size counts for. A small one's entry counts too. A large one's is too
  // little to matter, and leaving it out lets round sizes fill a round capacity.
  static int64_t Charge(int64_t bytes) {
    constexpr int64_t kEntryBytes = 768;
    constexpr int64_t kLargeBytes = 64 << 10;
    return bytes >= kLargeBytes ? bytes : std::min(bytes + kEntryBytes, kLargeBytes);
  }

  // The reserves must fit RoomForReserves. Whoever now holds too much is evicted as far as pins
  // allow, and the tensors of a tenant that is left out are the first to go from then on.
  void Configure(const StoreShares& shares);
  int64_t RoomForReserves() const;

  // Null if absent. Each marks the tensor as just used, and Find counts as a hit or a miss.
  Pin Find(const Viewer& viewer, const ResidentId& id);
  Pin Find(const PreloadedName& name);
  Pin Peek(const Viewer& viewer, const std::string& id);
  bool Contains(const std::string& copy_id) const;

  // Adds all or none, evicting the least recently used. QUEUE_FULL if pins leave no room for now.
  // An append in a new block takes its parent's older versions along, so their block can go.
  absl::Status Keep(std::string_view tenant, std::span<const Resident> tensors);
  // A block that counts against the store before it is filled. It fails as Keep does.
  absl::StatusOr<std::shared_ptr<Block>> NewBlock(std::string_view tenant, int64_t capacity,
                                                  int64_t used);
  absl::Status Delete(std::string_view tenant, const std::string& id);

  // Adds a tensor that stays while it has a name, which it takes from any other. If there is no
  // room, nothing changes, and it fails with TOO_LARGE or as Keep does.
  absl::Status Preload(const std::string& name, Resident resident);
  void RemoveName(const std::string& name);

  // Notes whether a tensor, if it is here, is known to be in the data folder.
  void SetDurable(std::string_view tenant, const std::string& id, bool durable);
  bool IsDurable(std::string_view tenant, const std::string& id) const;
  std::vector<std::string> DurableIds(std::string_view tenant) const;

  std::optional<Bytes> FindCopy(const Resident& resident, const std::string& layout);
  // Counts a request. From the `due`-th on, it drops any older copy, and takes room if there is
  // some.
  std::optional<PendingCopy> RequestCopy(const Resident& resident, const std::string& layout,
                                         int64_t size, int due);
  void AddCopy(PendingCopy pending, Bytes bytes);

  // The most that the tenant could keep beside `pins`.
  int64_t RoomBeside(std::string_view tenant, std::span<const Pin> pins) const;

  // Up to `count` tensors that follow the page token `after`.
  ResidentPage List(const Viewer& viewer, const std::string& after, int count) const;
  StoreStats stats() const;
  // Without the preloaded tensors.
  int64_t BytesOf(std::string_view tenant) const;
  std::optional<int64_t> ReserveOf(std::string_view tenant) const;

 private:
  struct Charged : Resident {
    Lease lease;  // An append's.
  };
  struct Entry {
    std::shared_ptr<Charged> resident;
    std::vector<std::string> names;     // Preloaded entries have some,
    std::list<Entry*>::iterator place;  // and the others a place in `by_age`.
    Entry* next = this;                 // A ring of the entries that share a block.
    Entry* previous = this;
    bool durable = false;
  };
  // What is let go of after the unlock, since freeing gigabytes is slow.
  struct Dropped {
    std::vector<Pin> removed;
    std::vector<Pin> moved;
    std::vector<Bytes> copies;
  };
  // One tenant's tensors. No block is in two partitions.
  struct Partition {
    std::string tenant;
    std::shared_ptr<Budget> budget;
    StoreShare share;
    std::map<std::string, Entry> entries;
    std::list<Entry*> by_age;  // Least recently used first.
    int64_t preloaded_bytes = 0;
    HostCopies copies;

    int64_t bytes() const { return budget->used() - preloaded_bytes; }
    Pin Use(const std::string& id);
    void Remove(Entry& entry, Dropped& dropped);
  };
  class Eviction;

  Partition& PartitionOf(std::string_view tenant);
  const Partition* FindPartition(std::string_view tenant) const;
  const Entry* FindEntry(std::string_view tenant, const std::string& id) const;
  const Entry* FindPreloaded(const std::string& id) const;
  int64_t SharedRoom() const;
  bool MakeRoomForCopy(Partition& partition, int64_t bytes, Dropped& dropped) const;
  Pin Use(const Viewer& viewer, const std::string& id);
  Pin Count(Pin pin);
  bool MakeRoom(const Partition* taker, int64_t bytes, Dropped& dropped);
  static Entry& Add(Partition& partition, const Resident& resident, Dropped& dropped);
  static void JoinParent(Partition& partition, Entry& child, Dropped& dropped);
  void AddName(const std::string& name, Entry& entry);
  Entry* TakeName(const std::string& name);
  void Announce(const Dropped& dropped) const;

  const std::shared_ptr<Budget> budget_;
  const std::function<void(const std::string&)> on_removal_;
  mutable std::mutex mutex_;
  std::map<std::string, Partition, std::less<>> partitions_;
  Partition& default_ = PartitionOf(kDefaultTenant);
  std::map<std::string, Entry*> by_name_;
  int64_t reserved_ = 0;
  StoreStats counts_;
};

// TENSOR_MISSING for ids or preloaded names, of which there is at least one.
absl::Status Missing(std::vector<std::string> names, bool first_is_preloaded = false);

// An id is a capability, so text that may be logged shows only its start.
std::string QuotedId(const std::string& id);

}  // namespace linalgd
