// Reads `linalgctl run OP INPUT... name=value...` by the server's catalog.
#pragma once

#include <string>
#include <vector>

#include "core/server_info.h"

namespace linalgd::cli {

// A step whose `inputs` are the arguments that name them. What the catalog lacks is passed on for
// the server to refuse. Throws Error for a value that is not of its attribute's type.
Step ParseStep(const std::vector<std::string>& arguments, const OperationInfo& op);

}  // namespace linalgd::cli
