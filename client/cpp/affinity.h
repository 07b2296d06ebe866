// Which replica a job prefers. Both SDKs work it out alike, so that their callers meet.
#pragma once

#include <string>

#include "client/cpp/expression.h"

namespace linalgd::sdk {

inline constexpr const char* kRouteHeader = "linalgd-route";
// With this many of one route's jobs in flight, a replica is busy.
inline constexpr size_t kBusyJobs = 8;

// One call's, shared by its attempts.
struct Affinity {
  std::string route;
  std::string missed_at;  // The replica that lacked a tensor, and so is to get the repair.
  std::vector<std::string> unrestorable;  // Ids that are worth looking for on the other replicas.
};

// That of the largest resident input, or else of the largest tensor being put, which it hashes.
// Empty if there is neither.
std::string RouteOf(const Request& request);

// A route prefers the replica for which this is greatest.
std::string Preference(const std::string& route, const std::string& replica);

}  // namespace linalgd::sdk
