#include "server/engine/store/copy_maker.h"

#include <utility>

namespace linalgd {
namespace {

// A smaller tensor stays in the cache, where its layout matters little.
constexpr int64_t kMinCopiedBytes = 256 << 10;
// A copy takes about as long to make as it saves over this many passes.
constexpr int kRequestsPerCopy = 16;

}  // namespace

CopyMaker::CopyMaker(Store& store, bool eager) : store_(store) {
  if (!eager) thread_.emplace("copy-maker", 1);
}

bool CopyMaker::IsWorthCopying(const TensorSpec& spec) const {
  return !thread_ || spec.bytes() >= kMinCopiedBytes;
}

void CopyMaker::Request(const Resident& resident, const std::string& layout, CopyRequest request) {
  const std::weak_ptr<HostCopy> wanted =
      store_.RequestCopy(resident, layout, request.size, thread_ ? kRequestsPerCopy : 1);
  if (wanted.expired() || busy_.exchange(true)) return;
  // It holds the bytes and not a pin, so the tensor may be evicted meanwhile.
  const auto make = [this, wanted, tenant = resident.tenant, tensor = resident.tensor.bytes,
                     request = std::move(request)] {
    if (const std::optional<Bytes> copy = Bytes::Allocate(request.size)) {
      request.fill(tensor.data(), copy->data());
      store_.AddCopy(tenant, wanted, *copy);
    }
    busy_ = false;
  };
  thread_ ? thread_->Post(make) : make();
}

}  // namespace linalgd
