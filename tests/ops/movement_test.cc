#include <algorithm>
#include <numeric>

#include "kernels/ops/op.h"
#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;
using Bits = std::vector<uint64_t>;
using Two = std::vector<Numbers>;

using MovementTest = OpTest;
ON_EVERY_BACKEND(MovementTest);

Attributes Range(int64_t axis, int64_t start, int64_t stop) {
  return {{"axis", axis}, {"start", start}, {"stop", stop}};
}

TEST_P(MovementTest, FillsKeepEveryBit) {
  for (const auto& [dtype, bits] : {std::pair<DType, uint64_t>{kFloat32, 0x7FA00001},
                                    {kFloat16, 0x8000},
                                    {kFloat4E2m1fnX2, 0x22},
                                    {kComplex64, 0xBF8000003F800000},
                                    {kInt64, ~0ULL}}) {
    const Tensor value = FromBits(dtype, {}, [bits = bits](int64_t) { return bits; });
    EXPECT_EQ(CodesOf(Run("fill", {{"shape", Shape{2, 40}}}, {value})[0]), Bits(80, bits));
  }
  EXPECT_EQ(NumbersOf(Codes(kFloat4E2m1fnX2, {0x22})), (Numbers{1, 1}));
}

TEST_P(MovementTest, MaskedFillsMergeOrZero) {
  const Attributes zero = {{"mode", "zero"}};
  const Tensors inputs = {Floats({1, 2, 3, 4}), Codes(kBool, {1, 0, 1, 0}),
                          Make(kFloat32, {}, {9})};
  EXPECT_EQ(Example("masked_fill", zero, inputs)[0], (Numbers{9, 0, 9, 0}));
  EXPECT_EQ(Example("masked_fill", {}, inputs)[0], (Numbers{9, 2, 9, 4}));
  const Tensor scales = Codes(kFloat8E8m0fnu, {127, 127});
  EXPECT_EQ(Example("masked_fill", zero, {scales, Codes(kBool, {0, 255}), scales})[0],
            (Numbers{0x1p-127, 1}));

  const Tensor source = Floats({5, 6, 7, 8});
  for (const auto& [lane, value] : {std::pair{"lowest", 5.0L}, {"highest", 8.0L}}) {
    const Tensor repeated = Run("broadcast_lane", {{"lane", lane}}, {source})[0];
    EXPECT_EQ(Example("masked_fill", zero, {source, Codes(kBool, {0, 1, 1, 0}), repeated})[0],
              (Numbers{0, value, value, 0}));
  }
}

TEST_P(MovementTest, InterleavesWholeRows) {
  const Tensors even = {Floats({0, 1, 2, 3}), Floats({10, 11, 12, 13})};
  EXPECT_EQ(Example("interleave", {}, even), (Two{{0, 10, 1, 11}, {2, 12, 3, 13}}));
  EXPECT_EQ(Example("deinterleave", {}, even), (Two{{0, 2, 10, 12}, {1, 3, 11, 13}}));
  EXPECT_EQ(Example("interleave", {}, {Floats({1, 2, 3}), Floats({7, 8, 9})}),
            (Two{{1, 7, 2}, {8, 3, 9}}));
  EXPECT_EQ(Example("interleave", {}, {Floats({}), Floats({})}), Two(2));
  const Tensors packed =
      Run("interleave", {},
          {Codes(kFloat4E2m1fnX2, {0x21, 0x43}), Codes(kFloat4E2m1fnX2, {0x65, 0x87})});
  EXPECT_EQ(CodesOf(packed[0]), (Bits{0x21, 0x65}));
  EXPECT_EQ(CodesOf(packed[1]), (Bits{0x43, 0x87}));
}

TEST_P(MovementTest, UpdatesAndSlices) {
  const Tensor updated =
      Run("update_slice", {{"start", int64_t{2}}}, {Floats({1, 2, 3, 4}), Floats({9})})[0];
  EXPECT_EQ(Example("slice", Range(0, 1, 3), {updated})[0], (Numbers{2, 9}));
}

TEST_P(MovementTest, RandomShapesFollowTheDefinitionAndComeBack) {
  for (int round = 0; round < (FullRun() ? 40 : 3) * kDTypeCount; ++round) {
    const DType dtype = AllDTypes()[round % kDTypeCount];
    const Shape shape = RandomShape(1, 4);
    const Tensor x = Edges(dtype, shape);
    const Tensor y = Edges(dtype, shape);
    const Tensor scalar = Edges(dtype, {});
    Check("fill", {{"shape", shape}}, {{scalar}});
    Check("masked_fill", {{"mode", round % 2 == 0 ? "merge" : "zero"}},
          {{x, Edges(kBool, shape), scalar},
           {x, Edges(kBool, {shape.back()}), y},
           {x, Edges(kBool, {}), y}});
    if (shape.back() > 0)
      Check("broadcast_lane", {{"lane", round % 2 == 0 ? "lowest" : "highest"}}, {{x}});
    Check("interleave", {}, {{x, y}, {y, x}});
    Check("deinterleave", {}, {{x, y}});
    EXPECT_TRUE(std::ranges::equal(Run("deinterleave", {}, Run("interleave", {}, {x, y})),
                                   Tensors{x, y}, SameBits));

    const int64_t axis = Below(std::ssize(shape));
    const int64_t stop = Below(shape[axis] + 1);
    const int64_t start = Below(stop + 1);
    const Attributes place = {{"axis", axis - std::ssize(shape)}, {"start", start}};
    Check("slice", Range(axis, start, stop), {{x}});
    const Tensor part = Run("slice", Range(axis, start, stop), {x})[0];
    Check("update_slice", place, {{y, part}});
    EXPECT_TRUE(SameBits(Run("update_slice", place, {x, part})[0], x));

    Shape axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    std::ranges::shuffle(axes, random_);
    Check("transpose", {{"axes", axes}}, {{x}});
    EXPECT_TRUE(SameBits(Run("transpose", {}, Run("transpose", {}, {x}))[0], x));
    EXPECT_TRUE(SameBits(
        Run("reshape", {{"shape", shape}}, Run("reshape", {{"shape", Shape{-1}}}, {x}))[0], x));
  }
}

