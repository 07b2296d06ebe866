// The definitions of each file of operations, for the catalog.
#pragma once

#include <vector>

#include "kernels/ops/op.h"

namespace linalgd {

std::vector<Op> SolveOps();
std::vector<Op> ArgExtremeOps();
std::vector<Op> NearestOps();
std::vector<Op> CdistOps();
std::vector<Op> SumOps();
std::vector<Op> CastOps();
std::vector<Op> CholeskyOps();
std::vector<Op> CholeskyChangeOps();
std::vector<Op> LuOps();
std::vector<Op> OrthogonalOps();
std::vector<Op> MatmulOps();
std::vector<Op> DiagonalOps();
std::vector<Op> BinaryOps();
std::vector<Op> FunctionOps();
std::vector<Op> PredicateOps();
std::vector<Op> FillOps();
std::vector<Op> InterleaveOps();
std::vector<Op> ShapingOps();
std::vector<Op> GatheringOps();
std::vector<Op> BitOps();

}  // namespace linalgd
