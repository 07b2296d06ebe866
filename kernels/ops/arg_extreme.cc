#include "kernels/ops/arg_extreme.h"

#include <string>

namespace linalgd {
namespace {

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];

  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, x));
  const int64_t length = x.shape[axis];
  if (length == 0) {
    return Fail(Reason::kBadShape, "x has shape ", ToString(x.shape), ", so axis ", axis,
                " is empty; expected at least one element");
  }
  const DType index = ParseDType(Get<std::string>(attributes, "index_dtype")).value();
  const int index_bits = 8 * ElementBytes(index) - (KindOf(index) == DTypeKind::kSigned ? 1 : 0);
  if (((length - 1) >> index_bits) != 0) {
    return Fail(Reason::kBadShape, "axis ", axis, " of x has ", length, " elements; index_dtype ",
                Name(index), " allows at most ", int64_t{1} << index_bits);
  }
  Shape shape = x.shape;
  shape.erase(shape.begin() + axis);
  std::vector<TensorSpec> outputs = {{index, shape}};
  if (Get<bool>(attributes, "values")) outputs.push_back({x.dtype, shape});
  return outputs;
}

Op ArgExtremeOp(const char* name, bool greatest) {
  return {
      .info = {.name = name,
               .summary = absl::StrCat("Finds the first ", greatest ? "greatest" : "least",
                                       " element along an axis"),
               .inputs = {"x"},
               .outputs = {"indices", "values"},
               .attributes = {{.name = "axis", .default_value = int64_t{-1}},
                              {.name = "index_dtype",
                               .default_value = "int64",
                               .choices = {"uint16", "int32", "uint32", "int64"}},
                              {.name = "values", .default_value = false}}},
      .dtypes = ArithmeticDTypes(),
      .shape_rule = ShapeRule,
      .batch_extent = [](const Attributes& attributes,
                         InputSpecs inputs) { return SplitAtAxis(attributes, inputs[0]).length; },
      .proof = ArgExtremeProof(greatest),
  };
}

}  // namespace

Op ArgMinOp() { return ArgExtremeOp("argmin", /*greatest=*/false); }
Op ArgMaxOp() { return ArgExtremeOp("argmax", /*greatest=*/true); }

}  // namespace linalgd
