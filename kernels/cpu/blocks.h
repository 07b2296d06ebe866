// Cuts a kernel's elements into tasks for threads, and tasks into blocks that stay in L1.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/strided.h"
#include "kernels/cpu/kernels.h"
#include "kernels/ops/walk.h"

namespace linalgd::cpu {

// About 20 microseconds of work, enough to be worth another thread.
inline constexpr int64_t kTaskBytes = 512 << 10;
inline constexpr int64_t kBlockBytes = 4096;

// Calls `task(first, count)` on ranges that cover `total` things of `bytes` each.
void ForEachRange(ThreadPool& pool, int64_t total, int64_t bytes,
                  absl::FunctionRef<void(int64_t, int64_t)> task);

// Those of the launch's operation, for one item, without the empty ones.
std::vector<Walk> WalksOf(const Launch& launch, const LaunchItem& item);

// Makes `count` dense elements at `to` from as many at each of `from`.
using BlockFunction =
    absl::FunctionRef<void(const std::byte* const* from, std::byte* to, int64_t count)>;

// Runs a walk of up to three sources. A part that is broadcast or strided is gathered one block at
// a time, so it is never expanded whole.
void MapWalk(const Walk& walk, const LaunchItem& item, ThreadPool& pool, BlockFunction function);

// Runs a walk of one source.
void CopyWalk(const Walk& walk, const LaunchItem& item, ThreadPool& pool);

}  // namespace linalgd::cpu
