// sum along an axis. Floats keep their dtype; integers sum to 64 bits, and wrap there.
#pragma once

#include "kernels/ops/op.h"

namespace linalgd {

Op SumOp();

Proof SumProof();

}  // namespace linalgd
