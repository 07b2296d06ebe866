// A gRPC server that sends every call to one router.
#pragma once

#include <deque>
#include <memory>

#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/rpc/poller.h"

namespace linalgd {

class RawServer {
 public:
  // Check started(): it is false if gRPC refused the builder's settings.
  RawServer(grpc::ServerBuilder& builder, int pollers, const Router& router);
  // Cancels the calls that remain, and waits for their handlers to finish them.
  ~RawServer();

  bool started() const { return server_ != nullptr; }
  std::shared_ptr<grpc::Channel> InProcessChannel() { return server_->InProcessChannel({}); }

 private:
  grpc::AsyncGenericService service_;
  std::deque<Poller> pollers_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace linalgd
