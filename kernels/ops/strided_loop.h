// Says which elements of its inputs make each element of an output. Elementwise and moving
// operations are described so once, for every back end.
#pragma once

#include <cstdint>
#include <vector>

#include "core/status.h"

namespace linalgd {

// A strided part of one of a step's tensors. The offset and strides count elements.
struct Part {
  size_t tensor = 0;
  Shape strides;
  int64_t offset = 0;
};

// Visits the same index of `shape` in every part. With one source it is a copy; with more, the
// operation combines them. A step's strided loops write each element of its outputs once.
struct StridedLoop {
  Shape shape;
  Part to;                 // Of an output.
  std::vector<Part> from;  // Of inputs.

  int64_t elements() const;
  StridedLoop Merged() const;  // The same strided loop, over as few axes as possible.
};

// NumPy's rule. The error calls the operands by these names.
absl::StatusOr<Shape> BroadcastShapes(const char* a_name, const Shape& a, const char* b_name,
                                      const Shape& b);

// Fills the first output, of shape `result`, from all the inputs, each repeated to that shape.
StridedLoop BroadcastLoop(std::span<const TensorSpec> inputs, const Shape& result);

}  // namespace linalgd
