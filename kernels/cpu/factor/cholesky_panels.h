// The Cholesky factorisation of one large matrix, in place. Threads do not change its bits.
#pragma once

#include <cstddef>

#include "kernels/cpu/runtime/executor.h"
#include "kernels/ops/solve/triangle.h"

namespace linalgd::cpu {

// `layout` sees the matrix as a lower triangle, and nothing outside that is read or written. It
// fails at the first pivot that is not positive, or for lack of memory.
absl::Status FactorInPanels(const TriangleLayout& layout, DType dtype, std::byte* factor,
                            const Executor& executor);

}  // namespace linalgd::cpu
