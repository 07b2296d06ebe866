#include "kernels/ops/solve/triangle.h"

#include <cmath>

namespace linalgd {

absl::StatusOr<int64_t> OrderOf(const char* name, const TensorSpec& matrix) {
  if (matrix.rank() == 2 && matrix.shape[0] == matrix.shape[1]) return matrix.shape[0];
  if (matrix.rank() == 1) {
    const auto n = static_cast<uint64_t>(std::sqrt(2 * static_cast<double>(matrix.shape[0])));
    if (n * (n + 1) / 2 == static_cast<uint64_t>(matrix.shape[0])) return static_cast<int64_t>(n);
  }
  return Fail(Reason::kBadShape, name, " has shape ", ToString(matrix.shape),
              "; expected [n(n+1)/2] (packed) or [n,n] (full)");
}

Attributes TriangleAttributes(bool lower, bool trans, bool check_singular) {
  return {{"lower", lower},
          {"trans", trans},
          {"unit_diagonal", false},
          {"check_singular", check_singular}};
}

std::array<Attributes, 2> ChoSolvePhases(const Attributes& attributes) {
  const bool lower = Get<bool>(attributes, "lower");
  const bool check = Get<bool>(attributes, "check_singular");
  return {TriangleAttributes(lower, !lower, check), TriangleAttributes(lower, lower, check)};
}

std::array<Attributes, 2> LuSolvePhases(bool trans, bool check_singular) {
  std::array phases = {TriangleAttributes(true, trans),
                       TriangleAttributes(false, trans, check_singular)};
  phases[0]["unit_diagonal"] = true;
  if (trans) std::swap(phases[0], phases[1]);
  return phases;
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

absl::Status CheckRightHandSides(const char* name, const TensorSpec& a, const TensorSpec& b) {
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", b, name, a));
  if (b.rank() > 0 && b.shape[0] == a.shape[0]) return absl::OkStatus();
  return Fail(Reason::kBadShape, "b has shape ", ToString(b.shape), "; ", name, " has ", a.shape[0],
              " rows, so expected [", a.shape[0], "] or [", a.shape[0], ",k]");
}

bool ChecksPivots(const Attributes& attributes) {
  return Get<bool>(attributes, "check_singular") && !Get<bool>(attributes, "unit_diagonal");
}

absl::Status SingularAt(int64_t row) {
  return FailAt(row, Reason::kSingular, "the matrix is singular: its diagonal is zero in row ", row,
                " (from 0); expected no zero pivot");
}

}  // namespace linalgd
