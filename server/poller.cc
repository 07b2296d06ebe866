#include "server/poller.h"

#include <pthread.h>

#include <utility>

namespace linalgd {
namespace {

// Enough to fill a batch's vectors, and few enough that the client works on these replies while we
// work on its other jobs.
constexpr int kMaxEventsBeforeChore = 16;

}  // namespace

Poller::Poller(grpc::AsyncGenericService& service,
               std::unique_ptr<grpc::ServerCompletionQueue> queue, Router router,
               std::function<void()> chore)
    : service_(service),
      queue_(std::move(queue)),
      router_(std::move(router)),
      chore_(std::move(chore)) {
  AwaitCall();  // Before the server can be shut down.
  thread_ = std::jthread([this] { Run(); });
}

void Poller::Run() {
  pthread_setname_np(pthread_self(), "poller");
  void* tag = nullptr;
  bool ok = false;
  const gpr_timespec at_once = gpr_inf_past(GPR_CLOCK_MONOTONIC);
  while (queue_->Next(&tag, &ok)) {
    just_woken_ = true;
    int events_since_request = 0;
    do {
      Handle(*static_cast<Call::Event*>(tag), ok);
      just_woken_ = false;
      if (!awaiting_chore_.empty() && ++events_since_request == kMaxEventsBeforeChore) {
        events_since_request = 0;
        DoChore();
      }
    } while (queue_->AsyncNext(&tag, &ok, at_once) == grpc::CompletionQueue::GOT_EVENT);
    if (!awaiting_chore_.empty()) DoChore();
  }
}

// A lone caller should not wait for a look at the queue, nor behind the window update that gRPC
// sends when the next read starts.
void Poller::RequestChore(Call::Event& done) {
  awaiting_chore_.push_back(&done);
  if (just_woken_) DoChore();
}

void Poller::DoChore() {
  chore_();
  for (Call::Event* done : awaiting_chore_) Handle(*done, true);
  awaiting_chore_.clear();
}

void Poller::AwaitCall() {
  Call& call = *new Call(*this);  // Its last event deletes it.
  ++calls_;
  call.context_.AsyncNotifyWhenDone(&call.closed_);
  service_.RequestCall(&call.context_, &call.stream_, queue_.get(), queue_.get(), &call.opened_);
}

void Poller::Handle(Call::Event& event, bool ok) {
  Call* const call = event.call;
  event.react(*call, ok);
  if (--call->awaited_ > 0) return;
  if (call->handler_ != nullptr) call->handler_->OnDone();
  delete call;
  if (--calls_ == 0) queue_->Shutdown();
}

}  // namespace linalgd
