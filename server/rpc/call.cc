#include "server/rpc/call.h"

#include "grpcpp/alarm.h"
#include "server/rpc/parsing.h"
#include "server/rpc/poller.h"

namespace linalgd {

void Call::Write(const grpc::ByteBuffer& message, bool more) {
  grpc::WriteOptions options;
  if (more) options.set_buffer_hint();
  stream_.Write(message, options, Begin(written_));
}

void Call::Finish(const absl::Status& status) { Finish(ToGrpcStatus(status)); }

void Call::Defer() { poller_.Defer(*Begin(deferred_)); }

// A call that never opened, as at shutdown, gets no other event.
void Call::OnOpened(Call& call, bool ok) {
  if (!ok) return;
  call.poller_.AwaitCall();
  call.awaited_ += 2;  // Its finish and its close.
  call.handler_ = call.poller_.router_(call);
}

void Call::OnRead(Call& call, bool ok) {
  if (!ok || !MayBeSlowToParse(*call.incoming_)) return call.handler_->OnReadDone(ok);
  call.parsing_ = std::make_unique<std::vector<Taken>>();
  call.poller_.parse_thread_.Add([&call, parsed = call.Begin(call.parsed_)] {
    call.handler_->OnReadDone(true);
    // Destroying an alarm delivers its event, if it has not yet fired.
    grpc::Alarm().Set(call.poller_.queue_.get(), gpr_inf_past(GPR_CLOCK_MONOTONIC), parsed);
  });
}

void Call::OnParsed(Call& call, bool /*ok*/) {
  const std::unique_ptr<std::vector<Taken>> held = std::move(call.parsing_);
  for (const auto [event, ok] : *held) call.poller_.Handle(*event, ok);
}

void Call::OnClosed(Call& call, bool /*ok*/) {
  if (call.context_.IsCancelled()) call.handler_->OnCancel();
}

std::shared_ptr<CallHandler> Refuse(Call& call, const grpc::Status& why) {
  call.Finish(why);
  return std::make_shared<CallHandler>();
}

Router RouterFor(Routes routes) {
  return [routes = std::move(routes)](Call& call) {
    const auto route = routes.find(call.context().method());
    return route != routes.end() ? route->second(call) : Refuse(call, {grpc::UNIMPLEMENTED, ""});
  };
}

}  // namespace linalgd
