#include "kernels/ops/catalog.h"

#include <algorithm>

#include "kernels/ops/families.h"

namespace linalgd {

std::span<const Op> Catalog() {
  static const auto& ops = *[] {
    auto* all = new std::vector<Op>;
    for (const auto family :
         {SolveOps,  ArgExtremeOps, NearestOps,        CdistOps,     SumOps,
          CastOps,   CholeskyOps,   CholeskyChangeOps, LuOps,        OrthogonalOps,
          MatmulOps, DiagonalOps,   BinaryOps,         FunctionOps,  PredicateOps,
          FillOps,   InterleaveOps, ShapingOps,        GatheringOps, BitOps}) {
      std::ranges::move(family(), std::back_inserter(*all));
    }
    return all;
  }();
  return ops;
}

const Op* FindOp(std::string_view name) {
  for (const Op& op : Catalog()) {
    if (op.info.name == name) return &op;
  }
  return nullptr;
}

}  // namespace linalgd
