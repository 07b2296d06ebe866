// Reads a size as the server's flags and its token file spell it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace linalgd {

// Such as "512MiB" or "2GB". Nothing if it is not one.
std::optional<int64_t> ParseSize(std::string text);

}  // namespace linalgd
