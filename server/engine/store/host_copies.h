// One tenant's copies of its tensors in the layouts that the CPU's kernels ask for. They are kept
// by block, so the versions of a growing tensor share them. The store's lock guards it.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "server/engine/store/resident.h"

namespace linalgd {

struct HostCopy {
  Bytes bytes;  // Empty until it has been made.
  Lease lease;
  Clock::time_point last_used;
  int requests = 0;  // Since it was last made.
};

// The room for a copy that is being made.
struct PendingCopy {
  std::weak_ptr<HostCopy> copy;  // It expires if the tensor is deleted.
  Lease lease;
};

class HostCopies {
 public:
  // Null if nobody has asked for it.
  HostCopy* Find(const Block& block, const std::string& layout) const;
  const std::shared_ptr<HostCopy>& FindOrAdd(const Block& block, const std::string& layout);
  // Those that have been made, least recently used first.
  std::vector<HostCopy*> ByAge() const;
  int64_t bytes() const;

  // These give the room back at once, and leave the memory in `dropped` for the caller to free.
  static void Drop(HostCopy& copy, std::vector<Bytes>& dropped);
  void Forget(const Block& block, std::vector<Bytes>& dropped);

 private:
  std::map<std::pair<const Block*, std::string>, std::shared_ptr<HostCopy>> copies_;
};

}  // namespace linalgd
