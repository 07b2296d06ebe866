// cholesky, matmul and diagonal.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/ops/op.h"

namespace linalgd {

std::vector<Op> MatrixOps();

// The n of a matrix that is [n,n], or packed as [n(n+1)/2]. The error calls it `name`.
absl::StatusOr<int64_t> OrderOf(const char* name, const TensorSpec& matrix);

absl::Status NotPositiveDefiniteAt(int64_t column);

// op(a) is [m,k] and op(b) is [k,n]. A vector counts as one row of a, or one column of b.
struct Product {
  Product(const Attributes& attributes, const TensorSpec& a, const TensorSpec& b);

  bool trans_a;
  bool trans_b;
  int64_t m;
  int64_t k;
  int64_t n;
};

Proof CholeskyProof();
Proof MatmulProof();
Proof DiagonalProof();

}  // namespace linalgd
