// Stacks of matrices. An operation on matrices is defined for one matrix, whose axes are the last
// of each tensor: its core. The axes before those broadcast as in NumPy. Plain values.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/ops/op.h"

namespace linalgd {

// Whether any input has axes before its core.
bool IsStacked(std::span<const int> core_ranks, InputSpecs inputs);

class Stack {
 public:
  // BAD_SHAPE unless the inputs' stacks broadcast.
  static absl::StatusOr<Stack> Of(const Op& op, InputSpecs inputs);

  const Shape& shape() const { return shape_; }  // Of rank 0 for a single matrix.
  int64_t size() const { return size_; }
  InputSpecs cores() const { return cores_; }
  TensorSpec CoreOfOutput(const TensorSpec& output) const;

  // Which of an input's own matrices goes into one of the stack's.
  int64_t Position(size_t input, int64_t matrix) const {
    if (own_sizes_[input] == size_) return matrix;
    return own_sizes_[input] == 1 ? 0 : Index(shape_, matrix).PositionIn(own_shapes_[input]);
  }

 private:
  Shape shape_;
  int64_t size_ = 1;
  std::vector<TensorSpec> cores_;
  std::vector<Shape> own_shapes_;
  std::vector<int64_t> own_sizes_;
};

// Extends an operation on one matrix, with its reference and its cases, to stacks.
Op OverStacks(Op op, std::vector<int> core_ranks);

}  // namespace linalgd
