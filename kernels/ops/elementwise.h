// add, subtract, multiply, divide, minimum and maximum, and log and sqrt.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/ops/op.h"

namespace linalgd {

std::vector<Op> ElementwiseOps();

enum class Operator : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum };

Operator OperatorOf(std::string_view op);  // Of one of the six.
// Whether to multiply by the divisor's rounded reciprocal.
bool UsesReciprocal(const Attributes& attributes);
// `position` counts through b.
absl::Status ZeroDivisorAt(int64_t position);

Proof ElementwiseProof(Operator op);
Proof LogProof();
Proof SqrtProof();

}  // namespace linalgd
