// Triangular matrices, packed or full, as the solves, cholesky and diagonal take them. Plain
// values.
#pragma once

#include <array>
#include <cstdint>

#include "kernels/ops/op.h"

namespace linalgd {

// The n of a matrix that is [n,n], or packed as [n(n+1)/2]. The error calls it `name`.
absl::StatusOr<int64_t> OrderOf(const char* name, const TensorSpec& matrix);

// Complete attributes of solve_triangular.
Attributes TriangleAttributes(bool lower, bool trans, bool check_singular = true);
// Those of the solves that make up a cho_solve, in order.
std::array<Attributes, 2> ChoSolvePhases(const Attributes& attributes);

// The same for lu_solve, whose factor holds both triangles.
std::array<Attributes, 2> LuSolvePhases(bool trans, bool check_singular);

// op(A) as n lines, each contiguous in memory. Packed storage keeps A's columns together and full
// storage its rows, so every variant is one of four: the lines are rows or columns of op(A), and
// each holds the part from the diagonal on or the part up to it.
class TriangleLayout {
 public:
  TriangleLayout(const Attributes& attributes, const TensorSpec& a, int64_t n);

  // Element i of line j is at LineOffset(j) + i.
  int64_t LineOffset(int64_t j) const { return (j * (linear_ + quadratic_ * j)) >> 1; }

  // LineOffset(j + 1) - LineOffset(j), which grows by quadratic() with each line.
  int64_t LineGap(int64_t j) const { return ((linear_ + quadratic_) >> 1) + quadratic_ * j; }

  // Where op(A)'s entry is.
  int64_t Offset(int64_t row, int64_t column) const {
    return lines_are_rows_ ? LineOffset(row) + column : LineOffset(column) + row;
  }

  // The i-th unknown to be solved.
  int64_t Unknown(int64_t i) const { return forward_ ? i : n_ - 1 - i; }

  int64_t n() const { return n_; }
  int64_t linear() const { return linear_; }
  int64_t quadratic() const { return quadratic_; }
  bool packed() const { return quadratic_ != 0; }
  bool lines_are_rows() const { return lines_are_rows_; }
  bool forward() const { return forward_; }  // op(A) is lower, so x[0] is solved first.
  bool unit_diagonal() const { return unit_diagonal_; }

 private:
  int64_t n_;
  int64_t linear_;
  int64_t quadratic_ = 0;
  bool lines_are_rows_;
  bool forward_;
  bool unit_diagonal_;
};

inline int64_t RightHandSides(const TensorSpec& b) { return b.rank() == 2 ? b.shape[1] : 1; }

// For a full matrix `a`: b must have its dtype and its rows.
absl::Status CheckRightHandSides(const char* name, const TensorSpec& a, const TensorSpec& b);

// Whether a zero on the diagonal is an error.
bool ChecksPivots(const Attributes& attributes);
absl::Status SingularAt(int64_t row);

}  // namespace linalgd
