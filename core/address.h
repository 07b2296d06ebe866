// Where a server listens. Plain values.
#pragma once

#include <string>
#include <variant>

namespace linalgd {

struct HostPort {
  std::string host;  // An IPv6 address keeps its brackets. Empty means every address.
  int port = 0;

  std::string ToString() const { return host + ":" + std::to_string(port); }
  std::string BareHost() const {
    return host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2) : host;
  }
};

struct UnixSocket {
  std::string path;
};

using Address = std::variant<HostPort, UnixSocket>;

}  // namespace linalgd
