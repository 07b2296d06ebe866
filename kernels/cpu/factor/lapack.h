// Calls LAPACK on whole matrices, for float and double. A call computes on the caller's thread, and
// cannot be stopped. It fails with OUT_OF_MEMORY or NOT_CONVERGED, and gets only finite numbers.
#pragma once

#include <cstdint>
#include <optional>

#include "kernels/device.h"

namespace linalgd::cpu {

// The first row with a NaN or an infinity. With `lower`, only that triangle counts.
std::optional<int64_t> FindNonFiniteRow(const View& matrix, std::optional<bool> lower = {});

// It need not be square.
void SetToIdentity(const View& matrix);

// A matrix of its own, stored by columns as LAPACK wants it.
class ColumnMajor {
 public:
  // Uninitialised.
  static absl::StatusOr<ColumnMajor> Allocate(DType dtype, int64_t rows, int64_t columns);
  // With at least so many rows and columns. Those that `matrix` lacks are zero. A vector is a
  // column.
  static absl::StatusOr<ColumnMajor> CopyOf(const View& matrix, int64_t rows = 0,
                                            int64_t columns = 0);

  // Fills `matrix` from the top left corner.
  void CopyTo(const View& matrix) const;

  DType dtype() const { return storage_.spec.dtype; }
  int rows() const { return rows_; }
  int columns() const { return static_cast<int>(storage_.spec.shape[0]); }
  int pitch() const { return static_cast<int>(storage_.spec.shape[1]); }
  std::byte* data() const { return storage_.bytes.data(); }

 private:
  ColumnMajor(Tensor storage, int rows) : storage_(std::move(storage)), rows_(rows) {}

  Tensor storage_;
  int rows_;
};

// Each overwrites `a`, and has the arguments of LAPACK's routine. The vectors are of a's dtype.

// Its pivots count from 0.
void Getrf(const ColumnMajor& a, int32_t* pivots);
// On the first n columns.
absl::Status Geqrf(const ColumnMajor& a, int n, std::byte* tau);
absl::Status Orgqr(const ColumnMajor& a, int n, int reflectors, std::byte* tau);
absl::Status Syevd(const ColumnMajor& a, bool lower, bool vectors, std::byte* w);
// `job` is 'N', 'S' or 'A'.
absl::Status Gesdd(const ColumnMajor& a, char job, std::byte* s, const ColumnMajor& u,
                   const ColumnMajor& vh);
// Returns the rank.
absl::StatusOr<int> Gelsd(const ColumnMajor& a, const ColumnMajor& b, double rcond, std::byte* s);

}  // namespace linalgd::cpu
