// The handlers of linalgd.v1.Linalg. They decode, hand over to the engine and encode, and never
// wait.
#pragma once

#include <map>
#include <string>

#include "server/api/job_streams.h"
#include "server/api/options.h"
#include "server/api/tokens.h"
#include "server/rpc/call.h"

namespace linalgd {

std::string LinalgServiceName();

// The arguments outlive the routes, which outlive the gRPC server.
Routes LinalgRoutes(Engine& engine, JobStreams& streams, const Tokens& tokens,
                    const ApiOptions& options);

}  // namespace linalgd
