#include "kernels/ops/matrix.h"

#include <algorithm>
#include <cmath>

namespace linalgd {
namespace {

// BLAS counts in 32 bits.
constexpr int64_t kMaxProductSize = INT32_MAX;

OutputSpecs CholeskyShape(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  LINALGD_ASSIGN_OR_RETURN(const int64_t n, OrderOf("a", a));
  LINALGD_RETURN_IF_ERROR(CheckWork(std::pow(n, 3) / 6));
  const bool packed = Find<bool>(attributes, "packed").value_or(a.rank() == 1);
  return OneOutput(a.dtype, packed ? Shape{n * (n + 1) / 2} : Shape{n, n});
}

absl::Status CheckFactor(const char* name, const TensorSpec& factor) {
  if (factor.rank() != 1 && factor.rank() != 2) {
    return Fail(Reason::kBadShape, name, " has shape ", ToString(factor.shape),
                "; expected rank 1 or 2");
  }
  if (std::ranges::max(factor.shape) <= kMaxProductSize) return absl::OkStatus();
  return Fail(Reason::kTooLarge, name, " has shape ", ToString(factor.shape),
              "; no size may exceed ", kMaxProductSize);
}

OutputSpecs MatmulShape(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  const TensorSpec& b = inputs[1];
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", b, "a", a));
  LINALGD_RETURN_IF_ERROR(CheckFactor("a", a));
  LINALGD_RETURN_IF_ERROR(CheckFactor("b", b));
  const Product product(attributes, a, b);
  if (const int64_t rows = b.shape[product.trans_b ? 1 : 0]; rows != product.k) {
    return Fail(Reason::kBadShape, "a has shape ", ToString(a.shape), " and b ", ToString(b.shape),
                ", so after any transpose a has ", product.k, " columns and b has ", rows,
                " rows; expected as many");
  }
  LINALGD_RETURN_IF_ERROR(CheckWork(static_cast<double>(a.elements()) * product.n));
  Shape shape;
  if (a.rank() == 2) shape.push_back(product.m);
  if (b.rank() == 2) shape.push_back(product.n);
  return OneOutput(a.dtype, std::move(shape));
}

OutputSpecs DiagonalShape(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  if (x.rank() == 2) return OneOutput(x.dtype, {std::ranges::min(x.shape)});
  LINALGD_ASSIGN_OR_RETURN(const int64_t n, OrderOf("x", x));
  if (!attributes.contains("lower")) {
    return Fail(Reason::kBadAttribute,
                "attribute 'lower' is missing; expected a flag, since x is packed");
  }
  return OneOutput(x.dtype, {n});
}

}  // namespace

std::vector<Op> MatrixOps() {
  const std::vector<DType> reals = {DType::kFloat32, DType::kFloat64};
  const AttributeInfo lower{.name = "lower", .default_value = false, .required = true};
  return {
      {.info = {"cholesky",
                "Factors a positive definite matrix; unless told, the factor is packed if a is",
                {"a"},
                {"factor"},
                {lower, {.name = "packed", .default_value = false, .required = true}}},
       .dtypes = reals,
       .may_omit = {"packed"},
       .shape_rule = CholeskyShape,
       .outgrows_data = true,
       .proof = CholeskyProof()},
      {.info = {"matmul",
                "The product of two matrices or vectors",
                {"a", "b"},
                {"result"},
                {{"trans_a", false}, {"trans_b", false}}},
       .dtypes = reals,
       .shape_rule = MatmulShape,
       .outgrows_data = true,
       .proof = MatmulProof()},
      {.info = {"diagonal",
                "A matrix's diagonal; only a packed one needs lower",
                {"x"},
                {"result"},
                {lower}},
       .dtypes = EveryDType(),
       .may_omit = {"lower"},
       .shape_rule = DiagonalShape,
       .proof = DiagonalProof()},
  };
}

absl::StatusOr<int64_t> OrderOf(const char* name, const TensorSpec& matrix) {
  if (matrix.rank() == 2 && matrix.shape[0] == matrix.shape[1]) return matrix.shape[0];
  if (matrix.rank() == 1) {
    const auto n = static_cast<uint64_t>(std::sqrt(2 * static_cast<double>(matrix.shape[0])));
    if (n * (n + 1) / 2 == static_cast<uint64_t>(matrix.shape[0])) return static_cast<int64_t>(n);
  }
  return Fail(Reason::kBadShape, name, " has shape ", ToString(matrix.shape),
              "; expected [n(n+1)/2] (packed) or [n,n] (full)");
}

absl::Status NotPositiveDefiniteAt(int64_t column) {
  return FailAt(column, Reason::kNotPositiveDefinite,
                "a is not positive definite: the pivot of column ", column,
                " (from 0) is zero, negative or NaN; expected a positive one");
}

Product::Product(const Attributes& attributes, const TensorSpec& a, const TensorSpec& b)
    : trans_a(a.rank() == 2 && Get<bool>(attributes, "trans_a")),
      trans_b(b.rank() == 2 && Get<bool>(attributes, "trans_b")),
      m(a.rank() == 2 ? a.shape[trans_a ? 1 : 0] : 1),
      k(trans_a ? a.shape.front() : a.shape.back()),
      n(b.rank() == 2 ? b.shape[trans_b ? 0 : 1] : 1) {}

}  // namespace linalgd