TEST_P(MovementTest, ThreadsShareLargeTensors) {
  const Shape shape = GetParam().modelled ? Shape{2, 3, 2101} : Shape{2, 131, 301};
  const Tensor x = Edges(kComplex64, shape);
  Check("interleave", {}, {{x, Edges(kComplex64, shape)}});
  Check("deinterleave", {}, {{x, Edges(kComplex64, shape)}});
  Check("slice", Range(2, 1, 300), {{x}});
  Check("transpose", {{"axes", Shape{2, 0, 1}}}, {{x}});
  for (const DType dtype : {kInt8, kInt16, kInt32})
    Check("transpose", {}, {{Edges(dtype, {133, 150})}});
  Check("transpose", {}, {{Edges(kInt8, {2, 2, 2, 2, 2, 2, 2, 2})}, {Edges(kInt8, {})}});
}

TEST_P(MovementTest, AnOutputTooLargeForTheCacheIsWhole) {
  if (GetParam().modelled) return;
  const Tensor row = Edges(kInt16, {1, 5001});
  const Tensor table =
      Run("maximum", {}, {row, Make(kInt16, {900, 1}, std::vector(900, -32768.0))})[0];
  for (int64_t at = 0; at < table.bytes.size(); at += row.bytes.size()) {
    ASSERT_EQ(table.bytes.chars().substr(at, row.bytes.size()), row.bytes.chars());
  }
  const Tensor filled = Run("fill", {{"shape", Shape{9'000'001}}}, {Make(kInt8, {}, {7})})[0];
  EXPECT_EQ(filled.bytes.chars().find_first_not_of('\7'), std::string::npos);
}

TEST(Movement, BadStepsAreRefused) {
  using enum Reason;
  const TensorSpec x{kFloat32, {4, 3}};
  const TensorSpec scalar{kFloat32, {}};
  for (const auto& [start, stop] :
       {std::pair<int64_t, int64_t>{-1, 2}, {3, 2}, {0, 5}, {INT64_MAX, INT64_MIN}}) {
    EXPECT_EQ(Refusal("slice", Range(0, start, stop), {x}), kBadAttribute);
  }
  EXPECT_EQ(Refusal("slice", Range(2, 0, 1), {x}), kBadAttribute);
  EXPECT_EQ(Refusal("slice", Range(0, 0, 0), {scalar}), kBadShape);
  EXPECT_EQ(Refusal("update_slice", {{"start", INT64_MAX}}, {x, {kFloat32, {1, 3}}}),
            kBadAttribute);
  EXPECT_EQ(Refusal("update_slice", {{"start", int64_t{0}}}, {x, {kFloat32, {1, 2}}}), kBadShape);
  EXPECT_EQ(Refusal("update_slice", {{"start", int64_t{0}}}, {x, {kFloat32, {3}}}), kBadShape);
  EXPECT_EQ(Refusal("reshape", {{"shape", Shape{5, -1}}}, {x}), kBadShape);
  EXPECT_EQ(Refusal("reshape", {{"shape", Shape{-1, -1}}}, {x}), kBadAttribute);
  EXPECT_EQ(Refusal("reshape", {{"shape", Shape{0, -1}}}, {{kInt8, {0}}}), kBadShape);
  EXPECT_EQ(Refusal("reshape", {{"shape", Shape(9, 1)}}, {scalar}), kBadAttribute);
  EXPECT_EQ(Refusal("transpose", {{"axes", Shape{0, 0}}}, {x}), kBadAttribute);
  EXPECT_EQ(Refusal("transpose", {{"axes", Shape{0}}}, {x}), kBadAttribute);
  EXPECT_EQ(Refusal("fill", {}, {scalar}), kBadAttribute);
  EXPECT_EQ(Refusal("fill", {{"shape", Shape{2}}}, {x}), kBadShape);
  EXPECT_EQ(Refusal("fill", {{"shape", Shape{-2}}}, {scalar}), kBadShape);
  EXPECT_EQ(Refusal("masked_fill", {}, {x, x, scalar}), kBadDtype);
  EXPECT_EQ(Refusal("masked_fill", {}, {x, {kBool, {2, 4, 3}}, scalar}), kBadShape);
  EXPECT_EQ(Refusal("broadcast_lane", {}, {{kInt8, {3, 0}}}), kBadShape);
  EXPECT_EQ(Refusal("interleave", {}, {x, {kFloat32, {3}}}), kBadShape);
  EXPECT_EQ(Refusal("interleave", {}, {x, {kInt32, {4, 3}}}), kBadDtype);
}

}  // namespace
}  // namespace linalgd::test
