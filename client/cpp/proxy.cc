#include "client/cpp/proxy.h"

#include <arpa/inet.h>

#include <cstdlib>
#include <initializer_list>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/address.h"
#include "core/status.h"

namespace linalgd::sdk {
namespace {

// Without the scheme, the name server, the port and the brackets.
std::string HostOf(absl::string_view address) {
  for (const char* scheme : {"dns:", "ipv4:", "ipv6:"}) absl::ConsumePrefix(&address, scheme);
  address.remove_prefix(address.rfind('/') + 1);
  return HostPort{absl::AsciiStrToLower(address.substr(0, address.rfind(':')))}.BareHost();
}

// The name and value of the first of these variables that is set.
std::pair<const char*, absl::string_view> FirstSet(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) return {name, value};
  }
  return {"", ""};
}

}  // namespace

bool IsLocal(const std::string& address) {
  if (address.starts_with("unix:") || address.starts_with("unix-abstract:")) return true;
  const std::string host(absl::StripPrefix(absl::StripSuffix(HostOf(address), "."), "::ffff:"));
  if (in_addr ip{}; inet_pton(AF_INET, host.c_str(), &ip) == 1)
    return ip.s_addr == INADDR_ANY || ntohl(ip.s_addr) >> 24 == IN_LOOPBACKNET;
  if (in6_addr ip{}; inet_pton(AF_INET6, host.c_str(), &ip) == 1)
    return IN6_IS_ADDR_LOOPBACK(&ip) || IN6_IS_ADDR_UNSPECIFIED(&ip);
  return host == "localhost" || host.ends_with(".localhost");
}

bool IsDnsName(const std::string& address) {
  const std::string host = HostOf(address);
  in6_addr ip{};
  return !IsLocal(address) && inet_pton(AF_INET, host.c_str(), &ip) != 1 &&
         inet_pton(AF_INET6, host.c_str(), &ip) != 1;
}

std::string ProxyFor(const std::string& address) {
  auto [variable, url] = FirstSet({"grpc_proxy", "https_proxy", "http_proxy"});
  if (!absl::ConsumePrefix(&url, "http://") || IsLocal(address)) return "";
  const std::string host = HostOf(address);
  for (const absl::string_view exempt :
       absl::StrSplit(FirstSet({"no_grpc_proxy", "no_proxy"}).second, ',', absl::SkipEmpty())) {
    if (absl::EndsWithIgnoreCase(host, exempt)) return "";
  }
  const absl::string_view authority = url.substr(0, url.find_first_of("/?#"));
  if (absl::StrContains(url.substr(authority.size()), '@')) {
    throw Error(
        Reason::kBadRequest,
        absl::StrCat(variable, " has a user or password with /, ? or #; percent-encode them"));
  }
  return absl::StrCat("the proxy ", authority.substr(authority.rfind('@') + 1), " (from ", variable,
                      ")");
}

}  // namespace linalgd::sdk
