#include "server/call.h"

#include "server/grpc_bytes.h"
#include "server/poller.h"

namespace linalgd {

void Call::Write(const grpc::ByteBuffer& message, bool more) {
  grpc::WriteOptions options;
  if (more) options.set_buffer_hint();
  stream_.Write(message, options, Begin(written_));
}

void Call::Finish(const absl::Status& status) { Finish(ToGrpcStatus(status)); }

void Call::RequestChore() { poller_.RequestChore(*Begin(chore_done_)); }

// A call that never opened, as at shutdown, gets no other event.
void Call::OnOpened(Call& call, bool ok) {
  if (!ok) return;
  call.poller_.AwaitCall();
  call.awaited_ += 2;  // Its finish and its close.
  call.handler_ = call.poller_.router_(call);
}

void Call::OnClosed(Call& call, bool /*ok*/) {
  if (call.context_.IsCancelled()) call.handler_->OnCancel();
}

std::shared_ptr<CallHandler> Refuse(Call& call, const grpc::Status& why) {
  call.Finish(why);
  return std::make_shared<CallHandler>();
}

}  // namespace linalgd
