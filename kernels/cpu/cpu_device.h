// The CPU back end: Highway kernels, chosen at run time, on a shared thread pool.
#pragma once

#include <memory>
#include <string>

#include "kernels/device.h"

namespace linalgd::cpu {

// No more than `threads` threads compute at once, and it takes as many streams. It keeps up to
// `spare_bytes` of freed buffers for reuse.
std::unique_ptr<Device> NewCpuDevice(int threads, int64_t spare_bytes = 0);

// The instruction set that the kernels use on this processor, such as "AVX2".
std::string SimdTarget();

}  // namespace linalgd::cpu
