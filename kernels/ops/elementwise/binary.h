// The elementwise operations of two operands.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/ops/op.h"

namespace linalgd {

// Whether to multiply by the divisor's rounded reciprocal.
bool UsesReciprocal(const Attributes& attributes);
// `position` counts through b.
absl::Status ZeroDivisorAt(int64_t position);

}  // namespace linalgd
