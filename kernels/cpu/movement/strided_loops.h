// Runs strided loops: it cuts their elements into tasks for threads, and tasks into blocks that
// stay in L1.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/strided.h"
#include "kernels/cpu/kernels.h"
#include "kernels/ops/strided_loop.h"

namespace linalgd::cpu {

inline constexpr int64_t kBlockBytes = 4096;

StridedArray ArrayOf(const View& tensor, const Part& part, const Shape& shape);

// Those of the launch's operation, for one item, without the empty ones.
std::vector<StridedLoop> LoopsOf(const Launch& launch, const LaunchItem& item);

// Makes `count` dense elements at `to` from as many at each of `from`.
using BlockFunction =
    absl::FunctionRef<void(const std::byte* const* from, std::byte* to, int64_t count)>;

// Runs a strided loop of up to three sources. A part that is broadcast or strided is gathered one
// block at a time, so it is never expanded whole.
void MapLoop(const StridedLoop& loop, const LaunchItem& item, const Executor& executor,
             BlockFunction function);

// Runs a strided loop of one source.
void CopyLoop(const StridedLoop& loop, const LaunchItem& item, const Executor& executor);

}  // namespace linalgd::cpu
