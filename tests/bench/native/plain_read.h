#pragma once

#include <cstdint>

namespace linalgd::bench {

// Reads `count` words from first to last with the widest vectors, and returns their OR.
uint32_t PlainRead(const uint32_t* words, int64_t count);

}  // namespace linalgd::bench
