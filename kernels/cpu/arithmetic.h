// The vector loops of the elementwise operations, over dense arrays, on one thread. They take
// float32, float64 and the integers; 16-bit floats are widened first.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/ops/elementwise.h"

namespace linalgd::cpu {

// `to` may be an operand, but may not overlap one otherwise.
using BinaryLoop = void (*)(const std::byte* a, const std::byte* b, std::byte* to, int64_t count);

// No integer divisor may be zero.
BinaryLoop LoopFor(Operator op, DType dtype);
// For integers, where every element of b is the same.
BinaryLoop ScalarDivisionLoop(DType dtype);
// For floats: 1 / b, or a where b is zero.
BinaryLoop ReciprocalLoop(DType dtype);
// For floats: these ignore b.
BinaryLoop SqrtLoop(DType dtype);
BinaryLoop LogLoop(DType dtype);

}  // namespace linalgd::cpu
