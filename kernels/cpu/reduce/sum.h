// `sum` and `mean` of elements that are computed as they are needed.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/cpu/runtime/executor.h"

namespace linalgd::cpu {

inline constexpr int64_t kSumLeaf = 512;  // The most elements that a sum reads at once.

// Returns the address of a run of elements, which it may put in `room`. Any thread may call it.
using ElementSource =
    absl::FunctionRef<const std::byte*(int64_t first, int64_t count, std::byte* room)>;

// For a launch of one item. It asks `source` once for each element of the item's input.
void SumFrom(const Launch& launch, ElementSource source, const Executor& executor);

}  // namespace linalgd::cpu
