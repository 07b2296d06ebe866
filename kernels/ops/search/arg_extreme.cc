// argmin, argmax, min, max and top_k. Ties go to the lowest index, the first NaN wins, and the two
// zeros are equal.
#include <cmath>

#include "kernels/ops/families.h"

#include <string>

namespace linalgd {
namespace {

// That of min and max.
OutputSpecs ValueShape(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, x));
  if (x.shape[axis] == 0) {
    return Fail(Reason::kBadShape, "x has shape ", ToString(x.shape), ", so axis ", axis,
                " is empty; expected at least one element");
  }
  return OneOutput(x.dtype, *ReducedShape(attributes, x));
}

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  LINALGD_ASSIGN_OR_RETURN(const std::vector<TensorSpec> values, ValueShape(attributes, inputs));
  const int axis = *AxisOf(attributes, inputs[0]);
  const int64_t length = inputs[0].shape[axis];
  const DType index = ParseDType(Get<std::string>(attributes, "index_dtype")).value();
  const int index_bits = 8 * ElementBytes(index) - (KindOf(index) == DTypeKind::kSigned ? 1 : 0);
  if (((length - 1) >> index_bits) != 0) {
    return Fail(Reason::kBadShape, "axis ", axis, " of x has ", length, " elements; index_dtype ",
                Name(index), " allows at most ", int64_t{1} << index_bits);
  }
  std::vector<TensorSpec> outputs = {{index, values[0].shape}};
  if (Get<bool>(attributes, "values")) outputs.push_back(values[0]);
  return outputs;
}

OutputSpecs TopShape(const Attributes& attributes, InputSpecs inputs) {
  TensorSpec values = inputs[0];
  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, values));
  const auto k = Get<int64_t>(attributes, "k");
  if (k < 0 || k > values.shape[axis]) {
    return Fail(Reason::kBadAttribute, "k is ", k, "; expected 0 to ", values.shape[axis],
                ", the length of axis ", axis, " of ", ToString(values));
  }
  values.shape[axis] = k;
  return std::vector<TensorSpec>{{DType::kInt64, values.shape}, values};
}

// The scratch is a heap of keys and indices.
Cost TopCost(const Attributes& attributes, InputSpecs inputs) {
  const int64_t k = std::min(Get<int64_t>(attributes, "k"), int64_t{1} << 50);  // Not to overflow.
  return {static_cast<double>(inputs[0].elements()) * std::log2(k + 2), 16 * k};
}

// Whether `a` is strictly before `b` in the search's order.
template <typename T>
bool Beats(T a, T b, bool greatest) {
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a) || std::isnan(b)) return !std::isnan(b);
  }
  return greatest ? a > b : a < b;
}

// The element found must beat each one before it, and none after it may beat it.
Verdict Judge(bool greatest, const FinishedStep& step, Sampler& sampler) {
  const AxisSplit split = SplitAtAxis(step.attributes, step.inputs[0].spec);
  const Reader x(step.inputs[0]);
  const Reader indices(step.outputs[0]);
  const Reader values(step.outputs.back());
  return sampler.Each(step.outputs[0].spec.elements(), split.length, [&](int64_t result) {
    const int64_t first = result / split.inner * split.length * split.inner + result % split.inner;
    const auto found = static_cast<int64_t>(indices.Integer(result));
    if (found < 0 || found >= split.length) return Verdict::kFail;
    const int64_t best = first + found * split.inner;
    if (step.outputs.size() > 1 && values.Bits(result) != x.Bits(best)) return Verdict::kFail;
    const auto against_others = [&](auto read) {
      const auto winner = read(best);
      return sampler.Each(split.length, 1, [&](int64_t i) {
        const auto other = read(first + i * split.inner);
        return PassIf(i < found ? Beats(winner, other, greatest) : !Beats(other, winner, greatest));
      });
    };
    return x.is_float() ? against_others([&](int64_t i) { return x.Real(i); })
                        : against_others([&](int64_t i) { return x.Integer(i); });
  });
}

