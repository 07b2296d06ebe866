// gRPC's reflection protocol. The library's own service would parse any request and take a thread
// for it, whoever sent it.
#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"
#include "server/tokens.h"

namespace linalgd {

// The tokens outlive the service, which outlives the gRPC server.
std::unique_ptr<grpc::Service> NewReflectionService(const Tokens& tokens);

}  // namespace linalgd
