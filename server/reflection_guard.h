// Keeps gRPC's own reflection service behind the tokens.
#pragma once

#include <memory>

#include "grpcpp/support/server_interceptor.h"
#include "server/tokens.h"

namespace linalgd {

// The tokens outlive it.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> NewReflectionGuard(
    const Tokens& tokens);

}  // namespace linalgd
