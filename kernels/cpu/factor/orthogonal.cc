// qr, eigh, svd and lstsq, each by LAPACK on a copy of its matrix.

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/cpu/factor/lapack.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stacks/problems.h"
#include "kernels/ops/factor/lapack.h"

namespace linalgd::cpu {
namespace {

// LAPACK's iterations may never end on a NaN.
absl::Status RequireFinite(const char* name, const View& matrix, std::optional<bool> lower = {}) {
  const std::optional<int64_t> row = FindNonFiniteRow(matrix, lower);
  return row ? NotFiniteAt(Reason::kNotConverged, name, *row) : absl::OkStatus();
}

void ZeroBelowDiagonal(const View& matrix) {
  const int64_t n = matrix.spec->shape[1];
  WithRealType(matrix.spec->dtype, [&]<typename T>(T) {
    for (int64_t i = 0; n > 0 && i < matrix.spec->shape[0]; ++i)
      std::fill_n(matrix.as<T>() + i * n, std::min(i, n), T{0});
  });
}

// A power of two that lifts a tiny matrix clear of the subnormal numbers, or else 1. LAPACK's QR
// does not scale its matrix, and on Arm OpenBLAS gives a column of subnormal numbers the norm 0.
double ScaleFor(const View& a) {
  return WithRealType(a.spec->dtype, [&]<typename T>(T) -> double {
    constexpr T kEpsilon = std::numeric_limits<T>::epsilon();
    constexpr T kTiny = std::numeric_limits<T>::min() / kEpsilon / kEpsilon;
    const bool tiny = std::all_of(a.as<T>(), a.as<T>() + a.spec->elements(),
                                  [](T entry) { return std::abs(entry) < kTiny; });
    return tiny ? 1 / kEpsilon / kEpsilon / kEpsilon : 1;
  });
}

void Scale(DType dtype, std::byte* data, int64_t count, double factor) {
  if (factor == 1) return;
  WithRealType(dtype, [&]<typename T>(T) {
    for (T& entry : std::span(reinterpret_cast<T*>(data), count)) entry *= static_cast<T>(factor);
  });
}

absl::Status Qr(const Attributes& /*attributes*/, const Problem& problem) {
  const View a = problem.input(0);
  const View r = problem.output(problem.cores->outputs.size() - 1);
  const auto n = static_cast<int>(a.spec->shape[1]);
  const auto q_columns = static_cast<int>(r.spec->shape[0]);
  if (q_columns == 0) return absl::OkStatus();
  LINALGD_RETURN_IF_ERROR(RequireFinite("a", a));
  LINALGD_ASSIGN_OR_RETURN(const ColumnMajor copy, ColumnMajor::CopyOf(a, 0, q_columns));
  const int reflectors = std::min(copy.rows(), n);
  LINALGD_ASSIGN_OR_RETURN(const Tensor tau, AllocateTensor({a.spec->dtype, {reflectors}}));
  const double scale = ScaleFor(a);
  Scale(a.spec->dtype, copy.data(), a.spec->elements(), scale);
  LINALGD_RETURN_IF_ERROR(Geqrf(copy, n, tau.bytes.data()));
  copy.CopyTo(r);
  ZeroBelowDiagonal(r);
  Scale(a.spec->dtype, r.data, r.spec->elements(), 1 / scale);
  if (problem.cores->outputs.size() == 1) return absl::OkStatus();
  LINALGD_RETURN_IF_ERROR(Orgqr(copy, q_columns, reflectors, tau.bytes.data()));
  copy.CopyTo(problem.output(0));
  return absl::OkStatus();
}

// Without vectors, LAPACK works with squares, and can lose half its digits to underflow if the
// entries span hundreds of orders of magnitude. The eigenvalues' norm then differs from the
// matrix's, so they are found again without the entries that are too small to matter.
template <typename T>
absl::Status MendEigenvalues(const View& a, bool lower, const View& w) {
  using Wide = Wider<T>::Type;
  const int64_t n = a.spec->shape[0];
  Wide of_entries = 0;
  Wide of_values = 0;
  for (int64_t i = 0; i < n; ++i) {
    const T* const row = a.as<T>() + i * n;
    for (int64_t j = lower ? 0 : i; j < (lower ? i + 1 : n); ++j)
      of_entries += (i == j ? 1 : 2) * Wide{row[j]} * row[j];
    of_values += Wide{w.as<T>()[i]} * w.as<T>()[i];
  }
  if (std::abs(of_values - of_entries) <= (32 + 4 * n) * Wider<T>::kEpsilon * of_entries)
    return absl::OkStatus();
  LINALGD_ASSIGN_OR_RETURN(const ColumnMajor copy, ColumnMajor::CopyOf(a));
  const Wide least = std::sqrt(of_entries) * Wider<T>::kEpsilon * Wider<T>::kEpsilon;
  for (T& entry : std::span(reinterpret_cast<T*>(copy.data()), n * n))
    entry = std::abs(entry) < least ? 0 : entry;
  return Syevd(copy, lower, /*vectors=*/false, w.data);
}

absl::Status Eigh(const Attributes& attributes, const Problem& problem) {
  const View a = problem.input(0);
  const bool lower = Get<bool>(attributes, "lower");
  const bool vectors = Get<bool>(attributes, "vectors");
  LINALGD_RETURN_IF_ERROR(RequireFinite("a", a, lower));
  {
    LINALGD_ASSIGN_OR_RETURN(const ColumnMajor copy, ColumnMajor::CopyOf(a));
    LINALGD_RETURN_IF_ERROR(Syevd(copy, lower, vectors, problem.outputs[0]));
    if (vectors) copy.CopyTo(problem.output(1));
  }
  if (vectors) return absl::OkStatus();
  const bool single = a.spec->dtype == DType::kFloat32;
  return (single ? MendEigenvalues<float> : MendEigenvalues<double>)(a, lower, problem.output(0));
}

absl::Status Svd(const Attributes& attributes, const Problem& problem) {
  const View a = problem.input(0);
  const bool vectors = Get<bool>(attributes, "vectors");
  if (a.spec->elements() == 0) {
    for (size_t i = 0; vectors && i <= 2; i += 2) SetToIdentity(problem.output(i));
    return absl::OkStatus();
  }
  LINALGD_RETURN_IF_ERROR(RequireFinite("a", a));
  const auto room_for = [&](size_t output) {
    const Shape shape = vectors ? problem.cores->outputs[output].shape : Shape{1, 1};
    return ColumnMajor::Allocate(a.spec->dtype, shape[0], shape[1]);
  };
  LINALGD_ASSIGN_OR_RETURN(const ColumnMajor copy, ColumnMajor::CopyOf(a));
  LINALGD_ASSIGN_OR_RETURN(const ColumnMajor u, room_for(0));
  LINALGD_ASSIGN_OR_RETURN(const ColumnMajor vh, room_for(2));
  if (!vectors) return Gesdd(copy, 'N', problem.outputs[0], u, vh);
  const char job = Get<bool>(attributes, "full_matrices") ? 'A' : 'S';
  LINALGD_RETURN_IF_ERROR(Gesdd(copy, job, problem.outputs[1], u, vh));
  u.CopyTo(problem.output(0));
  vh.CopyTo(problem.output(2));
  return absl::OkStatus();
}

absl::Status Lstsq(const Attributes& attributes, const Problem& problem) {
  const View a = problem.input(0);
  const View x = problem.output(0);
  int64_t& rank = *problem.output(1).as<int64_t>();
  LINALGD_RETURN_IF_ERROR(RequireFinite("a", a));
  LINALGD_RETURN_IF_ERROR(RequireFinite("b", problem.input(1)));
  if (a.spec->elements() == 0) {
    rank = 0;
    std::fill_n(x.data, x.spec->bytes(), std::byte{0});
    return absl::OkStatus();
  }
  LINALGD_ASSIGN_OR_RETURN(const ColumnMajor copy, ColumnMajor::CopyOf(a));
  // It becomes x. With no column, LAPACK would not find the singular values.
  LINALGD_ASSIGN_OR_RETURN(const ColumnMajor b,
                           ColumnMajor::CopyOf(problem.input(1), copy.columns(), 1));
  LINALGD_ASSIGN_OR_RETURN(rank, Gelsd(copy, b, RcondOf(attributes, *a.spec), problem.outputs[2]));
  b.CopyTo(x);
  return absl::OkStatus();
}

// LAPACK does not say when a finite matrix has overflowed on the way.
template <absl::Status (*kCompute)(const Attributes&, const Problem&)>
absl::Status Finite(const Attributes& attributes, const Problem& problem,
                    const Executor& /*executor*/) {
  LINALGD_RETURN_IF_ERROR(kCompute(attributes, problem));
  for (size_t i = 0; i < problem.cores->outputs.size(); ++i) {
    if (IsFloat(problem.cores->outputs[i].dtype) && FindNonFiniteRow(problem.output(i)))
      return Fail(Reason::kNotConverged,
                  "the result overflowed; expected one that fits its dtype, so scale the input");
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Kernel> OrthogonalKernels() {
  return {{"qr", EachProblem<Finite<Qr>>},
          {"eigh", EachProblem<Finite<Eigh>>},
          {"svd", EachProblem<Finite<Svd>>},
          {"lstsq", EachProblem<Finite<Lstsq>>}};
}

}  // namespace linalgd::cpu
