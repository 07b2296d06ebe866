// The kernels for small matrices, which hold one problem in each lane of a vector. No lane's
// arithmetic depends on another's, so a result has the same bits wherever its problem stands.
//
// The problems of a call are small and have equal cores, of float32 or float64.
#pragma once

#include <span>

#include "kernels/cpu/stacks/problems.h"
#include "kernels/ops/product/matmul.h"
#include "kernels/ops/solve/triangle.h"

namespace linalgd::cpu {

// From input 0 to output 0, each seen as a lower triangle. It sets the faults.
void CholeskyInLanes(const TriangleLayout& source, const TriangleLayout& target, Problems problems);

// From input 0 to lu_factor's outputs. Returns false if a factor has a NaN or an infinity.
bool LuInLanes(Problems problems);

// Solves with each layout of input 0 in turn, from input 1 to output 0, which may be the same. A
// zero pivot gives IEEE results. A right-hand side's bits do not depend on how many there are.
// Returns true only if every first right-hand side has a finite solution.
bool SubstituteInLanes(std::span<const TriangleLayout> phases, Problems problems,
                       const Executor& executor);

// From inputs 0 and 1 to output 0. No size is above kMaxSmallOrder.
void MultiplyInLanes(const Product& product, Problems problems);

}  // namespace linalgd::cpu
