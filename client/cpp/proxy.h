// What gRPC makes of an address, such as whether it goes through an HTTP proxy. gRPC decides, but
// does not say.
#pragma once

#include <string>

namespace linalgd::sdk {

// Loopback or a Unix socket. A proxy would take such an address for one of its own machine's.
bool IsLocal(const std::string& address);

// Whether it may stand for several servers.
bool IsDnsName(const std::string& address);

// Such as "the proxy HOST:PORT (from http_proxy)", without its user and password. Empty if none is
// used. Throws Error if the setting would make gRPC quote part of a password.
std::string ProxyFor(const std::string& address);

}  // namespace linalgd::sdk
