// Items for the cube cores.
#pragma once

#include <vector>

#include <cstdint>

#include "kernels/ascend/runtime/kernel_abi.h"

namespace linalgd::ascend {

// The product, cut into about as many tiles as there are cores, or more. k is at least 1.
ProductItem Tiled(ProductItem product, int64_t cores);

// Cuts the result into blocks of whole tiles, each within the limit if one tile is. Every sum stays
// whole, so the bits do not change. The product must not be `lower`.
std::vector<ProductItem> InBlocks(const ProductItem& product, int64_t most_multiply_adds);

}  // namespace linalgd::ascend
