// Offers a share of the points to several queries' heaps, on one thread.
//
// A cost is always computed directly from one query and one point, in float64. Before that, the
// points that provably cost more than a heap's bar may be ruled out: by a float32 matrix product
// for many queries, or by a copy in 8-bit codes for a few. So the result depends neither on which
// queries share the scan, nor on whether there is a copy.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/cpu/runtime/executor.h"
#include "kernels/cpu/search/nearest_heap.h"
#include "kernels/ops/search/nearest.h"

namespace linalgd::cpu {

// With more, the margins would rule out little.
inline constexpr int64_t kMaxScreenedDimensions = 1 << 14;

struct Points {
  const std::byte* Row(int64_t i) const { return data + i * d * ElementBytes(dtype); }

  const std::byte* data;
  DType dtype;
  int64_t count;
  int64_t d;
};

struct NearestScan {
  Metric metric;
  DType query_dtype;
  std::span<const std::byte* const> queries;
  std::span<const std::byte* const> masks;  // For each query. Null lets every point compete.
  Points points;
  std::byte* codes;  // Null, or a copy of some first points, which may be more than there are.
  int64_t part;
  int64_t parts;
  const Executor& executor;  // The scan ends early once this says to stop.
};

// One heap for each query.
void ScanNearest(const NearestScan& scan, std::span<NearestHeap> heaps);

// For a copy in codes, on the current SIMD target. It does not keep the points' address.
CopyRequest CodesRequest(const Points& points);
inline int64_t CountOfCodes(const std::byte* codes) {
  return *reinterpret_cast<const int64_t*>(codes);
}

}  // namespace linalgd::cpu
