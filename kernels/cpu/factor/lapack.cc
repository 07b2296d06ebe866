#include "kernels/cpu/factor/lapack.h"

#include <algorithm>
#include <cmath>

#include "kernels/cpu/movement/transpose.h"
#include "kernels/cpu/runtime/blas.h"
#include "kernels/ops/factor/lapack.h"
#include "kernels/ops/solve/triangle.h"

// Fortran takes everything by address, and then the length of each character argument.
#define LINALGD_DECLARE(p, T)                                                                      \
  void p##getrf2_(const int*, const int*, T*, const int*, int*, int*);                             \
  void p##geqrf_(const int*, const int*, T*, const int*, T*, T*, const int*, int*);                \
  void p##orgqr_(const int*, const int*, const int*, T*, const int*, T*, T*, const int*, int*);    \
  void p##syevd_(const char*, const char*, const int*, T*, const int*, T*, T*, const int*, int*,   \
                 const int*, int*, size_t, size_t);                                                \
  void p##gesdd_(const char*, const int*, const int*, T*, const int*, T*, T*, const int*, T*,      \
                 const int*, T*, const int*, int*, int*, size_t);                                  \
  void p##gelsd_(const int*, const int*, const int*, T*, const int*, T*, const int*, T*, const T*, \
                 int*, T*, const int*, int*, int*);
extern "C" {
LINALGD_DECLARE(s, float)
LINALGD_DECLARE(d, double)
}

