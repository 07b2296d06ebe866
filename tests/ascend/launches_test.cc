// How a long product is cut into short launches.
#include <algorithm>

#include "gtest/gtest.h"
#include "kernels/ascend/product/product.h"
#include "kernels/ascend/runtime/program.h"

namespace linalgd::ascend {
namespace {

int64_t AddressIn(const Operand& x, int64_t row, int64_t column) {
  return x.address + 4 * (x.transposed != 0 ? column * x.pitch + row : row * x.pitch + column);
}

TEST(Launches, BlocksMakeEachElementOnceFromItsOwnRowAndColumn) {
  constexpr int64_t kM = 515;
  constexpr int64_t kK = 7;
  constexpr int64_t kN = 770;
  for (const int64_t trans : {0, 1, 2, 3}) {
    const ProductItem whole{.a = {1 << 24, 1000, trans & 1},
                            .b = {2 << 24, 900, trans & 2},
                            .c = {0, kN},
                            .m = kM,
                            .k = kK,
                            .n = kN};
    std::vector<int> made(kM * kN);
    const std::vector<ProductItem> blocks = InBlocks(whole, 500'000);
    EXPECT_GT(blocks.size(), 5);
    for (const ProductItem& block : blocks) {
      EXPECT_LE(MultiplyAdds(block), 500'000);
      for (int64_t at = 0; at < block.m * block.n; ++at) {
        const int64_t element = AddressIn(block.c, at / block.n, at % block.n) / 4;
        ++made.at(element);
        if (AddressIn(block.a, at / block.n, 3) != AddressIn(whole.a, element / kN, 3) ||
            AddressIn(block.b, 3, at % block.n) != AddressIn(whole.b, 3, element % kN))
          FAIL() << "element " << element;
      }
    }
    EXPECT_EQ(std::ranges::count(made, 1), kM * kN);
  }
}

TEST(Launches, NoneOfALargeProductsIsLong) {
  constexpr int64_t kOrder = 16384;
  std::vector<ProductItem> blocks =
      InBlocks({.m = kOrder, .k = kOrder, .n = kOrder}, Program::kMaxMultiplyAdds);
  for (ProductItem& block : blocks) block = Tiled(block, 24);
  Program program;
  program.Add(blocks);
  EXPECT_EQ(program.calls.size(), 64);
  for (const Program::Call& call : program.calls) {
    EXPECT_EQ(call.multiply_adds, Program::kMaxMultiplyAdds);
    EXPECT_GE(call.units, 24);
  }
}

}  // namespace
}  // namespace linalgd::ascend
