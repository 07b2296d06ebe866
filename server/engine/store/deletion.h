// A request to delete a tensor, and whose tensor it means. Plain values.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_join.h"
#include "core/status.h"
#include "server/engine/store/tenant_name.h"

namespace linalgd {

struct Deletion {
  Viewer viewer;
  std::string id;
  bool durable = false;
  std::string tenant;  // The owner, if the caller names one.
};

// `find_owners` gives the tenants that have the id, and is asked only for a viewer who sees them
// all.
inline absl::StatusOr<std::string> OwnerOf(
    const Deletion& deletion, absl::FunctionRef<std::vector<std::string>()> find_owners) {
  const Viewer& viewer = deletion.viewer;
  if (!deletion.tenant.empty()) {
    if (!viewer.Sees(deletion.tenant))
      return Fail(Reason::kNotAdmin,
                  "only an admin with no name may delete another tenant's tensor");
    if (IsTenantName(deletion.tenant)) return deletion.tenant;
    return Fail(Reason::kBadRequest, "tenant is ", Quoted(deletion.tenant),
                "; expected a tenant's name");
  }
  const std::vector<std::string> owners =
      viewer.sees_all ? find_owners() : std::vector<std::string>();
  if (owners.empty() || std::ranges::count(owners, viewer.tenant) > 0)
    return std::string(viewer.tenant);
  if (owners.size() == 1) return owners.front();
  return Fail(Reason::kBadRequest,
              "several tenants have the tensor, so name one: ", absl::StrJoin(owners, ", "));
}

}  // namespace linalgd
