// The handlers of linalgd.v1.Linalg. They decode, hand over to the engine and encode, and never
// compute or wait.
#pragma once

#include <memory>

#include "grpcpp/impl/service_type.h"
#include "server/config.h"
#include "server/job_streams.h"
#include "server/tokens.h"

namespace linalgd {

// The arguments outlive the service, which outlives the gRPC server.
std::unique_ptr<grpc::Service> NewService(Engine& engine, JobStreams& streams, const Tokens& tokens,
                                          const Config& config);

}  // namespace linalgd
