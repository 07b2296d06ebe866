#include "kernels/ops/elementwise.h"

#include <algorithm>
#include <array>

#include "core/strided.h"

namespace linalgd {
namespace {

// In the order of Operator.
constexpr auto kNamings = std::to_array<Naming>({
    {"add", "a + b; integers wrap"},
    {"subtract", "a - b; integers wrap"},
    {"multiply", "a * b; integers wrap"},
    {"divide", "a / b; integers round toward zero"},
    {"minimum", "The lesser of a and b, or NaN if either is"},
    {"maximum", "The greater of a and b, or NaN if either is"},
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

std::vector<Walk> Walks(const Attributes& attributes, InputSpecs inputs, const Shape& result) {
  Walk both = BroadcastWalk(inputs, result);
  if (!Get<bool>(attributes, "pair")) return {std::move(both)};
  const size_t longer = inputs[0].shape == result ? 0 : 1;
  const int64_t common = inputs[1 - longer].shape.back();
  const Shape strides = DenseStrides(result);
  Walk tail{result, {0, strides, common}, {{longer, strides, common}}};
  both.shape.back() = common;
  tail.shape.back() -= common;
  return {std::move(both), std::move(tail)};
}

Op FunctionOp(const char* name, const char* summary, Proof proof) {
  return {
      .info = {name, summary, {"x"}, {"result"}},
      .dtypes = DTypesOfKinds({DTypeKind::kFloat}),
      .shape_rule = [](const Attributes&,
                       InputSpecs inputs) { return OneOutput(inputs[0].dtype, inputs[0].shape); },
      .proof = std::move(proof)};
}

}  // namespace

std::vector<Op> ElementwiseOps() {
  std::vector<Op> ops;
  for (const auto& [name, summary] : kNamings) {
    Op& op = ops.emplace_back(Op{.info = {name, summary, {"a", "b"}, {"result"}, {{"pair", false}}},
                                 .dtypes = ArithmeticDTypes(),
                                 .shape_rule = ShapeRule,
                                 .walks = Walks,
                                 .proof = ElementwiseProof(OperatorOf(name))});
    if (OperatorOf(name) == Operator::kDivide) op.info.attributes.push_back({"reciprocal", false});
  }
  ops.push_back(FunctionOp("log", "The natural logarithm of each element", LogProof()));
  ops.push_back(FunctionOp("sqrt", "The square root of each element", SqrtProof()));
  return ops;
}

Operator OperatorOf(std::string_view op) {
  return static_cast<Operator>(std::ranges::find(kNamings, op, &Naming::name) - kNamings.begin());
}

bool UsesReciprocal(const Attributes& attributes) {
  return Find<bool>(attributes, "reciprocal").value_or(false);
}

absl::Status ZeroDivisorAt(int64_t position) {
  return FailAt(position, Reason::kDivideByZero, "element ", position,
                " of b (from 0) is zero; expected integer divisors that are not");
}

}  // namespace linalgd
