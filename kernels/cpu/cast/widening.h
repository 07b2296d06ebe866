// The conversions that need no rounding rule of ours: exact ones, and those that are an instruction
// or two. Each runs on one thread.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/ops/cast/cast.h"

namespace linalgd::cpu {

using Conversion = void (*)(const std::byte* from, std::byte* to, int64_t count);

// The whole cast on this processor, or null. Every float of 16 or 32 bits has one to float64.
Conversion DirectConversion(const Cast& cast);

// From bool or an integer to 64 bits, by its own signedness.
Conversion IntegerWidening(DType from);
// From 64 bits to the low `width` bytes.
Conversion Truncation(int width);

}  // namespace linalgd::cpu
