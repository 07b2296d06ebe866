#include "server/rpc/raw_server.h"

#include <vector>

namespace linalgd {
namespace {

// An open health Watch uses up all of this, so it is short. Jobs have been drained by then.
constexpr std::chrono::milliseconds kShutdownWait{100};

}  // namespace

RawServer::RawServer(grpc::ServerBuilder& builder, int pollers, const Router& router) {
  builder.RegisterAsyncGenericService(&service_);
  std::vector<std::unique_ptr<grpc::ServerCompletionQueue>> queues(pollers);
  for (auto& queue : queues) queue = builder.AddCompletionQueue();
  server_ = builder.BuildAndStart();
  if (server_ == nullptr) return;
  for (auto& queue : queues) pollers_.emplace_back(service_, std::move(queue), router);
}

RawServer::~RawServer() {
  if (server_ != nullptr) server_->Shutdown(std::chrono::system_clock::now() + kShutdownWait);
  for (Poller& poller : pollers_) poller.Join();
}

}  // namespace linalgd
