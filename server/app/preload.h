// --preload: read-only tensors that the operator names.
#pragma once

#include <string>

#include "server/engine/engine.h"

namespace linalgd {

// Loads each .npy file in `folder` under its stem. Fails on the first bad one, naming it.
absl::Status PreloadFolder(const std::string& folder, Engine& engine);

}  // namespace linalgd
