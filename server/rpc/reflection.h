// gRPC's reflection protocol. The library's own service would parse any request and take a thread
// for it, whoever sent it.
#pragma once

#include <memory>

#include "server/rpc/call.h"

namespace linalgd {

// The routes of both its versions. They list `service`, whose messages must be linked, beside
// gRPC's health and reflection.
Routes ReflectionRoutes(const std::string& service);

}  // namespace linalgd
