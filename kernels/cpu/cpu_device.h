// The CPU back end: Highway kernels, chosen at run time, on a shared thread pool.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/device.h"

namespace linalgd::cpu {

// The SIMD targets that this processor can run, such as "AVX2", widest first. There is always one.
std::vector<std::string> SimdTargets();
// Those that this build has, but this processor cannot run.
std::vector<std::string> AbsentSimdTargets();

// It shares `threads` cores among as many streams. It keeps up to `spare_bytes` of freed buffers
// for reuse. Its targets are those of SimdTargets from `widest` on, or all of them if that is not
// one.
std::unique_ptr<Device> NewCpuDevice(int threads, int64_t spare_bytes = 0,
                                     std::string_view widest = {});

}  // namespace linalgd::cpu
