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

void CopyMaker::Request(const Pin& resident, const std::string& layout, CopyRequest request) {
  if (busy_.exchange(true)) return;
  std::optional<PendingCopy> room =
      store_.RequestCopy(*resident, layout, request.size, thread_ ? kRequestsPerCopy : 1);
  if (!room) {
    busy_ = false;
    return;
  }
  const auto make = [this, resident, request = std::move(request),
                     pending = std::make_shared<PendingCopy>(*std::move(room))] {
    if (const std::optional<Bytes> copy = Bytes::Allocate(request.size)) {
      request.fill(resident->tensor.bytes.data(), copy->data());
      store_.AddCopy(std::move(*pending), *copy);
    }
    busy_ = false;
  };
  thread_ ? thread_->Post(make) : make();
}

}  // namespace linalgd
