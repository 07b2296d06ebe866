// nearest: each query's k best points, best first. Ties go to the lowest index, and NaN ranks last.
#pragma once

#include <cstdint>

#include "kernels/ops/op.h"

namespace linalgd {

// The least squared distance is best, and the greatest of the other two.
enum class Metric : uint8_t { kL2, kInnerProduct, kCosine };

AttributeInfo MetricAttribute();
Metric MetricOf(const Attributes& attributes);

// A vector is one query.
inline int64_t QueryCount(const TensorSpec& queries) {
  return queries.rank() == 2 ? queries.shape[0] : 1;
}

inline int64_t NeighbourCount(const TensorSpec& indices) { return indices.shape.back(); }

double NearestWork(InputSpecs inputs);  // In multiply-adds, roughly.

}  // namespace linalgd
