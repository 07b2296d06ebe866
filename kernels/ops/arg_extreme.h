// argmin and argmax. Ties go to the lowest index, the first NaN wins, and the two zeros are equal.
#pragma once

#include "kernels/ops/op.h"

namespace linalgd {

Op ArgMinOp();
Op ArgMaxOp();

Proof ArgExtremeProof(bool greatest);

}  // namespace linalgd
