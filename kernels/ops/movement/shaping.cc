#include <algorithm>
#include <numeric>

#include "core/strided.h"
#include "kernels/ops/families.h"
#include "kernels/ops/movement/movement.h"

namespace linalgd {
namespace {

// Copies positions `begin` to `end` along an axis of x to those from `at` in the output.
StridedLoop SliceLoop(size_t input, const Shape& x, const Shape& result, int axis, int64_t begin,
                      int64_t end, int64_t at) {
  const Shape from = DenseStrides(x);
  const Shape to = DenseStrides(result);
  StridedLoop loop{x, {0, to, at * to[axis]}, {{input, from, begin * from[axis]}}};
  loop.shape[axis] = end - begin;
  return loop;
}

// The start and the stop. With clip they are read as Python reads them.
std::pair<int64_t, int64_t> SliceBounds(const Attributes& attributes, int64_t size) {
  const auto start = Get<int64_t>(attributes, "start");
  const auto stop = Get<int64_t>(attributes, "stop");
  if (!Get<bool>(attributes, "clip")) return {start, stop};
  const auto clip = [&](int64_t at) {
    return std::clamp<int64_t>(at < 0 ? at + size : at, 0, size);
  };
  return {clip(start), std::max(clip(start), clip(stop))};
}

OutputSpecs SliceShape(const Attributes& attributes, InputSpecs inputs) {
  TensorSpec x = inputs[0];
  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, x));
  const auto [start, stop] = SliceBounds(attributes, x.shape[axis]);
  if (start < 0 || stop < start || stop > x.shape[axis]) {
    return Fail(Reason::kBadAttribute, "start is ", start, " and stop is ", stop,
                "; expected 0 <= start <= stop <= ", x.shape[axis], " on axis ", axis, " of ",
                ToString(x));
  }
  x.shape[axis] = stop - start;
  return std::vector{x};
}

std::vector<StridedLoop> SliceLoops(const Attributes& attributes, InputSpecs inputs,
                                    const Shape& result) {
  const int axis = *AxisOf(attributes, inputs[0]);
  const auto [start, stop] = SliceBounds(attributes, inputs[0].shape[axis]);
  return {SliceLoop(0, inputs[0].shape, result, axis, start, stop, 0)};
}

OutputSpecs UpdateShape(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  const TensorSpec& update = inputs[1];
  LINALGD_RETURN_IF_ERROR(RequireSameDType("update", update, "x", x));
  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, x));
  Shape fitting = x.shape;
  if (update.rank() == x.rank()) fitting[axis] = std::min(update.shape[axis], x.shape[axis]);
  if (update.shape != fitting) {
    return Fail(Reason::kBadShape, "update has shape ", ToString(update.shape), "; expected x's, ",
                ToString(x.shape), ", or less on axis ", axis, " alone");
  }
  const auto start = Get<int64_t>(attributes, "start");
  if (const int64_t last = x.shape[axis] - update.shape[axis]; start < 0 || start > last) {
    return Fail(Reason::kBadAttribute, "start is ", start, "; expected 0 to ", last, ", so that ",
                ToString(update), " stays inside ", ToString(x), " on axis ", axis);
  }
  return std::vector{x};
}

std::vector<StridedLoop> UpdateLoops(const Attributes& attributes, InputSpecs inputs,
                                     const Shape& result) {
  const int axis = *AxisOf(attributes, inputs[0]);
  const Shape& update = inputs[1].shape;
  const auto start = Get<int64_t>(attributes, "start");
  const int64_t stop = start + update[axis];
  return {SliceLoop(0, result, result, axis, 0, start, 0),
          SliceLoop(1, update, result, axis, 0, update[axis], start),
          SliceLoop(0, result, result, axis, stop, result[axis], stop)};
}

OutputSpecs ConcatenateShape(const Attributes& attributes, InputSpecs inputs) {
  TensorSpec result = inputs[0];
  LINALGD_ASSIGN_OR_RETURN(const int axis, AxisOf(attributes, result));
  if (axis != 0 && Get<bool>(attributes, "append"))
    return Fail(Reason::kBadAttribute, "axis is ", axis, "; expected 0, since append adds rows");
  for (size_t i = 1; i < inputs.size(); ++i) {
    const std::string name = absl::StrCat("input ", i);
    LINALGD_RETURN_IF_ERROR(RequireSameDType(name.c_str(), inputs[i], "input 0", result));
    Shape fitting = inputs[0].shape;
    if (inputs[i].rank() == result.rank()) fitting[axis] = inputs[i].shape[axis];
    if (inputs[i].shape != fitting) {
      return Fail(Reason::kBadShape, name, " has shape ", ToString(inputs[i].shape),
                  "; expected input 0's, ", ToString(inputs[0].shape), ", but for axis ", axis);
    }
    if (__builtin_add_overflow(result.shape[axis], fitting[axis], &result.shape[axis]))
      return Fail(Reason::kBadShape, "axis ", axis, " overflows; expected under 2^63 elements");
  }
  return std::vector{result};
}

