// Cuts a product into bands along its longer side, one BLAS call for each.

#include <algorithm>

#include "kernels/cpu/blas.h"
#include "kernels/cpu/kernels.h"
#include "kernels/ops/matrix.h"

namespace linalgd::cpu {
namespace {

// Every band packs the whole of the other factor again, which this many rows or columns pay for.
constexpr int64_t kMinBand = 64;

template <typename T>
void Multiply(const LaunchItem& item, const Product& product, ThreadPool& pool) {
  const int64_t m = product.m;
  const int64_t k = product.k;
  const int64_t n = product.n;
  const Matrix<T> a{item.inputs[0].as<T>(), product.trans_a ? m : k, product.trans_a};
  const Matrix<T> b{item.inputs[1].as<T>(), product.trans_b ? k : n, product.trans_b};
  const Matrix<T> c{item.outputs[0].as<T>(), n};
  std::fill_n(c.data, m * n, T{0});
  if (m == 0 || k == 0 || n == 0) return;
  const int64_t side = std::max(m, n);
  const int64_t bands = std::clamp<int64_t>(
      std::min(side / kMinBand, m * n / DivideUp(kMinTaskWork, k)), 1, pool.threads());
  pool.ParallelFor(bands, [&](int64_t band) {
    const int64_t first = side * band / bands;
    const int64_t size = side * (band + 1) / bands - first;
    m >= n ? AddProduct<T>(1, a.From(first, 0), b, c.From(first, 0), size, k, n)
           : AddProduct<T>(1, a, b.From(0, first), c.From(0, first), m, k, size);
  });
}

}  // namespace

void Matmul(Launch& launch, ThreadPool& pool) {
  for (const LaunchItem& item : launch.items) {
    const TensorSpec& a = *item.inputs[0].spec;
    const Product product(*launch.attributes, a, *item.inputs[1].spec);
    (a.dtype == DType::kFloat32 ? Multiply<float> : Multiply<double>)(item, product, pool);
  }
}

}  // namespace linalgd::cpu