namespace linalgd::cpu {
namespace {

// The address of a temporary lasts until the call that it is passed to has returned.
template <typename T>
const T* At(const T& value) {
  return &value;
}

template <typename T>
T* As(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

// Calls `routine(work, size, integers, info)` with workspaces for `a`.
template <typename Routine>
absl::Status Call(const ColumnMajor& a, int64_t size, const Routine& routine) {
  size = std::min<int64_t>(size, INT32_MAX);
  LINALGD_ASSIGN_OR_RETURN(const Tensor work, AllocateTensor({a.dtype(), {size}}));
  std::vector<int> integers(IntegerWorkspace(a.rows(), a.columns()));
  int info = 0;
  const BlasTurn turn;
  WithRealType(a.dtype(), [&]<typename T>(T) {
    routine(As<T>(work.bytes.data()), At(static_cast<int>(size)), std::span(integers), &info);
  });
  if (info == 0) return absl::OkStatus();
  if (info < 0) return Fail(Reason::kInternal, "LAPACK refused its argument ", -info);
  return Fail(Reason::kNotConverged, "LAPACK's iteration did not converge on this matrix");
}

}  // namespace

std::optional<int64_t> FindNonFiniteRow(const View& matrix, std::optional<bool> lower) {
  const int64_t n = RightHandSides(*matrix.spec);
  return WithRealType(matrix.spec->dtype, [&]<typename T>(T) -> std::optional<int64_t> {
    for (int64_t i = 0; n > 0 && i < matrix.spec->shape[0]; ++i) {
      const T* const row = matrix.as<T>() + i * n;
      if (!std::all_of(row + (lower == false ? i : 0), row + (lower == true ? i + 1 : n),
                       [](T entry) { return std::isfinite(entry); }))
        return i;
    }
    return std::nullopt;
  });
}

void SetToIdentity(const View& matrix) {
  const int64_t m = matrix.spec->shape[0];
  const int64_t n = matrix.spec->shape[1];
  WithRealType(matrix.spec->dtype, [&]<typename T>(T) {
    std::fill_n(matrix.as<T>(), m * n, T{0});
    for (int64_t i = 0; i < std::min(m, n); ++i) matrix.as<T>()[i * (n + 1)] = 1;
  });
}

absl::StatusOr<ColumnMajor> ColumnMajor::Allocate(DType dtype, int64_t rows, int64_t columns) {
  LINALGD_ASSIGN_OR_RETURN(Tensor storage,
                           AllocateTensor({dtype, {columns, std::max<int64_t>(rows, 1)}}));
  return ColumnMajor(std::move(storage), static_cast<int>(rows));
}

absl::StatusOr<ColumnMajor> ColumnMajor::CopyOf(const View& matrix, int64_t rows, int64_t columns) {
  const DType dtype = matrix.spec->dtype;
  const int64_t m = matrix.spec->shape[0];
  const int64_t n = RightHandSides(*matrix.spec);
  LINALGD_ASSIGN_OR_RETURN(ColumnMajor copy,
                           Allocate(dtype, std::max(m, rows), std::max(n, columns)));
  if (rows > m || columns > n) std::fill_n(copy.data(), copy.storage_.bytes.size(), std::byte{0});
  if (m * n > 0) Transpose(ElementBytes(dtype), matrix.data, n, copy.data(), copy.pitch(), m, n);
  return copy;
}

void ColumnMajor::CopyTo(const View& matrix) const {
  const int64_t m = matrix.spec->shape[0];
  const int64_t n = RightHandSides(*matrix.spec);
  if (m * n > 0) Transpose(ElementBytes(dtype()), data(), pitch(), matrix.data, n, n, m);
}

// OpenBLAS's own getrf multiplies by a pivot's reciprocal even where that overflows.
void Getrf(const ColumnMajor& a, int32_t* pivots) {
  int info = 0;
  const BlasTurn turn;
  WithRealType(a.dtype(), [&]<typename T>(T) {
    Pick<T>(sgetrf2_, dgetrf2_)(At(a.rows()), At(a.columns()), As<T>(a.data()), At(a.pitch()),
                                pivots, &info);
  });
  for (int i = 0; i < std::min(a.rows(), a.columns()); ++i) --pivots[i];
}

absl::Status Geqrf(const ColumnMajor& a, int n, std::byte* tau) {
  return Call(a, QrWorkspace(a.rows(), n, a.columns()),
              [&]<typename T>(T* work, const int* size, std::span<int>, int* info) {
                Pick<T>(sgeqrf_, dgeqrf_)(At(a.rows()), &n, As<T>(a.data()), At(a.pitch()),
                                          As<T>(tau), work, size, info);
              });
}

absl::Status Orgqr(const ColumnMajor& a, int n, int reflectors, std::byte* tau) {
  return Call(a, QrWorkspace(a.rows(), reflectors, n),
              [&]<typename T>(T* work, const int* size, std::span<int>, int* info) {
                Pick<T>(sorgqr_, dorgqr_)(At(a.rows()), &n, &reflectors, As<T>(a.data()),
                                          At(a.pitch()), As<T>(tau), work, size, info);
              });
}

absl::Status Syevd(const ColumnMajor& a, bool lower, bool vectors, std::byte* w) {
  return Call(a, EighWorkspace(a.rows(), vectors),
              [&]<typename T>(T* work, const int* size, std::span<int> integers, int* info) {
                Pick<T>(ssyevd_, dsyevd_)(vectors ? "V" : "N", lower ? "L" : "U", At(a.rows()),
                                          As<T>(a.data()), At(a.pitch()), As<T>(w), work, size,
                                          integers.data(), At<int>(integers.size()), info, 1, 1);
              });
}

absl::Status Gesdd(const ColumnMajor& a, char job, std::byte* s, const ColumnMajor& u,
                   const ColumnMajor& vh) {
  return Call(a, SvdWorkspace(a.rows(), a.columns(), job != 'N'),
              [&]<typename T>(T* work, const int* size, std::span<int> integers, int* info) {
                Pick<T>(sgesdd_, dgesdd_)(&job, At(a.rows()), At(a.columns()), As<T>(a.data()),
                                          At(a.pitch()), As<T>(s), As<T>(u.data()), At(u.pitch()),
                                          As<T>(vh.data()), At(vh.pitch()), work, size,
                                          integers.data(), info, 1);
              });
}

absl::StatusOr<int> Gelsd(const ColumnMajor& a, const ColumnMajor& b, double rcond, std::byte* s) {
  int rank = 0;
  LINALGD_RETURN_IF_ERROR(
      Call(a, LstsqWorkspace(a.rows(), a.columns(), b.columns()),
           [&]<typename T>(T* work, const int* size, std::span<int> integers, int* info) {
             Pick<T>(sgelsd_, dgelsd_)(At(a.rows()), At(a.columns()), At(b.columns()),
                                       As<T>(a.data()), At(a.pitch()), As<T>(b.data()),
                                       At(b.pitch()), As<T>(s), At(static_cast<T>(rcond)), &rank,
                                       work, size, integers.data(), info);
           }));
  return rank;
}

}  // namespace linalgd::cpu
