#include "kernels/ops/families.h"
#include "kernels/ops/movement/movement.h"

namespace linalgd {
namespace {

OutputSpecs ShapeRule(const Attributes& /*attributes*/, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", inputs[1], "a", a));
  if (a.rank() == 0 || a.shape != inputs[1].shape) {
    return Fail(Reason::kBadShape, "a has shape ", ToString(a.shape), " and b ",
                ToString(inputs[1].shape), "; expected one shape, of rank 1 or more");
  }
  return std::vector{a, a};
}

// Element k of a row of tensor `side` goes to place 2k + side of the two outputs' rows, end to end.
std::vector<StridedLoop> InterleaveLoops(const Attributes& /*attributes*/, InputSpecs inputs,
                                         const Shape& result) {
  const int64_t length = result.back();
  const int64_t rows = inputs[0].elements() / length;
  std::vector<StridedLoop> loops;
  for (const int64_t side : {0, 1}) {
    const int64_t in_first = (length + 1 - side) / 2;
    const auto source = static_cast<size_t>(side);
    loops.push_back({{rows, in_first}, {0, {length, 2}, side}, {{source, {length, 1}}}});
    loops.push_back({{rows, length - in_first},
                     {1, {length, 2}, 2 * in_first + side - length},
                     {{source, {length, 1}, in_first}}});
  }
  return loops;
}

std::vector<StridedLoop> DeinterleaveLoops(const Attributes& attributes, InputSpecs inputs,
                                           const Shape& result) {
  std::vector<StridedLoop> loops = InterleaveLoops(attributes, inputs, result);
  for (StridedLoop& loop : loops) std::swap(loop.to, loop.from[0]);
  return loops;
}

uint64_t InterleaveBits(Element& e) {
  const int64_t place = e.index.back() + (e.output == 0 ? 0 : e.shape.back());
  e.index.back() = place / 2;
  return e.From(place % 2);
}

uint64_t DeinterleaveBits(Element& e) {
  const int64_t place = 2 * e.index.back() + (e.output == 0 ? 0 : 1);
  e.index.back() = place % e.shape.back();
  return e.From(place / e.shape.back());
}

}  // namespace

std::vector<Op> InterleaveOps() {
  const std::vector<MovementCase> cases = {
      {{}, {{2, 7}, {2, 7}}}, {{}, {{133}, {133}}}, {{}, {{5000}, {5000}}, /*quick=*/false}};
  return {
      MovementOp({{"interleave",
                   "Alternates each row of a and b, and cuts the result in two",
                   {"a", "b"},
                   {"first", "second"}},
                  ShapeRule,
                  InterleaveLoops,
                  InterleaveBits,
                  cases}),
      MovementOp({{"deinterleave",
                   "Joins each row of a and b, and parts its even and odd elements",
                   {"a", "b"},
                   {"even", "odd"}},
                  ShapeRule,
                  DeinterleaveLoops,
                  DeinterleaveBits,
                  cases}),
  };
}

}  // namespace linalgd
