#include "kernels/ops/movement.h"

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
std::vector<Walk> InterleaveWalks(const Attributes& /*attributes*/, InputSpecs inputs,
                                  const Shape& result) {
  const int64_t length = result.back();
  const int64_t rows = inputs[0].elements() / length;
  std::vector<Walk> walks;
  for (const int64_t side : {0, 1}) {
    const int64_t in_first = (length + 1 - side) / 2;
    const auto source = static_cast<size_t>(side);
    walks.push_back({{rows, in_first}, {0, {length, 2}, side}, {{source, {length, 1}}}});
    walks.push_back({{rows, length - in_first},
                     {1, {length, 2}, 2 * in_first + side - length},
                     {{source, {length, 1}, in_first}}});
  }
  return walks;
}

std::vector<Walk> DeinterleaveWalks(const Attributes& attributes, InputSpecs inputs,
                                    const Shape& result) {
  std::vector<Walk> walks = InterleaveWalks(attributes, inputs, result);
  for (Walk& walk : walks) std::swap(walk.to, walk.from[0]);
  return walks;
}

}  // namespace

std::vector<Op> InterleaveOps() {
  return {
      MovementOp({"interleave",
                  "Alternates each row of a and b, and cuts the result in two",
                  {"a", "b"},
                  {"first", "second"}},
                 ShapeRule, InterleaveWalks),
      MovementOp({"deinterleave",
                  "Joins each row of a and b, and parts its even and odd elements",
                  {"a", "b"},
                  {"even", "odd"}},
                 ShapeRule, DeinterleaveWalks),
  };
}

}  // namespace linalgd
