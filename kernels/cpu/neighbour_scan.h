// Offers a range of points to several queries' shortlists, on one thread.
//
// A cost is always computed directly from one query and one point, in float64. For
// many queries, a float32 matrix product first rules out the points that provably
// cost more than a list's bar. So the result never depends on which queries share the scan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/shortlist.h"
#include "kernels/ops/nearest.h"

namespace linalgd::cpu {

struct NeighbourScan {
  Metric metric;
  DType dtype;
  int64_t d;
  std::span<const std::byte* const> queries;
  const std::byte* points;  // Point 0.
  int64_t begin;
  int64_t end;
  absl::FunctionRef<bool()>
      abandoned;  // Asked every few blocks. The scan ends early once it is true.
};

// One list for each query.
void ScanNeighbours(const NeighbourScan& scan, std::span<Shortlist> lists);

}  // namespace linalgd::cpu
