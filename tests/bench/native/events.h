// What the bare client and the server that does nothing share: gRPC at its fastest, on one thread.
#pragma once

#include <deque>
#include <functional>
#include <utility>

#include "grpcpp/completion_queue.h"
#include "grpcpp/support/byte_buffer.h"

namespace linalgd::bench {

// What a tag on the completion queue points to.
using Event = std::function<void(bool ok)>;

inline void HandleNextEvent(grpc::CompletionQueue& queue) {
  void* tag = nullptr;
  bool ok = false;
  if (queue.Next(&tag, &ok)) (*static_cast<Event*>(tag))(ok);
}

// Writes a stream's messages in order. Those that queue up share a system call.
template <typename Call>
class Writer {
 public:
  Writer(Call& call, std::function<void()> on_idle) : call_(call), on_idle_(std::move(on_idle)) {}

  bool idle() const { return !writing_; }

  void Add(const grpc::ByteBuffer& message) {
    waiting_.push_back(message);
    if (!writing_) WriteNext();
  }

 private:
  void WriteNext() {
    writing_ = !waiting_.empty();
    if (!writing_) return on_idle_();
    grpc::WriteOptions options;
    if (waiting_.size() > 1) options.set_buffer_hint();
    call_.Write(waiting_.front(), options, &written_);
    waiting_.pop_front();
  }

  Call& call_;
  const std::function<void()> on_idle_;
  std::deque<grpc::ByteBuffer> waiting_;
  bool writing_ = false;
  Event written_ = [this](bool) { WriteNext(); };
};

}  // namespace linalgd::bench
