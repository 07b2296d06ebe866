#include "server/engine/store/host_copies.h"

#include <algorithm>

namespace linalgd {

HostCopy* HostCopies::Find(const Block& block, const std::string& layout) const {
  const auto found = copies_.find({&block, layout});
  return found != copies_.end() ? found->second.get() : nullptr;
}

const std::shared_ptr<HostCopy>& HostCopies::FindOrAdd(const Block& block,
                                                       const std::string& layout) {
  std::shared_ptr<HostCopy>& copy = copies_[{&block, layout}];
  if (copy == nullptr) copy = std::make_shared<HostCopy>();
  return copy;
}

std::vector<HostCopy*> HostCopies::ByAge() const {
  std::vector<HostCopy*> made;
  for (const auto& [key, copy] : copies_) {
    if (copy->bytes.size() > 0) made.push_back(copy.get());
  }
  std::ranges::sort(made, {}, &HostCopy::last_used);
  return made;
}

int64_t HostCopies::bytes() const {
  int64_t total = 0;
  for (const auto& [key, copy] : copies_) total += copy->lease.amount();
  return total;
}

void HostCopies::Drop(HostCopy& copy, std::vector<Bytes>& dropped) {
  dropped.push_back(std::exchange(copy.bytes, {}));
  copy.lease = {};
}

void HostCopies::Forget(const Block& block, std::vector<Bytes>& dropped) {
  auto next = copies_.lower_bound({&block, ""});
  for (; next != copies_.end() && next->first.first == &block; next = copies_.erase(next))
    Drop(*next->second, dropped);
}

}  // namespace linalgd
