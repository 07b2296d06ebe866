#include "client/cpp/growth.h"

#include <algorithm>

#include "client/cpp/expression.h"
#include "core/status.h"

namespace linalgd::sdk {

Growth Growth::Extended(const Tensor& rows) const {
  Growth grown = *this;
  const int64_t start = tail_.bytes.size();
  const int64_t end = start + rows.bytes.size();
  int64_t expected = start;
  if (buffer_ == nullptr || end > buffer_->storage.size() ||
      !buffer_->used.compare_exchange_strong(expected, end)) {
    grown.buffer_ = std::make_shared<Buffer>();
    grown.buffer_->storage = ValueOrThrow(AllocateTensor({DType::kUint8, {end + start / 2}})).bytes;
    grown.buffer_->used = end;
    std::copy_n(tail_.bytes.data(), start, grown.buffer_->storage.data());
  }
  std::copy_n(rows.bytes.data(), rows.bytes.size(), grown.buffer_->storage.data() + start);
  grown.tail_ = {rows.spec, grown.buffer_->storage.First(end)};
  if (buffer_ != nullptr) grown.tail_.spec.shape[0] += tail_.spec.shape[0];
  return grown;
}

Symbol Growth::Recipe() const {
  return {std::make_shared<Node>(Node{"concatenate", {base_, tail_}, {{"append", true}}})};
}

}  // namespace linalgd::sdk
