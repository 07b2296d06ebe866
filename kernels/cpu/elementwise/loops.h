// The inner loops of the elementwise operations, over dense arrays, on one thread and the current
// SIMD target. They take float32, float64, bool and the integers; 16-bit floats are widened first.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "core/dtype.h"

namespace linalgd::cpu {

// `to` may be an operand, but may not overlap one otherwise. A function of one operand gets it
// twice. No integer divisor may be zero.
using InnerLoop = void (*)(const std::byte* a, const std::byte* b, std::byte* to, int64_t count);

struct InnerLoops {
  std::string_view op;
  InnerLoop (*for_dtype)(DType);
};

// One row for each elementwise operation.
std::span<const InnerLoops> ElementwiseLoops();
InnerLoop ElementwiseLoop(std::string_view op, DType dtype);

// For integers, where every element of b is the same.
InnerLoop ScalarDivisionLoop(DType dtype);
// For floats: 1 / b, or a where b is zero.
InnerLoop ReciprocalLoop(DType dtype);

}  // namespace linalgd::cpu
