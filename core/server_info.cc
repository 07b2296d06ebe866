#include "core/server_info.h"

#include <algorithm>

namespace linalgd {

bool OperationInfo::Makes(const std::string& output, const Attributes& given) const {
  const auto has = [&](const std::string& attribute, const AttributeValue& value) {
    if (const auto set = given.find(attribute); set != given.end()) return set->second == value;
    const auto known = std::ranges::find(attributes, attribute, &AttributeInfo::name);
    return known != attributes.end() && known->default_value == value;
  };
  return !has(output, false) && std::ranges::none_of(omissions, [&](const Omission& omission) {
    return omission.output == output && has(omission.attribute, omission.value);
  });
}

}  // namespace linalgd
