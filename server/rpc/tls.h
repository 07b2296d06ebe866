// The listener's credentials.
#pragma once

#include <memory>
#include <string>

#include "core/status.h"

namespace grpc {
class ServerCredentials;
}  // namespace grpc

namespace linalgd {

// Paths of PEM files. Empty means not given.
struct TlsFiles {
  std::string cert;
  std::string key;
  std::string client_ca;
};

// Plain text if the files are not given. Otherwise new connections follow changes to them. Fails,
// naming the flag and the cause, if they are unusable now.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> NewCredentials(const TlsFiles& files);

}  // namespace linalgd
