#include "kernels/ops/sum.h"

namespace linalgd {
namespace {

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  TensorSpec sums = inputs[0];
  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, sums));
  sums.shape.erase(sums.shape.begin() + axis);
  if (KindOf(sums.dtype) == DTypeKind::kSigned) sums.dtype = DType::kInt64;
  if (KindOf(sums.dtype) == DTypeKind::kUnsigned) sums.dtype = DType::kUint64;
  return std::vector{sums};
}

}  // namespace

Op SumOp() {
  return {.info = {"sum",
                   "Adds up the elements along an axis",
                   {"x"},
                   {"result"},
                   {{"axis", int64_t{-1}}}},
          .dtypes = ArithmeticDTypes(),
          .shape_rule = ShapeRule,
          .proof = SumProof()};
}

}  // namespace linalgd
