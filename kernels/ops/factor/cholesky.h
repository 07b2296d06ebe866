// cholesky: the triangular factor of a positive definite matrix.
#pragma once

#include "kernels/ops/solve/triangle.h"

namespace linalgd {

// Sees the triangle that the attributes name as a lower one. An upper factor is its transpose.
TriangleLayout LowerLayout(const Attributes& attributes, const TensorSpec& a);

absl::Status NotPositiveDefiniteAt(int64_t column);

}  // namespace linalgd
