#include "kernels/ops/cast/cast.h"

#include <algorithm>
#include <array>

#include "core/float_format.h"
#include "kernels/ops/cast/neighbours.h"
#include "kernels/ops/families.h"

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
std::vector<StridedLoop> Loops(const Attributes& /*attributes*/, InputSpecs inputs,
                               const Shape& result) {
  return {BroadcastLoop(inputs, result)};
}

std::vector<DType> RealDTypes() {
  using enum DTypeKind;
  return DTypesOfKinds({kBool, kSigned, kUnsigned, kFloat, kTinyFloat});
}

Verdict Judge(const FinishedStep& step, Sampler& sampler) {
  constexpr int64_t kSearchWork = 16;
  const Cast cast = CastOf(step.attributes, step.inputs[0].spec.dtype);
  const Reader x(step.inputs[0]);
  const Reader result(step.outputs[0]);
  const int64_t values = step.inputs[0].spec.elements() * ValuesPerElement(cast.from);
  return sampler.Each(values, kSearchWork, [&](int64_t i) {
    const uint64_t code = Neighbours(x.Value(i), cast.to).Pick(cast.rounding, cast.saturate);
    return PassIf(SameCode(cast.to, result.Code(i), code));
  });
}

// Edge values, of which the first few are quarters, so that every mode meets its ties.
Tensor CastInput(DType dtype, int64_t count) {
  constexpr int64_t kQuarters = 24;
  Tensor edges = EdgeValues(dtype, {count}, 1);
  if (KindOf(dtype) != DTypeKind::kFloat) return edges;
  return FromBits(dtype, {count}, [&, rest = Reader(edges)](int64_t i) {
    return i < kQuarters ? FormatOf(dtype).Nearest(static_cast<double>(i) / 4 - 3) : rest.Bits(i);
  });
}

// The quick cases have every pair of dtypes, and from float32 every mode too. Other sources reach
// the same rounding code once they are widened, so they take the modes in turn.
std::vector<TestCase> Cases(DType dtype, bool thorough) {
  const Tensor x = CastInput(dtype, thorough ? 300 : 102);
  std::vector<TestCase> cases;
  auto turn = static_cast<size_t>(dtype);
  for (const DType target : RealDTypes()) {
    ++turn;
    for (size_t mode = 0; mode < kRoundings.size(); ++mode) {
      const Attributes attributes = {{"dtype", Name(target)}, {"rounding", kRoundings[mode]}};
      if (thorough || mode == 0 || dtype == DType::kFloat32) cases.push_back({attributes, {x}});
      if (!thorough && mode != turn % kRoundings.size()) continue;
      cases.push_back({attributes, {x}});
      cases.back().attributes["saturate"] = IsFloat(target);
    }
  }
  // Long enough to be worth a table.
  if (dtype == DType::kFloat32)
    cases.push_back({{{"dtype", "float8_e4m3fn"}}, {CastInput(dtype, 33'000)}});
  return cases;
}

}  // namespace

std::vector<Op> CastOps() {
  const std::vector<DType> real = RealDTypes();
  std::vector<std::string> names(real.size());
  std::ranges::transform(real, names.begin(), [](DType dtype) { return Name(dtype); });
  return {{
      .info = {"cast",
               "Rounds to another dtype. Without saturate, only an integer result saturates",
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
      .loops = Loops,
      .reference = {Cases, Judge, /*exact=*/true},
  }};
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
