// diagonal, of a matrix or of a packed triangle.
#include "kernels/ops/families.h"
#include "kernels/ops/solve/triangle.h"
#include "kernels/ops/stack.h"

namespace linalgd {
namespace {

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  if (x.rank() == 2) return OneOutput(x.dtype, {std::ranges::min(x.shape)});
  LINALGD_ASSIGN_OR_RETURN(const int64_t n, OrderOf("x", x));
  if (!attributes.contains("lower")) {
    return Fail(Reason::kBadAttribute,
                "attribute 'lower' is missing; expected a flag, since x is packed");
  }
  return OneOutput(x.dtype, {n});
}

Verdict Judge(const FinishedStep& step, Sampler& sampler) {
  const TensorSpec& spec = step.inputs[0].spec;
  const Reader x(step.inputs[0]);
  const Reader result(step.outputs[0]);
  const int64_t n = step.outputs[0].spec.elements();
  const bool lower = Find<bool>(step.attributes, "lower").value_or(false);
  return sampler.Each(n, 1, [&](int64_t i) {
    const int64_t packed = lower ? i * (2 * n - i + 1) / 2 : i * (i + 3) / 2;
    return PassIf(result.Bits(i) == x.Bits(spec.rank() == 2 ? i * (spec.shape[1] + 1) : packed));
  });
}

std::vector<TestCase> Cases(DType dtype, bool /*thorough*/) {
  return {{{}, {EdgeValues(dtype, {5, 7}, 1)}},
          {{{"lower", false}}, {EdgeValues(dtype, {21}, 1)}},
          {{{"lower", true}}, {EdgeValues(dtype, {21}, 1)}}};
}

}  // namespace

std::vector<Op> DiagonalOps() {
  return {OverStacks(
      {.info = {"diagonal",
                "Copies a matrix's diagonal. Without lower, the matrix must not be packed",
                {"x"},
                {"result"},
                {{.name = "lower", .default_value = false, .required = true}}},
       .dtypes = EveryDType(),
       .may_omit = {"lower"},
       .shape_rule = ShapeRule,
       .reference = {Cases, Judge, /*exact=*/true}},
      {2})};
}

}  // namespace linalgd
