// take and eye, which no strided loop describes.
#include "kernels/ops/families.h"
#include "kernels/ops/movement/movement.h"

namespace linalgd {
namespace {

OutputSpecs TakeShape(const Attributes& attributes, InputSpecs inputs) {
  TensorSpec result = inputs[0];
  const TensorSpec& indices = inputs[1];
  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, result));
  if (KindOf(indices.dtype) != DTypeKind::kSigned && KindOf(indices.dtype) != DTypeKind::kUnsigned)
    return Fail(Reason::kBadDtype, "indices is ", Name(indices.dtype), "; expected integers");
  result.shape.insert(result.shape.erase(result.shape.begin() + axis), indices.shape.begin(),
                      indices.shape.end());
  return std::vector{result};
}

Verdict JudgeTake(const FinishedStep& step, Sampler& sampler) {
  const AxisSplit split = SplitAtAxis(step.attributes, step.inputs[0].spec);
  const int64_t count = step.inputs[1].spec.elements();
  const Reader x(step.inputs[0]);
  const Reader indices(step.inputs[1]);
  const Reader result(step.outputs[0]);
  return sampler.Each(step.outputs[0].spec.elements(), 16, [&](int64_t i) {
    const __int128_t index = indices.Integer(i / split.inner % count);
    if (index < 0 || index >= split.length) return Verdict::kFail;
    const int64_t row = i / split.inner / count * split.length + static_cast<int64_t>(index);
    return PassIf(result.Bits(i) == x.Bits(row * split.inner + i % split.inner));
  });
}

std::vector<TestCase> TakeCases(DType dtype, bool /*thorough*/) {
  const auto indices = [](DType type, const Shape& shape) {
    return FromBits(type, shape, [](int64_t i) { return i * 3 % 5; });
  };
  return {{{}, {EdgeValues(dtype, {5, 3}, 1), indices(DType::kInt64, {2, 3})}},
          {{{"axis", int64_t{1}}}, {EdgeValues(dtype, {2, 5}, 1), indices(DType::kUint8, {7})}},
          {{}, {EdgeValues(dtype, {4}, 1), indices(DType::kInt32, {5})}, 3}};
}

// The others have no zero, or two values in each element.
std::vector<DType> EyeDTypes() {
  std::vector<DType> dtypes = EveryDType();
  std::erase_if(dtypes, [](DType dtype) {
    return ValuesPerElement(dtype) > 1 || (IsFloat(dtype) && FormatOf(dtype).is_scale);
  });
  return dtypes;
}

OutputSpecs EyeShape(const Attributes& attributes, InputSpecs /*inputs*/) {
  const auto n = Get<int64_t>(attributes, "n");
  if (n < 0) return Fail(Reason::kBadAttribute, "n is ", n, "; expected 0 or more");
  return OneOutput(ParseDType(Get<std::string>(attributes, "dtype")).value(), {n, n});
}

Verdict JudgeEye(const FinishedStep& step, Sampler& sampler) {
  Tensor eye = step.outputs[0];
  const int64_t n = eye.spec.shape[0];
  const int64_t parts = KindOf(eye.spec.dtype) == DTypeKind::kComplex ? 2 : 1;
  if (parts == 2)
    eye.spec.dtype = eye.spec.dtype == DType::kComplex32 ? DType::kFloat16 : DType::kFloat32;
  const Reader entries(eye);
  return sampler.Each(n * n * parts, 16, [&](int64_t i) {
    return PassIf(i % ((n + 1) * parts) == 0 ? entries.Value(i) == 1 : entries.Bits(i) == 0);
  });
}

std::vector<TestCase> EyeCases(DType dtype, bool /*thorough*/) {
  return {{{{"n", int64_t{5}}, {"dtype", Name(dtype)}}, {}}};
}

}  // namespace

absl::Status BadIndexAt(const char* name, int64_t position, const std::string& value,
                        int64_t length) {
  return FailAt(position, Reason::kBadRequest, "element ", position, " of ", name, " (from 0) is ",
                value, "; expected at least 0 and less than ", length);
}

std::vector<Op> GatheringOps() {
  AttributeInfo dtype{"dtype", "float64"};
  for (const DType each : EyeDTypes()) dtype.choices.emplace_back(Name(each));
  return {{.info = {"take",
                    "Copies the positions of an axis that the indices name",
                    {"x", "indices"},
                    {"result"},
                    {{"axis", int64_t{0}}}},
           .dtypes = EveryDType(),
           .shape_rule = TakeShape,
           .reference = {TakeCases, JudgeTake, /*exact=*/true}},
          {.info = {"eye",
                    "Makes the identity matrix of order n",
                    {},
                    {"result"},
                    {{.name = "n", .default_value = int64_t{0}, .required = true}, dtype}},
           .dtypes = EyeDTypes(),
           .shape_rule = EyeShape,
           .reference = {EyeCases, JudgeEye, /*exact=*/true}}};
}

}  // namespace linalgd
