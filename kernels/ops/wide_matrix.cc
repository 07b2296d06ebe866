#include "kernels/ops/wide_matrix.h"

#include <cmath>

namespace linalgd {

Limits::Limits(DType dtype) {
  WithRealType(dtype, [&]<typename T>(T) {
    epsilon = Wider<T>::kEpsilon;
    least = Wider<T>::kLeast;
    safe_sum = Wider<T>::kSafeSum;
  });
}

WideMatrix::WideMatrix(const Tensor& tensor)
    : entries_(tensor),
      rows_(tensor.spec.shape[0]),
      columns_(tensor.spec.rank() == 2 ? tensor.spec.shape[1] : 1),
      row_stride_(columns_) {}

WideMatrix WideMatrix::Transposed() const {
  WideMatrix result = *this;
  std::swap(result.rows_, result.columns_);
  std::swap(result.row_stride_, result.column_stride_);
  return result;
}

WideMatrix WideMatrix::Symmetric(bool lower) const {
  WideMatrix result = lower ? *this : Transposed();
  result.symmetric_ = true;
  return result;
}

WideVector WideMatrix::Column(int64_t column) const {
  WideVector x(rows_);
  for (int64_t i = 0; i < rows_; ++i) x[i] = (*this)(i, column);
  return x;
}

WideVector WideMatrix::Times(const WideVector& x, Sampler& sampler) const {
  WideVector product(rows_);
  for (int64_t i = 0; i < rows_ && sampler.Spend(std::ssize(x)); ++i) {
    long double sum = 0;
    for (int64_t j = 0; j < std::ssize(x); ++j) sum += (*this)(i, j) * x[j];
    product[i] = sum;
  }
  return product;
}

long double WideMatrix::Norm(Sampler& sampler) const {
  long double squares = 0;
  for (int64_t i = 0; i < rows_ && columns_ > 0 && sampler.Spend(columns_); ++i) {
    for (int64_t j = 0; j < columns_; ++j) squares += (*this)(i, j) * (*this)(i, j);
  }
  return std::sqrt(squares);
}

long double Norm(const WideVector& x) {
  long double squares = 0;
  for (const long double entry : x) squares += entry * entry;
  return std::sqrt(squares);
}

WideVector Difference(WideVector a, const WideVector& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] -= b[i];
  return a;
}

WideVector Probe(int64_t size) {
  Random random(size);
  WideVector probe(size);
  for (long double& entry : probe) {
    const double draw = random.Real();
    entry = draw + std::copysign(1, draw);
  }
  const long double norm = Norm(probe);
  for (long double& entry : probe) entry /= norm;
  return probe;
}

Elimination::Elimination(const WideMatrix& a, bool invert, Sampler& sampler) {
  const int64_t n = a.rows();
  const int64_t width = invert ? 2 * n : n;
  std::vector<WideVector> rows;
  for (int64_t i = 0; i < n; ++i) {
    WideVector& row = rows.emplace_back(a.Transposed().Column(i));
    row.resize(width);
    if (invert) row[n + i] = 1;
  }
  for (int64_t k = 0; k < n; ++k) {
    const auto size = [k](const WideVector& row) { return std::abs(row[k]); };
    const auto best = std::ranges::max_element(rows.begin() + k, rows.end(), {}, size);
    if (best != rows.begin() + k) sign = -sign;
    rows[k].swap(*best);
    const WideVector& pivots = rows[k];
    for (int64_t j = k; j < n; ++j) largest = std::max(largest, std::abs(pivots[j]));
    sign *= pivots[k] == 0 ? 0 : std::copysign(1.0L, pivots[k]);
    log_determinant += std::log(size(pivots));
    if (sign == 0) return;
    for (int64_t i = invert ? 0 : k; i < n && sampler.Spend(width); ++i) {
      const long double factor = rows[i][k] / pivots[k];
      for (int64_t j = k; j < width && i != k; ++j) rows[i][j] -= factor * pivots[j];
    }
  }
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = n; j < width; ++j) inverse_size += std::abs(rows[i][j] / rows[i][i]);
  }
}

}  // namespace linalgd
