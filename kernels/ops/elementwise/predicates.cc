// The comparisons and the logical operations, whose results are bool.
#include <cmath>

#include "kernels/ops/families.h"

namespace linalgd {
namespace {

// A long double holds every value of every dtype here exactly.
using Value = long double;

struct Predicate {
  const char* name;
  const char* summary;
  int operands;
  bool (*holds)(Value a, Value b);
};

// One row defines an operation.
constexpr auto kPredicates = std::to_array<Predicate>({
    {"equal", "Tests a == b. NaN equals nothing, and the two zeros are equal", 2,
     [](Value a, Value b) { return a == b; }},
    {"not_equal", "Tests a != b, which is true if either is NaN", 2,
     [](Value a, Value b) { return a != b; }},
    {"less", "Tests a < b", 2, [](Value a, Value b) { return a < b; }},
    {"less_equal", "Tests a <= b", 2, [](Value a, Value b) { return a <= b; }},
    {"greater", "Tests a > b", 2, [](Value a, Value b) { return a > b; }},
    {"greater_equal", "Tests a >= b", 2, [](Value a, Value b) { return a >= b; }},
    {"logical_and", "Tests whether both a and b are other than zero", 2,
     [](Value a, Value b) { return a != 0 && b != 0; }},
    {"logical_or", "Tests whether a or b is other than zero", 2,
     [](Value a, Value b) { return a != 0 || b != 0; }},
    {"logical_not", "Tests whether each element is zero", 1, [](Value x, Value) { return x == 0; }},
    {"isnan", "Tests whether each element is NaN", 1, [](Value x, Value) { return std::isnan(x); }},
});

OutputSpecs ShapeRule(const Attributes& /*attributes*/, InputSpecs inputs) {
  return BroadcastOutput(DType::kBool, inputs);
}

Verdict Judge(const Predicate& row, const FinishedStep& step, Sampler& sampler) {
  const TensorSpec& spec = step.outputs[0].spec;
  const Reader result(step.outputs[0]);
  const Reader a(step.inputs.front());
  const Reader b(step.inputs.back());
  return sampler.Each(spec.elements(), 16, [&](int64_t i) {
    const Index index(spec.shape, i);
    const bool holds = row.holds(a.Value(index.PositionIn(step.inputs.front().spec.shape)),
                                 b.Value(index.PositionIn(step.inputs.back().spec.shape)));
    return PassIf(result.Bits(i) == (holds ? 1 : 0));
  });
}

std::vector<TestCase> Cases(int operands, DType dtype, bool thorough) {
  std::vector<TestCase> cases = {{{}, {EdgeValues(dtype, {thorough ? 5000 : 90}, 1)}}};
  if (operands == 1) return cases;
  // Every element meets itself, too.
  cases[0].inputs = {EdgeValues(dtype, {thorough ? 70 : 10, 1}, 1),
                     EdgeValues(dtype, {thorough ? 70 : 10}, 1)};
  return cases;
}

}  // namespace

std::vector<Op> PredicateOps() {
  std::vector<Op> ops;
  for (const Predicate& row : kPredicates) {
    Op& op = ops.emplace_back(
        Op{.info = {row.name, row.summary, {"x"}, {"result"}},
           .dtypes = DTypesOfKinds(
               {DTypeKind::kBool, DTypeKind::kSigned, DTypeKind::kUnsigned, DTypeKind::kFloat}),
           .shape_rule = ShapeRule,
           .loops = RepeatInputs,
           .reference = {std::bind_front(Cases, row.operands), std::bind_front(Judge, row),
                         /*exact=*/true}});
    if (op.info.name == "isnan") op.dtypes = DTypesOfKinds({DTypeKind::kFloat});
    if (row.operands == 1) continue;
    op.info.inputs = {"a", "b"};
    op.info.input_ranks.assign(2, InputRank::kBroadcast);
  }
  return ops;
}

}  // namespace linalgd
