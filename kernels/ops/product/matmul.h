// matmul: the product of two matrices or vectors.
#pragma once

#include "kernels/ops/op.h"

namespace linalgd {

// op(a) is [m,k] and op(b) is [k,n]. A vector counts as one row of a, or one column of b.
struct Product {
  Product(const Attributes& attributes, const TensorSpec& a, const TensorSpec& b);

  bool trans_a;
  bool trans_b;
  int64_t m;
  int64_t k;
  int64_t n;
};

}  // namespace linalgd
