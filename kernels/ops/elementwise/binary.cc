#include "kernels/ops/elementwise/binary.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/strided.h"
#include "kernels/ops/families.h"

namespace linalgd {
namespace {

using Integer = __int128_t;

struct Binary {
  const char* name;
  const char* summary;
  // Its result is rounded again, to the dtype. A double has over twice the bits of the narrower
  // floats, so that does no harm.
  double (*of_floats)(double a, double b);
  Integer (*of_integers)(Integer a, Integer b);  // Only the dtype's low bits count.
};

bool IsBelow(double a, double b) { return a < b || (a == b && std::signbit(a)); }

// One row defines an operation. A generic lambda serves both columns.
constexpr Binary Row(const char* name, const char* summary, auto of_both) {
  return {name, summary, of_both, of_both};
}

constexpr auto kBinaries = std::to_array<Binary>({
    Row("add", "Computes a + b. Integers wrap", [](auto a, auto b) { return a + b; }),
    Row("subtract", "Computes a - b. Integers wrap", [](auto a, auto b) { return a - b; }),
    {"multiply", "Computes a * b. Integers wrap", [](double a, double b) { return a * b; },
     [](Integer a, Integer b) -> Integer {
       return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
     }},
    Row("divide",
        "Computes a / b. Integers stay integers and round toward zero, unlike NumPy's / and //. "
        "An integer divisor of zero is DIVIDE_BY_ZERO",
        [](auto a, auto b) { return a / b; }),
    {"minimum", "Takes the lesser of a and b, or NaN if either is NaN. -0 is less than +0",
     [](double a, double b) { return std::isnan(a) || IsBelow(a, b) ? a : b; },
     [](Integer a, Integer b) { return std::min(a, b); }},
    {"maximum", "Takes the greater of a and b, or NaN if either is NaN. -0 is less than +0",
     [](double a, double b) { return std::isnan(a) || IsBelow(b, a) ? a : b; },
     [](Integer a, Integer b) { return std::max(a, b); }},
});

absl::StatusOr<Shape> PairShape(const Shape& a, const Shape& b) {
  if (a.empty() || a.size() != b.size() || !std::equal(a.begin(), a.end() - 1, b.begin())) {
    return Fail(Reason::kBadShape, "a has shape ", ToString(a), " and b ", ToString(b),
                "; with pair, expected one rank of 1 or more, and equal sizes but for the last");
  }
  return a.back() >= b.back() ? a : b;
}

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  const TensorSpec& b = inputs[1];
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", b, "a", a));
  if (UsesReciprocal(attributes) && KindOf(a.dtype) != DTypeKind::kFloat) {
    return Fail(Reason::kBadAttribute, "reciprocal is set, but a is ", Name(a.dtype),
                "; expected a float");
  }
  LINALGD_ASSIGN_OR_RETURN(Shape shape, Get<bool>(attributes, "pair")
                                            ? PairShape(a.shape, b.shape)
                                            : BroadcastShapes("a", a.shape, "b", b.shape));
  return OneOutput(a.dtype, std::move(shape));
}

std::vector<StridedLoop> Loops(const Attributes& attributes, InputSpecs inputs,
                               const Shape& result) {
  StridedLoop both = BroadcastLoop(inputs, result);
  if (!Get<bool>(attributes, "pair")) return {std::move(both)};
  const size_t longer = inputs[0].shape == result ? 0 : 1;
  const int64_t common = inputs[1 - longer].shape.back();
  const Shape strides = DenseStrides(result);
  StridedLoop tail{result, {0, strides, common}, {{longer, strides, common}}};
  both.shape.back() = common;
  tail.shape.back() -= common;
  return {std::move(both), std::move(tail)};
}

Verdict Judge(const Binary& row, const FinishedStep& step, Sampler& sampler) {
  const Shape& a_shape = step.inputs[0].spec.shape;
  const Shape& b_shape = step.inputs[1].spec.shape;
  const TensorSpec& spec = step.outputs[0].spec;
  const Reader a(step.inputs[0]);
  const Reader b(step.inputs[1]);
  const Reader result(step.outputs[0]);
  const bool pair = Get<bool>(step.attributes, "pair");
  const bool reciprocal = UsesReciprocal(step.attributes);
  const uint64_t mask = ~uint64_t{0} >> (64 - 8 * ElementBytes(spec.dtype));

  const auto combine = [&](int64_t in_a, int64_t in_b) -> uint64_t {
    if (!a.is_float()) return row.of_integers(a.Integer(in_a), b.Integer(in_b)) & mask;
    const FloatFormat& format = FormatOf(spec.dtype);
    const double right = b.Real(in_b);
    if (!reciprocal) return format.Nearest(row.of_floats(a.Real(in_a), right));
    return format.Nearest(a.Real(in_a) *
                          format.ValueOf(right == 0 ? format.largest : format.Nearest(1 / right)));
  };
  return sampler.Each(spec.elements(), 16, [&](int64_t i) {
    Index index(spec.shape, i);
    const int64_t in_a = index.PositionIn(a_shape);
    const int64_t in_b = index.PositionIn(b_shape);
    if (pair && index.back() >= a_shape.back()) return PassIf(result.Bits(i) == b.Bits(in_b));
    if (pair && index.back() >= b_shape.back()) return PassIf(result.Bits(i) == a.Bits(in_a));
    return PassIf(SameCode(spec.dtype, result.Bits(i), combine(in_a, in_b)));
  });
}

std::vector<TestCase> Cases(std::string_view op, DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  const auto add = [&](const Shape& a, const Shape& b, Attributes attributes = {}) {
    const Tensor edges = EdgeValues(dtype, b, 2);
    const Tensor divisors = FromBits(dtype, b, [any = Reader(edges)](int64_t i) {
      return any.Bits(i) != 0 || any.is_float() ? any.Bits(i) : 7;
    });
    cases.push_back({std::move(attributes), {EdgeValues(dtype, a, 1), divisors}});
  };
  const int64_t length = IsFloat(dtype) ? 600 : 230;  // Floats have more special cases.
  add({length}, {length + 9}, {{"pair", true}});
  add({3, 1, 5}, {2, 1});
  add({70}, {});
  if (op == "divide" && IsFloat(dtype)) add({230}, {230}, {{"reciprocal", true}});
  if (op == "divide" && !IsFloat(dtype)) {
    const Tensor one_zero = FromBits(dtype, {3}, [](int64_t i) { return i - 1; });
    cases.push_back({{}, {one_zero, one_zero}, 1});
  }
  // A result so large that it is written past the caches.
  if (op == "add" && dtype == DType::kFloat64) add({1025, 1}, {1025});
  if (!thorough) return cases;

  add({20'000}, {20'000});
  add({5, 1, 33}, {7, 1});
  add({}, {70});
  add({4, 50}, {4, 9}, {{"pair", true}});
  return cases;
}

}  // namespace

std::vector<Op> BinaryOps() {
  std::vector<Op> ops;
  for (const Binary& row : kBinaries) {
    Op& op = ops.emplace_back(
        Op{.info = {.name = row.name,
                    .summary = row.summary,
                    .inputs = {"a", "b"},
                    .outputs = {"result"},
                    .attributes = {{"pair", false}},
                    .input_ranks = {InputRank::kBroadcast, InputRank::kBroadcast}},
           .dtypes = ArithmeticDTypes(),
           .shape_rule = ShapeRule,
           .loops = Loops,
           .reference = {std::bind_front(Cases, row.name), std::bind_front(Judge, row),
                         /*exact=*/true}});
    if (op.info.name == "divide") op.info.attributes.push_back({"reciprocal", false});
  }
  return ops;
}

bool UsesReciprocal(const Attributes& attributes) {
  return Find<bool>(attributes, "reciprocal").value_or(false);
}

absl::Status ZeroDivisorAt(int64_t position) {
  return FailAt(position, Reason::kDivideByZero, "element ", position,
                " of b (from 0) is zero; expected integer divisors that are not");
}

}  // namespace linalgd