Verdict JudgeValue(bool greatest, const FinishedStep& step, Sampler& sampler) {
  const AxisSplit split = SplitAtAxis(step.attributes, step.inputs[0].spec);
  const Reader x(step.inputs[0]);
  const Reader values(step.outputs[0]);
  return sampler.Each(step.outputs[0].spec.elements(), split.length, [&](int64_t result) {
    const int64_t first = result / split.inner * split.length * split.inner + result % split.inner;
    int64_t best = first;
    for (int64_t i = 1; i < split.length && !sampler.cancelled(); ++i) {
      if (Beats(x.Value(first + i * split.inner), x.Value(best), greatest))
        best = first + i * split.inner;
    }
    return PassIf(values.Bits(result) == x.Bits(best));
  });
}

// Those found must be in order, and only they may come before the last of them.
Verdict JudgeTop(const FinishedStep& step, Sampler& sampler) {
  if (step.outputs[0].spec.elements() == 0) return Verdict::kPass;
  const AxisSplit split = SplitAtAxis(step.attributes, step.inputs[0].spec);
  const auto k = Get<int64_t>(step.attributes, "k");
  const bool greatest = Get<bool>(step.attributes, "largest");
  const Reader x(step.inputs[0]);
  const std::span<const int64_t> indices = step.outputs[0].values<int64_t>();
  const Reader values(step.outputs[1]);
  return sampler.Each(split.outer * split.inner, split.length, [&](int64_t search) {
    const auto at = [&](int64_t length, int64_t i) {
      return (search / split.inner * length + i) * split.inner + search % split.inner;
    };
    const auto precedes = [&](int64_t i, int64_t j) {
      const long double a = x.Value(at(split.length, i));
      const long double b = x.Value(at(split.length, j));
      return i < j ? !Beats(b, a, greatest) : Beats(a, b, greatest);
    };
    int64_t last = 0;
    for (int64_t place = 0; place < k && sampler.Spend(1); ++place) {
      const int64_t found = indices[at(k, place)];
      if (found < 0 || found >= split.length || (place > 0 && !precedes(last, found)) ||
          values.Bits(at(k, place)) != x.Bits(at(split.length, found)))
        return Verdict::kFail;
      last = found;
    }
    int64_t before = 0;
    for (int64_t i = 0; i < split.length && sampler.Spend(1); ++i)
      before += precedes(i, last) ? 1 : 0;
    return PassIf(before == k - 1);
  });
}

// Finite and mostly distinct, so that the extreme is anywhere in its row.
Tensor Ordinary(DType dtype, Shape shape, int64_t length) {
  Random random(length);
  const uint64_t top_exponent_bit = IsFloat(dtype) ? FormatOf(dtype).sign() >> 1 : 0;
  return FromBits(dtype, std::move(shape), [&](int64_t) { return random() & ~top_exponent_bit; });
}

// Few distinct values, so that ties abound: both zeros, subnormals, and now and then a NaN.
Tensor Awkward(DType dtype, Shape shape, int64_t length) {
  Random random(length);
  const uint64_t sign = uint64_t{1} << (8 * ElementBytes(dtype) - 1);
  const std::array<uint64_t, 5> rare = {1, sign + 1, sign - 1, ~uint64_t{0}, sign >> 1};
  return FromBits(dtype, std::move(shape), [&](int64_t) {
    const int64_t draw = random.Below(length);
    if (draw == 0) return rare[random.Below(rare.size())];
    return draw == 1 ? random() : random() & sign;
  });
}