std::vector<StridedLoop> ConcatenateLoops(const Attributes& attributes, InputSpecs inputs,
                                          const Shape& result) {
  const int axis = *AxisOf(attributes, inputs[0]);
  std::vector<StridedLoop> loops;
  int64_t at = 0;
  for (const TensorSpec& input : inputs) {
    loops.push_back(SliceLoop(loops.size(), input.shape, result, axis, 0, input.shape[axis], at));
    at += input.shape[axis];
  }
  return loops;
}

OutputSpecs ReshapeShape(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  const auto& given = Get<Shape>(attributes, "shape");
  TensorSpec result{x.dtype, given};
  const auto open = std::ranges::find(result.shape, -1);
  if (open != result.shape.end()) *open = 1;
  if (std::ranges::any_of(result.shape, [](int64_t size) { return size < 0; })) {
    return Fail(Reason::kBadAttribute, "shape is ", ToString(given),
                "; expected sizes of 0 or more, of which one may be -1");
  }
  LINALGD_RETURN_IF_ERROR(Validate(result));
  const bool ambiguous = open != result.shape.end() && result.elements() == 0;
  if (open != result.shape.end() && !ambiguous) *open = x.elements() / result.elements();
  if (ambiguous || result.elements() != x.elements()) {
    return Fail(Reason::kBadShape, "shape is ", ToString(given), "; expected one that fixes the ",
                x.elements(), " elements of ", ToString(x));
  }
  return std::vector{result};
}

OutputSpecs ExpandShape(const Attributes& attributes, InputSpecs inputs) {
  TensorSpec result = inputs[0];
  const auto axis = Get<int64_t>(attributes, "axis");
  const int rank = result.rank() + 1;
  if (axis < -rank || axis >= rank) {
    return Fail(Reason::kBadAttribute, "axis is ", axis, "; expected ", -rank, " to ", rank - 1,
                " for ", ToString(result));
  }
  result.shape.insert(result.shape.begin() + (axis + rank) % rank, 1);
  return std::vector{result};
}

uint64_t ReshapeBits(Element& e) { return e.inputs[0].Bits(e.index.PositionIn(e.shape)); }

std::vector<StridedLoop> ReshapeLoops(const Attributes& /*attributes*/, InputSpecs inputs,
                                      const Shape& /*result*/) {
  return {{{inputs[0].elements()}, {0, {1}}, {{0, {1}}}}};
}

// For each axis of the result, the axis of x that it is.
absl::StatusOr<Shape> Permutation(const Attributes& attributes, const TensorSpec& x) {
  const auto& given = Get<Shape>(attributes, "axes");
  Shape reversed(x.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  if (given.empty()) return reversed;
  // A short list from the end leaves the leading axes where they are.
  Shape axes(std::ranges::max(given) < 0 ? std::max<int64_t>(x.rank() - std::ssize(given), 0) : 0);
  std::iota(axes.begin(), axes.end(), 0);
  for (const int64_t axis : given) axes.push_back(axis < 0 ? axis + x.rank() : axis);
  if (std::ranges::is_permutation(axes, reversed)) return axes;
  return Fail(Reason::kBadAttribute, "axes is ", ToString(given), "; expected each of the ",
              x.rank(), " axes of ", ToString(x), " once");
}

Shape Permuted(const Shape& values, Shape axes) {
  for (int64_t& axis : axes) axis = values[axis];
  return axes;
}

OutputSpecs TransposeShape(const Attributes& attributes, InputSpecs inputs) {
  LINALGD_ASSIGN_OR_RETURN(const Shape axes, Permutation(attributes, inputs[0]));
  return OneOutput(inputs[0].dtype, Permuted(inputs[0].shape, axes));
}

std::vector<StridedLoop> TransposeLoops(const Attributes& attributes, InputSpecs inputs,
                                        const Shape& result) {
  const Shape from = Permuted(DenseStrides(inputs[0].shape), *Permutation(attributes, inputs[0]));
  return {{result, {0, DenseStrides(result)}, {{0, from}}}};
}

uint64_t SliceBits(Element& e) {
  const auto start = Get<int64_t>(e.step.attributes, "start");
  const int64_t size = e.step.inputs[0].spec.shape[e.axis()];
  e.index[e.axis()] += start < 0 ? std::max<int64_t>(size + start, 0) : start;
  return e.From(0);
}

uint64_t UpdateBits(Element& e) {
  const int axis = e.axis();
  const int64_t inside = e.index[axis] - Get<int64_t>(e.step.attributes, "start");
  if (inside < 0 || inside >= e.step.inputs[1].spec.shape[axis]) return e.From(0);
  e.index[axis] = inside;
  return e.From(1);
}

uint64_t ConcatenateBits(Element& e) {
  const int axis = e.axis();
  size_t input = 0;
  for (; e.index[axis] >= e.step.inputs[input].spec.shape[axis]; ++input)
    e.index[axis] -= e.step.inputs[input].spec.shape[axis];
  return e.From(input);
}

uint64_t TransposeBits(Element& e) {
  const auto& axes = Get<Shape>(e.step.attributes, "axes");
  Index index = e.index;
  const int64_t rank = std::ssize(e.shape);
  const int64_t first = axes.empty() ? 0 : rank - std::ssize(axes);
  for (int64_t i = first; i < rank; ++i)
    e.index[axes.empty() ? rank - 1 - i : (axes[i - first] + rank) % rank] = index[i];
  return e.From(0);
}

Op ConcatenateOp() {
  Op op = MovementOp(
      {.info = {.name = "concatenate",
                .summary = "Joins one or more tensors along an axis. With append, a kept result "
                           "shares the first one's bytes",
                .inputs = {"inputs"},
                .outputs = {"result"},
                .attributes = {{"axis", int64_t{0}}, {"append", false}},
                .input_ranks = {InputRank::kSame},
                .variadic = true},
       .shape_rule = ConcatenateShape,
       .loops = ConcatenateLoops,
       .bits = ConcatenateBits,
       .cases = {{{}, {{2, 3}, {0, 3}, {1, 3}}}, {{{"axis", int64_t{1}}}, {{3, 5}, {3, 1}}}}});
  op.appends = [](const Attributes& attributes, InputSpecs) {
    return Get<bool>(attributes, "append");
  };
  return op;
}

}  // namespace

