// The order and the pages of a listing of tensors, in memory or on disk. Plain values.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "core/job.h"
#include "server/engine/store/tenant_name.h"

namespace linalgd {

// ResidentInfo::tenant.
inline std::string ListedTenant(std::string_view tenant) {
  return std::string(tenant == kDefaultTenant ? "" : tenant);
}

// Tensors are listed in the order of these, by id and then by tenant.
inline std::string PageToken(const ResidentInfo& tensor) {
  return tensor.tenant.empty() ? tensor.id : tensor.id + "/" + tensor.tenant;
}

// The first `count` of those that follow the token `after`.
inline ResidentPage PageOf(std::vector<ResidentInfo> tensors, const std::string& after, int count) {
  std::erase_if(tensors, [&](const ResidentInfo& tensor) { return PageToken(tensor) <= after; });
  std::ranges::sort(tensors, [](const ResidentInfo& a, const ResidentInfo& b) {
    return std::tie(a.id, a.tenant) < std::tie(b.id, b.tenant);
  });
  if (std::ssize(tensors) <= count) return {std::move(tensors)};
  tensors.resize(count);
  std::string token = PageToken(tensors.back());
  return {std::move(tensors), std::move(token)};
}

}  // namespace linalgd
