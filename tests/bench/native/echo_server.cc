// bench_echo ADDRESS: a gRPC server that does nothing, as the transport's ceiling. Any method sends
// each message back as it came; one whose name ends in "Stream" takes many. It prints its port, and
// runs until it is killed.

#include <iostream>

#include "absl/synchronization/mutex.h"
#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/grpcpp.h"
#include "tests/bench/native/events.h"

namespace linalgd::bench {
namespace {

// Waits for a call, serves it, and deletes itself.
class Echo {
 public:
  Echo(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue)
      : opened_([this, &service, &queue](bool) {
          new Echo(service, queue);
          call_.Read(&message_, &read_);
        }) {
    service.RequestCall(&context_, &call_, &queue, &queue, &opened_);
  }

 private:
  void OnRead(bool ok) {
    if (!ok) {
      ended_ = true;
      return FinishIfDue();
    }
    if (!context_.method().ends_with("Stream")) {
      return call_.WriteAndFinish(message_, {}, grpc::Status::OK, &finished_);
    }
    writer_.Add(message_);
    call_.Read(&message_, &read_);
  }

  void FinishIfDue() {
    if (ended_ && writer_.idle()) call_.Finish(grpc::Status::OK, &finished_);
  }

  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter call_{&context_};
  Writer<grpc::GenericServerAsyncReaderWriter> writer_{call_, [this] { FinishIfDue(); }};
  grpc::ByteBuffer message_;
  bool ended_ = false;
  Event opened_;
  Event read_ = [this](bool ok) { OnRead(ok); };
  Event finished_ = [this](bool) { delete this; };
};

}  // namespace
}  // namespace linalgd::bench

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  int port = 0;
  if (argc == 2) builder.AddListeningPort(argv[1], grpc::InsecureServerCredentials(), &port);
  builder.RegisterAsyncGenericService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  if (port == 0) {
    std::cerr << "usage: bench_echo ADDRESS, which must be free\n";
    std::_Exit(EXIT_FAILURE);
  }
  std::cout << port << '\n' << std::flush;
  new linalgd::bench::Echo(service, *queue);
  for (;;) linalgd::bench::HandleNextEvent(*queue);
}
