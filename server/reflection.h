// gRPC's reflection protocol. The library's own service would parse any request and take a thread
// for it, whoever sent it.
#pragma once

#include <memory>

#include "server/call.h"
#include "server/tokens.h"

namespace linalgd {

std::shared_ptr<CallHandler> Reflect(const Tokens& tokens, Call& call);

}  // namespace linalgd
