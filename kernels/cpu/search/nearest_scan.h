// Offers a range of points to several queries' heaps, on one thread.
//
// A cost is always computed directly from one query and one point, in float64. For
// many queries, a float32 matrix product first rules out the points that provably
// cost more than a heap's bar. So the result never depends on which queries share the scan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cpu/runtime/executor.h"
#include "kernels/cpu/search/nearest_heap.h"
#include "kernels/ops/search/nearest.h"

namespace linalgd::cpu {

struct NearestScan {
  Metric metric;
  DType query_dtype;
  DType point_dtype;
  int64_t d;
  std::span<const std::byte* const> queries;
  std::span<const std::byte* const> masks;  // For each query. Null lets every point compete.
  const std::byte* points;                  // Point 0.
  int64_t begin;
  int64_t end;
  const Executor& executor;  // The scan ends early once this says to stop.
};

// One heap for each query.
void ScanNearest(const NearestScan& scan, std::span<NearestHeap> heaps);

}  // namespace linalgd::cpu
