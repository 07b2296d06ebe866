// A request to delete a tensor, and whose tensor it means. Plain values.
#pragma once

#include <string>

#include "core/status.h"
#include "server/engine/store/tenant_name.h"

namespace linalgd {

struct Deletion {
  Viewer viewer;
  std::string id;
  bool durable = false;
  std::string tenant;  // The owner, if the caller names one.
};

// It never guesses from who has the id, or a repeated delete would take another tenant's tensor.
inline absl::StatusOr<std::string> OwnerOf(const Deletion& deletion) {
  if (deletion.tenant.empty()) return std::string(deletion.viewer.tenant);
  if (!deletion.viewer.Sees(deletion.tenant))
    return Fail(Reason::kNotAdmin, "only an admin with no name may delete another tenant's tensor");
  if (IsTenantName(deletion.tenant)) return deletion.tenant;
  return Fail(Reason::kBadRequest, "tenant is ", Quoted(deletion.tenant),
              "; expected a tenant's name");
}

}  // namespace linalgd
