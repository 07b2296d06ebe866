// How tenants are named, and whose tensors a caller may see. Plain values.
#pragma once

#include <algorithm>
#include <string_view>

#include "absl/strings/ascii.h"

namespace linalgd {

inline constexpr std::string_view kDefaultTenant = "default";
inline constexpr size_t kMaxTenantNameBytes = 63;

// Such a name is safe as a folder's, as a label and in the log.
inline bool IsTenantName(std::string_view name) {
  return !name.empty() && name.size() <= kMaxTenantNameBytes && absl::ascii_isalnum(name.front()) &&
         std::ranges::all_of(name, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

struct Viewer {
  bool Sees(std::string_view owner) const { return sees_all || owner == tenant; }

  std::string_view tenant = kDefaultTenant;  // The text lives as long as the engine.
  bool sees_all = false;                     // An admin with no name.
};

}  // namespace linalgd
