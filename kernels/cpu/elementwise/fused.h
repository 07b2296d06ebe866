// Runs a chain of elementwise steps, and a sum after them, a block at a time, so that their
// intermediates never leave L1. It uses the steps' own inner loops, so the bits are theirs.
#pragma once

#include <span>
#include <string_view>

#include "kernels/cpu/runtime/executor.h"

namespace linalgd::cpu {

// As Device::FusionOf and Stream::EnqueueFused.
Fusion FusionOf(std::string_view op, const Attributes& attributes,
                std::span<const TensorSpec> inputs);
void RunFused(std::span<Launch* const> launches, const Executor& executor);

}  // namespace linalgd::cpu
