// One gRPC call of any kind, as raw bytes on a completion queue. gRPC's callback API would hand
// every event to another thread, which costs more than a small job.
//
// Threading: a handler's reactions run one at a time, and must not wait. They run on the call's
// poller, or on its parse thread for a message that may be slow to parse. Any thread may read,
// write or finish, but nothing may start after the finish. One read and one write may be under way,
// and Finish or Reply comes exactly once, even after a cancel.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/status.h"
#include "grpcpp/generic/async_generic_service.h"

namespace linalgd {

class Poller;

// The call keeps its handler until OnDone, and is gone after it.
class CallHandler {
 public:
  virtual ~CallHandler() = default;

  virtual void OnReadDone(bool /*ok*/) {}
  virtual void OnWriteDone(bool /*ok*/) {}
  // Unlike the others, it may run while OnReadDone does on the parse thread.
  virtual void OnDeferred() {}
  virtual void OnCancel() {}
  virtual void OnDone() {}
};

class Call {
 public:
  grpc::GenericServerContext& context() { return context_; }

  void Read(grpc::ByteBuffer* message) { stream_.Read(incoming_ = message, Begin(read_)); }
  void SendHeaders() { stream_.SendInitialMetadata(Begin(sent_)); }
  // With `more`, the message may wait for the next one, so that they share a system call.
  void Write(const grpc::ByteBuffer& message, bool more = false);
  void Finish(const grpc::Status& status) { stream_.Finish(status, &finished_); }
  void Finish(const absl::Status& status);
  // Writes the message and finishes with OK.
  void Reply(const grpc::ByteBuffer& message) {
    stream_.WriteAndFinish(message, {}, grpc::Status::OK, &finished_);
  }

  // In a reaction: whether it is on the poller, and not on the parse thread.
  bool on_poller() const { return parsing_ == nullptr; }
  // In a reaction on the poller, other than OnDeferred: has that run once the poller has handled
  // the events that are waiting, which may be before this returns.
  void Defer();

 private:
  friend class Poller;

  // What a tag on the completion queue points to.
  struct Event {
    Call* call;
    void (*react)(Call& call, bool ok);
  };

  explicit Call(Poller& poller) : poller_(poller) {}

  struct Taken {
    Event* event = nullptr;
    bool ok = false;
  };

  Event* Begin(Event& event) {
    ++awaited_;
    return &event;
  }

  static void OnOpened(Call& call, bool ok);
  static void OnRead(Call& call, bool ok);
  static void OnParsed(Call& call, bool ok);
  static void OnClosed(Call& call, bool ok);

  Poller& poller_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
  std::shared_ptr<CallHandler> handler_;
  std::atomic<int> awaited_{1};  // Events still to come.
  grpc::ByteBuffer* incoming_ = nullptr;

  // Set while a reaction is on the parse thread: the events that wait for it to end.
  std::unique_ptr<std::vector<Taken>> parsing_;
  Event opened_{this, OnOpened};
  Event closed_{this, OnClosed};
  Event read_{this, OnRead};
  Event parsed_{this, OnParsed};
  Event written_{this, [](Call& call, bool ok) { call.handler_->OnWriteDone(ok); }};
  Event deferred_{this, [](Call& call, bool) { call.handler_->OnDeferred(); }};
  Event sent_{this, [](Call&, bool) {}};
  Event finished_{this, [](Call&, bool) {}};
};

// Finishes the call at once, and returns a handler that has nothing more to do.
std::shared_ptr<CallHandler> Refuse(Call& call, const grpc::Status& why);

// Gives a new call its handler. It runs as a reaction does.
using Router = std::function<std::shared_ptr<CallHandler>(Call&)>;
using Routes = std::map<std::string, Router, std::less<>>;  // By "/package.Service/Method".
// Any other method is UNIMPLEMENTED.
Router RouterFor(Routes routes);

}  // namespace linalgd
