// Items for the cube cores.
#pragma once

#include <cstdint>

#include "kernels/ascend/runtime/kernel_abi.h"

namespace linalgd::ascend {

// The product, cut into about as many tiles as there are cores, or more. k is at least 1.
ProductItem Tiled(ProductItem product, int64_t cores);

}  // namespace linalgd::ascend
