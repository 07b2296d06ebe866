// The solve that others build on.
#pragma once

#include "kernels/cpu/stacks/problems.h"

namespace linalgd::cpu {

// Does lu_solve for one of ForEachGroup's groups, by IsSmall. b may be x, and it may lack x's spec.
// It passes over the problems that have a fault already.
void SolveWithLu(bool trans, bool check_singular, Problems problems, const Executor& executor);

}  // namespace linalgd::cpu
