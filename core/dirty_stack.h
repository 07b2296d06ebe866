// For tests of compiled code. Compilers have read stack slots that they never wrote, which the
// zeros of a fresh stack would hide.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>

namespace linalgd {

// Sets every bit of the stack that the caller's next calls will use.
[[gnu::noinline]] inline void DirtyStack() {
  std::array<std::byte, 192 << 10> frames;
  std::memset(frames.data(), 0xFF, frames.size());
  asm volatile("" : : "r"(frames.data()) : "memory");
}

}  // namespace linalgd