std::vector<Op> ShapingOps() {
  const AttributeInfo axis{"axis", int64_t{0}};
  const AttributeInfo start{.name = "start", .default_value = int64_t{0}, .required = true};
  const AttributeInfo stop{.name = "stop", .default_value = int64_t{0}, .required = true};
  const AttributeInfo shape{.name = "shape", .default_value = Shape{}, .required = true};
  constexpr int64_t kOne = 1;
  return {
      MovementOp({.info = {"slice",
                           "Copies the positions from start to stop - 1 of an axis",
                           {"x"},
                           {"result"},
                           {axis, start, stop, {"clip", false}}},
                  .shape_rule = SliceShape,
                  .loops = SliceLoops,
                  .bits = SliceBits,
                  .cases = {{{{"axis", kOne}, {"start", kOne}, {"stop", 34 * kOne}}, {{2, 35}}},
                            {{{"axis", kOne}, {"start", kOne}, {"stop", 2 * kOne}}, {{9, 3}}},
                            {{{"start", -2 * kOne}, {"stop", 99 * kOne}, {"clip", true}}, {{5}}},
                            {{{"axis", kOne}, {"start", kOne}, {"stop", 2 * kOne}},
                             {{700, 3}},
                             /*quick=*/false}}}),
      MovementOp({.info = {.name = "update_slice",
                           .summary = "Copies x, with update written into an axis from start on",
                           .inputs = {"x", "update"},
                           .outputs = {"result"},
                           .attributes = {axis, start},
                           .input_ranks = {InputRank::kSame, InputRank::kSame}},
                  .shape_rule = UpdateShape,
                  .loops = UpdateLoops,
                  .bits = UpdateBits,
                  .cases = {{{{"start", kOne}}, {{3, 11}, {1, 11}}},
                            {{{"axis", kOne}, {"start", kOne}}, {{3, 5}, {3, 1}}},
                            {{{"axis", kOne}, {"start", 3 * kOne}},
                             {{9, 70, 2}, {9, 5, 2}},
                             /*quick=*/false}}}),
      ConcatenateOp(),
      MovementOp(
          {.info = {"reshape", "Gives the same elements another shape", {"x"}, {"result"}, {shape}},
           .shape_rule = ReshapeShape,
           .loops = ReshapeLoops,
           .bits = ReshapeBits,
           .cases = {{{{"shape", Shape{-1, 2}}}, {{2, 35}}}}}),
      MovementOp({.info = {"expand_dims",
                           "Inserts an axis of size 1, which becomes the result's axis",
                           {"x"},
                           {"result"},
                           {axis}},
                  .shape_rule = ExpandShape,
                  .loops = ReshapeLoops,
                  .bits = ReshapeBits,
                  .cases = {{{{"axis", -kOne}}, {{3}}}}}),
      MovementOp({.info = {"transpose",
                           "Reorders the axes, or with none given reverses them",
                           {"x"},
                           {"result"},
                           {{"axes", Shape{}}}},
                  .shape_rule = TransposeShape,
                  .loops = TransposeLoops,
                  .bits = TransposeBits,
                  .cases = {{{}, {{9, 2}}},
                            {{}, {{19, 17}}},
                            {{{"axes", Shape{-1, -2}}}, {{2, 3, 2}}},
                            {{{"axes", Shape{1, -1, 0}}}, {{70, 3, 67}}, /*quick=*/false}}}),
  };
}

}  // namespace linalgd
