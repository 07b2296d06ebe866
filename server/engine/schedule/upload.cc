#include "server/engine/schedule/upload.h"

namespace linalgd {

absl::StatusOr<std::unique_ptr<Upload>> Upload::Begin(Plan& plan) {
  auto upload = std::make_unique<Upload>();
  for (Value& value : plan.values) {
    if (!value.awaited) continue;
    LINALGD_ASSIGN_OR_RETURN(const Tensor tensor, AllocateTensor(value.spec));
    value.host = tensor.bytes;
    upload->unfilled_.Add(tensor.bytes);
    upload->expected_ += tensor.bytes.size();
  }
  return upload;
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
