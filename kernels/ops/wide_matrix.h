// Plain linear algebra in long double, for the references of the factorisations. No float64 values
// can overflow or underflow a sum of their squares in it. Work ends early, with a result that means
// nothing, once the sampler is cancelled.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/ops/reference.h"

namespace linalgd {

using WideVector = std::vector<long double>;

// No plan reserves memory for a judge's vectors, so a longer matrix is not judged.
inline constexpr int64_t kMaxJudgedSide = 1 << 20;

// Wider's limits, for a dtype that is known only at run time.
struct Limits {
  explicit Limits(DType dtype);

  long double epsilon;
  long double least;
  long double safe_sum;
};

// Reads a tensor, which outlives it, as a matrix. One of rank 1 is a column.
class WideMatrix {
 public:
  explicit WideMatrix(const Tensor& tensor);
  WideMatrix Transposed() const;
  // The symmetric matrix that one of its triangles stands for.
  WideMatrix Symmetric(bool lower) const;

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  long double operator()(int64_t row, int64_t column) const {
    if (symmetric_ && column > row) std::swap(row, column);
    return entries_.Real(row * row_stride_ + column * column_stride_);
  }

  WideVector Column(int64_t column) const;
  // `x` may be short, and then stands for a vector that ends in zeros.
  WideVector Times(const WideVector& x, Sampler& sampler) const;
  long double Norm(Sampler& sampler) const;  // Frobenius's.

 private:
  Reader entries_;
  int64_t rows_;
  int64_t columns_;
  int64_t row_stride_;
  int64_t column_stride_ = 1;
  bool symmetric_ = false;  // Only the lower triangle is read.
};

long double Norm(const WideVector& x);
WideVector Difference(WideVector a, const WideVector& b);
// A vector of length 1 whose entries are alike in size. An identity of matrices is checked on it,
// which costs no more than reading them, and shows any one wrong entry.
WideVector Probe(int64_t size);

// Runs plain elimination with partial pivoting on a square matrix.
struct Elimination {
  Elimination(const WideMatrix& a, bool invert, Sampler& sampler);

  long double sign = 1;  // Of the determinant. With 0, it stopped at a zero pivot.
  long double log_determinant = 0;
  long double largest = 0;       // Of the entries that it met.
  long double inverse_size = 0;  // The sum of the inverse's magnitudes, if it was asked for.
};

}  // namespace linalgd
