// The handlers of linalgd.v1.Linalg. They decode, hand over to the engine and encode, and never
// wait.
#pragma once

#include <map>
#include <string>

#include "server/call.h"
#include "server/config.h"
#include "server/job_streams.h"
#include "server/tokens.h"

namespace linalgd {

using Routes = std::map<std::string, Router, std::less<>>;  // By "/package.Service/Method".

// The arguments outlive the routes, which outlive the gRPC server. Its pollers' chore must be the
// engine's RunBriefJobs.
Routes LinalgRoutes(Engine& engine, JobStreams& streams, const Tokens& tokens,
                    const Config& config);

// Any other method is UNIMPLEMENTED.
Router RouterFor(Routes routes);

}  // namespace linalgd
