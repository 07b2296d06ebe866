#include "server/rpc/poller.h"

#include <pthread.h>

#include <utility>

namespace linalgd {
namespace {

// Enough to fill a batch's vectors, and few enough that the client works on these replies while we
// work on its other jobs.
constexpr int kRoundEvents = 24;

}  // namespace

Poller::Poller(grpc::AsyncGenericService& service,
               std::unique_ptr<grpc::ServerCompletionQueue> queue, Router router)
    : service_(service), queue_(std::move(queue)), router_(std::move(router)) {
  AwaitCall();  // Before the server can be shut down.
  thread_ = std::jthread([this] { Run(); });
}

void Poller::Join() {
  no_calls_.acquire();
  queue_->Shutdown();
  thread_.join();
}

void Poller::Run() {
  pthread_setname_np(pthread_self(), "poller");
  void* tag = nullptr;
  bool ok = false;
  while (queue_->Next(&tag, &ok)) {
    just_woken_ = true;
    Handle(*static_cast<Call::Event*>(tag), ok);
    just_woken_ = false;
    while (HandleRound()) {
    }
  }
}

bool Poller::Take(Taken& taken) {
  void* tag = nullptr;
  const auto look = [&] {
    return queue_->AsyncNext(&tag, &taken.ok, gpr_inf_past(GPR_CLOCK_MONOTONIC)) ==
           grpc::CompletionQueue::GOT_EVENT;
  };
  // Twice, since the first look may only use up a wake-up that nobody was waiting for.
  bool got = look();
  if (!got) got = look();
  taken.event = static_cast<Call::Event*>(tag);
  return got;
}

// gRPC looks at the sockets only when the queue is empty, which one busy stream could prevent for
// seconds. So a round ends by taking every event before it reacts to any.
bool Poller::HandleRound() {
  int events = 0;
  Taken taken;
  for (; events < kRoundEvents && Take(taken); ++events) Handle(*taken.event, taken.ok);
  if (events == kRoundEvents) {
    std::vector<Taken> rest;
    while (Take(taken)) rest.push_back(taken);
    for (const auto [event, ok] : rest) Handle(*event, ok);
  }
  for (Call::Event* event : deferred_) Handle(*event, true);
  deferred_.clear();
  return events == kRoundEvents;
}

// A lone caller should not wait for a look at the queue, nor behind the window update that gRPC
// sends when the next read starts.
void Poller::Defer(Call::Event& event) {
  just_woken_ ? Handle(event, true) : deferred_.push_back(&event);
}

void Poller::AwaitCall() {
  Call& call = *new Call(*this);  // Its last event deletes it.
  ++calls_;
  call.context_.AsyncNotifyWhenDone(&call.closed_);
  service_.RequestCall(&call.context_, &call.stream_, queue_.get(), queue_.get(), &call.opened_);
}

void Poller::Handle(Call::Event& event, bool ok) {
  Call* const call = event.call;
  if (call->parsing_ != nullptr && &event != &call->parsed_ && &event != &call->deferred_)
    return call->parsing_->push_back({&event, ok});
  event.react(*call, ok);
  if (--call->awaited_ > 0) return;
  if (call->handler_ != nullptr) call->handler_->OnDone();
  delete call;
  if (--calls_ == 0) no_calls_.release();
}

}  // namespace linalgd
