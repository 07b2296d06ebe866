#include "kernels/ascend/product/product.h"

#include <algorithm>

#include "kernels/ascend/kernels.h"
#include "kernels/ops/product/matmul.h"

namespace linalgd::ascend {
namespace {

// A small result would keep few cores busy, so its terms are shared out and the parts summed. This
// goes by the shapes alone, so that the bits are the same on every card.
int64_t TermsInPart(const Product& product) {
  constexpr int64_t kSmallResult = 4096;
  constexpr int64_t kLeastTerms = 2048;
  constexpr int64_t kMostParts = 24;
  if (product.m * product.n > kSmallResult) return product.k;
  return std::max(kLeastTerms, DivideUp(product.k, kMostParts));
}

}  // namespace

ProductItem Tiled(ProductItem product, int64_t cores) {
  const int64_t down = DivideUp(product.m, kProductRows);
  const int64_t fragments = DivideUp(DivideUp(product.n, kFragment) * down, cores);
  product.tile_columns = std::clamp<int64_t>(fragments * kFragment, kFragment, kProductColumns);
  product.units = down * DivideUp(product.n, product.tile_columns);
  return product;
}

std::vector<ProductItem> InBlocks(const ProductItem& product, int64_t most_multiply_adds) {
  int64_t rows = DivideUp(product.m, kProductRows) * kProductRows;
  int64_t columns = DivideUp(product.n, kProductColumns) * kProductColumns;
  while (std::min(rows, product.m) * std::min(columns, product.n) * product.k >
             most_multiply_adds &&
         (rows > kProductRows || columns > kProductColumns)) {
    if (rows >= columns) {
      rows = DivideUp(rows / 2, kProductRows) * kProductRows;
    } else {
      columns = DivideUp(columns / 2, kProductColumns) * kProductColumns;
    }
  }
  std::vector<ProductItem> blocks;
  for (int64_t row = 0; row < product.m; row += rows) {
    for (int64_t column = 0; column < product.n; column += columns) {
      ProductItem& block = blocks.emplace_back(product);
      block.m = std::min(rows, product.m - row);
      block.n = std::min(columns, product.n - column);
      block.a.address += 4 * row * (product.a.transposed != 0 ? 1 : product.a.pitch);
      block.b.address += 4 * column * (product.b.transposed != 0 ? product.b.pitch : 1);
      block.c.address += 4 * (row * product.c.pitch + column);
    }
  }
  return blocks;
}

// A cube core cannot make a sum of no terms, or load from rows that are far apart.
bool CanMultiply(const Attributes& attributes, InputSpecs inputs) {
  if (inputs[0].dtype != DType::kFloat32) return false;
  if (inputs[0].rank() == 0) return true;
  const auto loads = [](const TensorSpec& x) {
    return x.rank() == 1 || x.shape[0] == 1 || x.shape[1] <= kMaxCubePitch;
  };
  const Product product(attributes, inputs[0], inputs[1]);
  return product.k > 0 && product.n < kMaxPitch && std::ranges::all_of(inputs, loads);
}

absl::Status Matmul(Launch& launch, AscendStream& stream) {
  std::vector<ProductItem> products;
  std::vector<SumItem> sums;
  for (const LaunchItem& item : launch.items) {
    const Product product(*launch.attributes, *item.inputs[0].spec, *item.inputs[1].spec);
    const auto [trans_a, trans_b, m, k, n] = product;
    const int64_t terms = TermsInPart(product);
    const int64_t parts = DivideUp(k, terms);
    int64_t result = AddressOf(item.outputs[0]);
    if (parts > 1) {
      LINALGD_ASSIGN_OR_RETURN(result, stream.Scratch(4 * parts * m * n));
      sums.push_back({m * n, result, AddressOf(item.outputs[0]), parts, m * n});
    }
    for (int64_t first = 0; first < k; first += terms, result += 4 * m * n) {
      const int64_t a = AddressOf(item.inputs[0]) + 4 * first * (trans_a ? m : 1);
      const int64_t b = AddressOf(item.inputs[1]) + 4 * first * (trans_b ? 1 : n);
      const ProductItem part{.a = {a, trans_a ? m : k, trans_a},
                             .b = {b, trans_b ? k : n, trans_b},
                             .c = {result, n},
                             .m = m,
                             .k = std::min(terms, k - first),
                             .n = n};
      for (const ProductItem& block : InBlocks(part, Program::kMaxMultiplyAdds))
        products.push_back(Tiled(block, DivideUp(stream.cube_cores(), parts)));
    }
  }
  Program program;
  program.Add(products);
  program.Add(sums);
  return stream.Run(program);
}

}  // namespace linalgd::ascend
