// The least that a core can spend on reading memory, and on arithmetic.
#pragma once

#include <cstdint>

namespace linalgd::bench {

// Reads `count` words from first to last with the widest vectors, and returns their OR.
uint32_t PlainRead(const uint32_t* words, int64_t count);
// The same in several parts at once, which memory often serves faster.
uint32_t ReadInStreams(const uint32_t* words, int64_t count);
// Does about this many float32 multiply-adds in registers, with the widest vectors.
float MultiplyAdds(int64_t count);

}  // namespace linalgd::bench
