// The operations that only move bits, and so take every dtype. Their walks say all that they do,
// but for masked_fill, which picks between the elements that its walk brings.
#pragma once

#include <vector>

#include "kernels/ops/op.h"

namespace linalgd {

std::vector<Op> FillOps();        // fill, masked_fill, broadcast_lane
std::vector<Op> InterleaveOps();  // interleave, deinterleave
std::vector<Op> ShapingOps();     // slice, update_slice, reshape, transpose

// Whether masked_fill clears the elements that its mask leaves out.
bool ZeroesTheRest(const Attributes& attributes);

// Of one of these operations, by name.
Proof MovementProof(const std::string& op);

inline Op MovementOp(const OperationInfo& info, decltype(Op::shape_rule) shape_rule,
                     decltype(Op::walks) walks) {
  return {.info = info,
          .dtypes = EveryDType(),
          .shape_rule = shape_rule,
          .walks = walks,
          .proof = MovementProof(info.name)};
}

}  // namespace linalgd
