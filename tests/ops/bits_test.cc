#include "kernels/ops/bits/bits.h"

#include "tests/ops/backend.h"

namespace linalgd::test {
namespace {

using enum DType;
using Table = std::vector<Numbers>;

constexpr std::array kCounts = {"count_ones", "count_zeros", "leading_zeros",
                                "sign_run",   "first_one",   "first_zero"};

using BitsTest = OpTest;
ON_EVERY_BACKEND(BitsTest);

TEST_P(BitsTest, CountsOfKnownWords) {
  const Table expected = {{0, 1, 4, 1, 63, 64},    {64, 63, 60, 63, 1, 0}, {64, 63, 56, 0, 0, 0},
                          {-1, 62, 55, 0, 62, -1}, {-1, 0, 4, 63, 1, 0},   {0, 1, 0, 0, 0, -1}};
  for (const DType dtype : {kInt64, kUint64}) {
    const Tensor words = Codes(dtype, {0, 1, 0xF0, 1ULL << 63, ~1ULL, ~0ULL});
    for (size_t i = 0; i < kCounts.size(); ++i)
      EXPECT_EQ(Example(kCounts[i], {}, {words})[0], expected[i]);
  }
}

TEST_P(BitsTest, CountsFollowTheDefinition) {
  for (const char* op : kCounts) {
    Check(op, {}, {{FromBits(kUint8, {256}, [](int64_t i) { return i; })}});
    for (const DType dtype : DTypesOfKinds({DTypeKind::kSigned, DTypeKind::kUnsigned})) {
      Check(op, {},
            {{Edges(dtype, {1001})}, {Edges(dtype, RandomShape(0, 3))}, {Edges(dtype, {0})}});
    }
  }
}

TEST_P(BitsTest, MagicOfKnownDivisors) {
  EXPECT_EQ(Example("division_magic", {}, {Codes(kUint32, {1, 3, 7, 8, 10, 0x7FFFFFFF})}),
            (Table{{1, 0x55555556, 0x24924925, 1, 0x9999999A, 3}, {0, 2, 3, 3, 4, 31}}));
  EXPECT_EQ(Example("division_magic", {}, {Codes(kUint64, {7, INT64_MAX})}),
            (Table{{0x2492492492492493, 3}, {3, 63}}));
  EXPECT_EQ(Example("divide", {}, {Codes(kUint32, {100, 4294967295}), Make(kUint32, {}, {7})})[0],
            (Numbers{14, 613566756}));
}

TEST_P(BitsTest, ADivisorOutOfRangeIsNamed) {
  for (const auto& [divisor, reason] :
       {std::pair{0U, Reason::kDivideByZero}, {1U << 31, Reason::kBadRequest}}) {
    const Error error =
        ToError(RunOrFallBack("division_magic", {}, {Codes(kUint32, {5, divisor})}).status());
    EXPECT_EQ(error.reason, reason);
    EXPECT_EQ(error.index, 1);
  }
  const Tensor many = FromBits(kUint64, {7000}, [](int64_t i) { return i < 4100 ? 9 : ~i; });
  EXPECT_EQ(RunOrFallBack("division_magic", {}, {many}).status(),
            CheckMagicDivisor(~4100ULL, 64, 4100));
}

}  // namespace
}  // namespace linalgd::test
