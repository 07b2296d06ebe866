#include "kernels/ops/catalog.h"

#include <algorithm>

#include "kernels/ops/arg_extreme.h"
#include "kernels/ops/bits.h"
#include "kernels/ops/cast.h"
#include "kernels/ops/elementwise.h"
#include "kernels/ops/matrix.h"
#include "kernels/ops/movement.h"
#include "kernels/ops/nearest.h"
#include "kernels/ops/solve.h"
#include "kernels/ops/sum.h"

namespace linalgd {

std::span<const Op> Catalog() {
  static const auto& ops = *[] {
    auto* all = new std::vector<Op>{SolveTriangularOp(), ArgMinOp(), ArgMaxOp(), ChoSolveOp(),
                                    NearestOp(),         SumOp(),    CastOp()};
    for (const auto family :
         {MatrixOps, ElementwiseOps, FillOps, InterleaveOps, ShapingOps, BitOps}) {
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
