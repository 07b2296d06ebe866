#include "server/engine/schedule/upload.h"

namespace linalgd {

absl::StatusOr<Tensor> Upload::Expect(const TensorSpec& spec) {
  LINALGD_ASSIGN_OR_RETURN(Tensor tensor, AllocateTensor(spec));
  unfilled_.Add(tensor.bytes);
  expected_ += tensor.bytes.size();
  return tensor;
}

absl::Status Upload::Append(std::span<const std::string_view> pieces, bool last) {
  const std::lock_guard lock(mutex_);
  const int64_t before = received_;
  for (const std::string_view piece : pieces) received_ += std::ssize(piece);
  if (received_ > expected_ || (last && received_ < expected_)) {
    return Fail(Reason::kBadRequest, "the chunks carry too ",
                received_ > expected_ ? "many" : "few", " bytes: got ", received_, "; expected ",
                expected_, " for the chunked inputs");
  }
  if (received_ > before) last_progress_ = Clock::now();
  for (const std::string_view piece : pieces) unfilled_.Write(piece);
  return absl::OkStatus();
}

void Upload::Close() {
  const std::lock_guard lock(mutex_);
  unfilled_ = {};
}

}  // namespace linalgd
