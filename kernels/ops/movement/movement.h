// The operations that only move bits, and so take every dtype. Their strided loops say all that
// they do, but for masked_fill and where, which pick between the elements that their loops bring.
#pragma once

#include "kernels/ops/op.h"

namespace linalgd {

// Whether masked_fill clears the elements that its mask leaves out.
bool ZeroesTheRest(const Attributes& attributes);

// The error for an index, or a pivot, that names no position of an axis.
absl::Status BadIndexAt(const char* name, int64_t position, const std::string& value,
                        int64_t length);

// --- For definitions.

// One element of an output, for a reference that says where it comes from, with no strided loop.
struct Element {
  // The bits of an input's element at `index`, which the reference may have changed.
  uint64_t From(size_t input) const {
    return inputs[input].Bits(index.PositionIn(step.inputs[input].spec.shape));
  }
  int axis() const { return *AxisOf(step.attributes, step.inputs[0].spec); }

  const FinishedStep& step;
  std::span<const Reader> inputs;
  size_t output;
  const Shape& shape;  // The output's.
  Index index;
};

struct MovementCase {
  Attributes attributes;
  std::vector<Shape> shapes;  // Of the inputs.
  bool quick = true;
};

struct Movement {
  OperationInfo info;
  decltype(Op::shape_rule) shape_rule;
  decltype(Op::loops) loops;
  uint64_t (*bits)(Element&);  // The reference.
  std::vector<MovementCase> cases;
};

Op MovementOp(const Movement& movement);

}  // namespace linalgd
