#include "server/api/outbox.h"

#include <algorithm>
#include <utility>

#include "proto/transient.h"

namespace linalgd {

Reply Reply::ForJob(uint64_t tag, const absl::StatusOr<Result>& result, Encoding encoding,
                    Lease lease) {
  Reply reply = result.ok() ? Reply{.tag = tag} : ForBadFrame(tag, result.status());
  reply.lease = std::move(lease);
  reply.ends_job = true;
  if (!result.ok()) return reply;
  for (const Tensor& tensor : result->tensors) reply.bytes += tensor.bytes.size();
  Transient<v1::StreamResponse> message(reply.bytes);
  v1::StreamResponse& frame = *message;
  frame.set_tag(tag);
  wire::EncodeResult(*result, encoding, frame.mutable_result(),
                     reply.bytes > wire::kChunkBytes ? &reply.chunks : nullptr);
  reply.first_frame = frame.SerializeAsString();
  return reply;
}

Reply Reply::ForBadFrame(uint64_t tag, const absl::Status& status) {
  v1::StreamResponse frame;
  frame.set_tag(tag);
  wire::EncodeError(ToError(status), frame.mutable_error());
  return {.first_frame = frame.SerializeAsString(), .tag = tag, .is_error = true};
}

Reply Reply::ForDrain(bool shutdown) {
  v1::StreamResponse frame;
  frame.mutable_drain()->set_shutdown(shutdown);
  return {.first_frame = frame.SerializeAsString()};
}

// Errors hold no lease, so their charge bounds their number. The ceiling lets a client go on
// sending while it reads one huge reply, whose memory the queue's budget already bounds.
int64_t Outbox::Charge(const Reply& reply) const {
  return std::max<int64_t>(
      reply.is_error ? bound_ / kMaxUnsentErrors : 0,
      std::clamp<int64_t>(reply.bytes, 4096, std::max<int64_t>(4096, bound_ / 4)));
}

void Outbox::Add(Reply reply) {
  charged_ += Charge(reply);
  replies_.push_back(std::move(reply));
}

OutgoingFrame Outbox::Take() {
  Reply reply = std::move(replies_.front());
  replies_.pop_front();
  OutgoingFrame frame{.bytes = std::exchange(reply.first_frame, {}), .tag = reply.tag};
  if (frame.bytes.empty()) {
    v1::StreamResponse message;
    message.set_tag(reply.tag);
    wire::EncodeChunk(reply.chunks, wire::kChunkBytes, message.mutable_chunk());
    frame.bytes = message.SerializeAsString();
  }
  if (reply.chunks.remaining() > 0) {
    replies_.push_back(std::move(reply));
  } else {
    charged_ -= Charge(reply);
    frame.lease = std::move(reply.lease);
    frame.ends_job = reply.ends_job;
  }
  return frame;
}

void Outbox::CutShort(uint64_t tag, const absl::Status& why) {
  for (Reply& reply : replies_) {
    if (reply.tag != tag || reply.chunks.remaining() == 0) continue;
    charged_ -= Charge(reply);
    reply = Reply::ForJob(tag, why, Encoding::kRaw, {});
    charged_ += Charge(reply);
  }
}

void Outbox::Clear() {
  replies_.clear();
  charged_ = 0;
}

}  // namespace linalgd
