// Copies a block of a matrix to its transpose, on one thread.
#pragma once

#include <cstdint>

namespace linalgd::cpu {

// to[c * to_pitch + r] = from[r * from_pitch + c], bit for bit. The two do not overlap.
// Elements have `width` bytes.
void Transpose(int width, const void* from, int64_t from_pitch, void* to, int64_t to_pitch,
               int64_t rows, int64_t columns);

}  // namespace linalgd::cpu
