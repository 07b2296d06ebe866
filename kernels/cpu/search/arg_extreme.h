// The search that other kernels build on.
#pragma once

#include "kernels/cpu/runtime/executor.h"
#include "kernels/ops/op.h"

namespace linalgd::cpu {

// Writes what max gives. The axis is not empty.
void FindGreatest(const View& x, const AxisSplit& split, const View& values,
                  const Executor& executor);

}  // namespace linalgd::cpu
