#include "server/call.h"

#include "grpcpp/alarm.h"
#include "server/grpc_bytes.h"
#include "server/poller.h"

namespace linalgd {

void Call::Write(const grpc::ByteBuffer& message, bool more) {
  grpc::WriteOptions options;
  if (more) options.set_buffer_hint();
  stream_.Write(message, options, Begin(written_));
}

void Call::Finish(const absl::Status& status) { Finish(ToGrpcStatus(status)); }

void Call::RequestChore() {
  if (aside_ == nullptr) return poller_.RequestChore(*Begin(chore_done_));
  aside_->wants_chore = true;
}

// A call that never opened, as at shutdown, gets no other event.
void Call::OnOpened(Call& call, bool ok) {
  if (!ok) return;
  call.poller_.AwaitCall();
  call.awaited_ += 2;  // Its finish and its close.
  call.handler_ = call.poller_.router_(call);
}

void Call::OnRead(Call& call, bool ok) {
  if (!ok || !MayBeSlowToParse(*call.incoming_)) return call.handler_->OnReadDone(ok);
  call.aside_ = std::make_unique<Aside>();
  call.poller_.side_thread_.Add([&call, back = call.Begin(call.back_)] {
    call.handler_->OnReadDone(true);
    // Destroying an alarm delivers its event, if it has not yet fired.
    grpc::Alarm().Set(call.poller_.queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), back);
  });
}

void Call::OnBack(Call& call, bool /*ok*/) {
  const std::unique_ptr<Aside> aside = std::move(call.aside_);
  if (aside->wants_chore) call.RequestChore();
  for (const auto [event, ok] : aside->held) call.poller_.Handle(*event, ok);
}

void Call::OnClosed(Call& call, bool /*ok*/) {
  if (call.context_.IsCancelled()) call.handler_->OnCancel();
}

std::shared_ptr<CallHandler> Refuse(Call& call, const grpc::Status& why) {
  call.Finish(why);
  return std::make_shared<CallHandler>();
}

}  // namespace linalgd
