#include "kernels/ops/solve.h"

#include "absl/numeric/int128.h"

namespace linalgd {
namespace {

OutputSpecs CheckSystem(const char* name, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  const TensorSpec& b = inputs[1];
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", b, name, a));
  if (b.rank() != 1 && b.rank() != 2) {
    return Fail(Reason::kBadShape, "b has shape ", ToString(b.shape), "; expected [n] or [n,k]");
  }
  const int64_t n = b.shape[0];
  const absl::int128 packed = absl::int128(n) * (n + 1) / 2;
  if (a.rank() == 1 ? a.shape[0] != packed : a.shape != Shape{n, n}) {
    const auto length = static_cast<int64_t>(packed);
    return Fail(Reason::kBadShape, name, " has shape ", ToString(a.shape), "; b has ", n,
                " rows, so expected [", length == packed ? absl::StrCat(length) : "n(n+1)/2",
                "] (packed) or [", n, ",", n, "] (full)");
  }
  return std::vector{b};
}

int64_t Order(const Attributes& /*attributes*/, InputSpecs inputs) { return inputs[1].shape[0]; }

}  // namespace

Op SolveTriangularOp() {
  return {
      .info = {.name = "solve_triangular",
               .summary = "Solves op(a) x = b for a packed or full triangular matrix",
               .inputs = {"a", "b"},
               .outputs = {"x"},
               .attributes = {{.name = "lower", .default_value = false, .required = true},
                              {.name = "trans", .default_value = false},
                              {.name = "unit_diagonal", .default_value = false},
                              {.name = "check_singular", .default_value = true}}},
      .dtypes = {DType::kFloat32, DType::kFloat64},
      .shape_rule = [](const Attributes&, InputSpecs inputs) { return CheckSystem("a", inputs); },
      .batch_extent = Order,
      .shared_input = 0,
      .proof = SolveProof(),
  };
}

Op ChoSolveOp() {
  return {
      .info = {.name = "cho_solve",
               .summary = "Solves a x = b, given a's packed or full Cholesky factor",
               .inputs = {"factor", "b"},
               .outputs = {"x"},
               .attributes = {{.name = "lower", .default_value = false, .required = true}}},
      .dtypes = {DType::kFloat32, DType::kFloat64},
      .shape_rule = [](const Attributes&,
                       InputSpecs inputs) { return CheckSystem("factor", inputs); },
      .batch_extent = Order,
      .shared_input = 0,
      .proof = ChoSolveProof(),
  };
}

Attributes TriangleAttributes(bool lower, bool trans) {
  return {{"lower", lower}, {"trans", trans}, {"unit_diagonal", false}, {"check_singular", true}};
}

std::array<Attributes, 2> ChoSolvePhases(const Attributes& attributes) {
  const bool lower = Get<bool>(attributes, "lower");
  return {TriangleAttributes(lower, !lower), TriangleAttributes(lower, lower)};
}

TriangleLayout::TriangleLayout(const Attributes& attributes, const TensorSpec& a, int64_t n)
    : n_(n), linear_(2 * n), unit_diagonal_(Get<bool>(attributes, "unit_diagonal")) {
  const bool lower = Get<bool>(attributes, "lower");
  const bool trans = Get<bool>(attributes, "trans");
  if (a.rank() == 1) {
    linear_ = lower ? 2 * n - 1 : 1;
    quadratic_ = lower ? -1 : 1;
  }
  lines_are_rows_ = packed() == trans;
  forward_ = lower != trans;
}

bool ChecksPivots(const Attributes& attributes) {
  return Get<bool>(attributes, "check_singular") && !Get<bool>(attributes, "unit_diagonal");
}

absl::Status SingularAt(int64_t row) {
  return FailAt(row, Reason::kSingular, "the matrix is singular: its diagonal is zero in row ", row,
                " (from 0); expected no zero pivot");
}

}  // namespace linalgd