std::vector<TestCase> Cases(DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  const auto add = [&](auto make, const Shape& shape, int64_t axis, const char* index = "int64") {
    cases.push_back({{{"axis", axis}, {"index_dtype", index}, {"values", true}},
                     {make(dtype, shape, shape[axis])}});
  };
  // Up to 1, 2, 4 and 8 vectors of every width, and past that. Sixteen rows go together, and the
  // rest singly.
  for (const int64_t length : {1, 2, 3, 7, 12, 15, 29, 50, 100, 127, 130})
    add(Ordinary, {21, length}, 1);
  // Past a block of the widest vectors.
  add(Ordinary, {2, 4700 / ElementBytes(dtype)}, 1);
  add(Awkward, {37, 17}, 1);
  add(Awkward, {4, 1100}, 1, "uint16");
  add(Awkward, {2, 9, 3}, 1, "uint32");
  add(Awkward, {5, 67}, 0, "int32");
  add(Ordinary, {131, 70 / ElementBytes(dtype) + 1}, 0);
  // Long enough for an accelerator's cores to share one row, and one column.
  add(Ordinary, {4507}, 0);
  if (thorough) add(Awkward, {2, 4507, 3}, 1);
  // Long enough for two threads to share one row.
  if (thorough || dtype == DType::kInt64) add(Ordinary, {140'001}, 0);
  if (!thorough) return cases;

  for (int64_t length = 1; length <= 140; ++length)
    add(length % 4 == 0 ? Awkward : Ordinary, {19, length}, 1);
  add(Awkward, {1023, 64}, 1, "uint32");
  add(Awkward, {3, 70'001}, 1);
  add(Awkward, {300, 260}, 0);
  return cases;
}

// The scans are those of argmin, whose cases reach all their paths.
std::vector<TestCase> ValueCases(DType dtype, bool thorough) {
  std::vector<TestCase> cases = {
      {{}, {Awkward(dtype, {19, 17}, 17)}},
      {{{"axis", int64_t{0}}, {"keepdims", true}}, {Ordinary(dtype, {5, 9}, 5)}}};
  if (!thorough) return cases;
  for (TestCase& test : Cases(dtype, /*thorough=*/false))
    cases.push_back({{{"axis", test.attributes["axis"]}}, test.inputs});
  return cases;
}

std::vector<TestCase> TopCases(DType dtype, bool thorough) {
  const int64_t length = thorough ? 3000 : 40;
  return {{{{"k", int64_t{5}}}, {Ordinary(dtype, {2, length}, length)}},
          {{{"k", length}, {"largest", false}}, {Awkward(dtype, {length}, 6)}},
          {{{"k", int64_t{3}}, {"axis", int64_t{0}}}, {Awkward(dtype, {9, 4}, 4)}}};
}

Op ValueOp(const char* name, bool greatest) {
  return {.info = {name,
                   absl::StrCat("Takes the ", greatest ? "greatest" : "least",
                                " element along an axis, or the first NaN"),
                   {"x"},
                   {"result"},
                   {{"axis", int64_t{-1}}, {"keepdims", false}}},
          .dtypes = ArithmeticDTypes(),
          .shape_rule = ValueShape,
          .reference = {ValueCases, std::bind_front(JudgeValue, greatest), /*exact=*/true}};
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
      .reference = {Cases, std::bind_front(Judge, greatest), /*exact=*/true},
  };
}

}  // namespace

std::vector<Op> ArgExtremeOps() {
  return {ArgExtremeOp("argmin", /*greatest=*/false),
          ArgExtremeOp("argmax", /*greatest=*/true),
          ValueOp("min", /*greatest=*/false),
          ValueOp("max", /*greatest=*/true),
          {.info = {"top_k",
                    "Finds the k greatest or least elements along an axis, best first",
                    {"x"},
                    {"indices", "values"},
                    {{.name = "k", .default_value = int64_t{0}, .required = true},
                     {"axis", int64_t{-1}},
                     {"largest", true}}},
           .dtypes = ArithmeticDTypes(),
           .shape_rule = TopShape,
           .cost = TopCost,
           .reference = {TopCases, JudgeTop, /*exact=*/true}}};
}

}  // namespace linalgd
