#include "kernels/ops/strided_loop.h"

#include <algorithm>
#include <numeric>

#include "core/strided.h"

namespace linalgd {

int64_t StridedLoop::elements() const {
  return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

StridedLoop StridedLoop::Merged() const {
  StridedLoop merged = *this;
  std::vector<Shape> strides = {to.strides};
  for (const Part& part : from) strides.push_back(part.strides);
  MergeAxes(merged.shape, strides);
  merged.to.strides = strides[0];
  for (size_t i = 0; i < from.size(); ++i) merged.from[i].strides = strides[i + 1];
  return merged;
}

absl::StatusOr<Shape> BroadcastShapes(const char* a_name, const Shape& a, const char* b_name,
                                      const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const int64_t p = a[a.size() - back];
    const int64_t q = b[b.size() - back];
    if (p != q && p != 1 && q != 1) {
      return Fail(Reason::kBadShape, a_name, " has shape ", ToString(a), " and ", b_name, " ",
                  ToString(b), ", which do not broadcast: on axis -", back, " they have ", p,
                  " and ", q, "; expected equal sizes, or 1");
    }
    result[result.size() - back] = p == 1 ? q : p;
  }
  return result;
}

StridedLoop BroadcastLoop(std::span<const TensorSpec> inputs, const Shape& result) {
  StridedLoop loop{result, {0, DenseStrides(result)}};
  for (const TensorSpec& input : inputs) {
    Shape strides = DenseStrides(input.shape);
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (input.shape[axis] == 1) strides[axis] = 0;
    }
    strides.insert(strides.begin(), result.size() - strides.size(), 0);
    loop.from.push_back({loop.from.size(), std::move(strides)});
  }
  return loop;
}

}  // namespace linalgd
