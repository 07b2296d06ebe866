#include "kernels/ops/cast.h"

#include <algorithm>
#include <array>

#include "core/float_format.h"

namespace linalgd {
namespace {

// In the order of Rounding.
constexpr std::array kRoundings = {"nearest_even", "nearest_away", "floor", "ceil", "trunc", "odd"};

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  const DType to = CastOf(attributes, x.dtype).to;
  Shape shape = x.shape;
  if (ValuesPerElement(x.dtype) > ValuesPerElement(to)) {
    if (shape.empty()) shape.push_back(1);
    if (__builtin_mul_overflow(shape.back(), 2, &shape.back())) {
      return Fail(Reason::kBadShape, ToString(x), " overflows when its values are unpacked");
    }
  } else if (ValuesPerElement(x.dtype) < ValuesPerElement(to)) {
    if (shape.empty() || shape.back() % 2 != 0) {
      return Fail(Reason::kBadShape, "x has shape ", ToString(shape),
                  "; expected an even last axis, since ", Name(to), " packs its values in pairs");
    }
    shape.back() /= 2;
  }
  return OneOutput(to, std::move(shape));
}

// Not for the 4-bit floats, whose values are not elements.
std::vector<Walk> Walks(const Attributes& /*attributes*/, InputSpecs inputs, const Shape& result) {
  return {BroadcastWalk(inputs, result)};
}

}  // namespace

Op CastOp() {
  using enum DTypeKind;
  const std::vector<DType> real = DTypesOfKinds({kBool, kSigned, kUnsigned, kFloat, kTinyFloat});
  std::vector<std::string> names(real.size());
  std::ranges::transform(real, names.begin(), [](DType dtype) { return Name(dtype); });
  return {
      .info =
          {"cast",
           "Rounds to another dtype; unless told, it saturates to an integer and not to a float",
           {"x"},
           {"result"},
           {{.name = "dtype", .default_value = "float32", .required = true, .choices = names},
            {.name = "rounding",
             .default_value = kRoundings[0],
             .choices = {kRoundings.begin(), kRoundings.end()}},
            {.name = "saturate", .default_value = false, .required = true}}},
      .dtypes = real,
      .may_omit = {"saturate"},
      .shape_rule = ShapeRule,
      .walks = Walks,
      .proof = CastProof(),
  };
}

bool Cast::changes_nothing() const {
  return from == to && from != DType::kBool && !(saturate && IsFloat(to));
}

Cast CastOf(const Attributes& attributes, DType from) {
  const DType to = ParseDType(Get<std::string>(attributes, "dtype")).value();
  const auto* rounding = std::ranges::find(kRoundings, Get<std::string>(attributes, "rounding"));
  return {from, to, static_cast<Rounding>(rounding - kRoundings.begin()),
          Find<bool>(attributes, "saturate").value_or(!IsFloat(to))};
}

}  // namespace linalgd
