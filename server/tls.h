// The listener's credentials.
#pragma once

#include <memory>

#include "grpcpp/security/server_credentials.h"
#include "server/config.h"

namespace linalgd {

// Plain text if the files are not given. Otherwise new connections follow changes to them. Fails,
// naming the flag and the cause, if they are unusable now.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> NewCredentials(const TlsFiles& files);

}  // namespace linalgd
