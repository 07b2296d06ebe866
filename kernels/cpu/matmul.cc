// Cuts a product into bands along its longer side, one BLAS call for each.

#include <algorithm>

#include "kernels/cpu/blas.h"
#include "kernels/cpu/kernels.h"
#include "kernels/ops/matrix.h"

namespace linalgd::cpu {
namespace {

// Every band packs the whole of the other factor again, which this many rows or columns pay for.
constexpr int64_t kMinBand = 64;
// Multiply-adds in about a tenth of a second. A longer product stops if nobody wants it any more.
constexpr int64_t kLongBandWork = int64_t{1} << 32;

template <typename T>
absl::Status Multiply(const LaunchItem& item, const Product& product, ThreadPool& pool) {
  const int64_t m = product.m;
  const int64_t k = product.k;
  const int64_t n = product.n;
  const Matrix<T> a{item.inputs[0].as<T>(), product.trans_a ? m : k, product.trans_a};
  const Matrix<T> b{item.inputs[1].as<T>(), product.trans_b ? k : n, product.trans_b};
  const Matrix<T> c{item.outputs[0].as<T>(), n};
  std::fill_n(c.data, m * n, T{0});
  if (m == 0 || k == 0 || n == 0) return absl::OkStatus();
  const int64_t side = std::max(m, n);
  const int64_t long_bands = m * n * k / kLongBandWork;
  const int64_t wanted =
      std::min(m * n * k / kMinTaskWork, DivideUp(long_bands + 1, pool.threads()) * pool.threads());
  const int64_t bands = std::max<int64_t>(1, std::min(side / kMinBand, wanted));
  const auto check_wanted = [&] { return long_bands > 0 ? item.CheckWanted() : absl::OkStatus(); };
  pool.ParallelFor(bands, [&](int64_t band) {
    if (!check_wanted().ok()) return;
    const int64_t first = side * band / bands;
    const int64_t size = side * (band + 1) / bands - first;
    m >= n ? AddProduct<T>(1, a.From(first, 0), b, c.From(first, 0), size, k, n)
           : AddProduct<T>(1, a, b.From(0, first), c.From(0, first), m, k, size);
  });
  return check_wanted();
}

}  // namespace

void Matmul(Launch& launch, ThreadPool& pool) {
  for (LaunchItem& item : launch.items) {
    const TensorSpec& a = *item.inputs[0].spec;
    const Product product(*launch.attributes, a, *item.inputs[1].spec);
    item.fault =
        (a.dtype == DType::kFloat32 ? Multiply<float> : Multiply<double>)(item, product, pool);
  }
}

}  // namespace linalgd::cpu
