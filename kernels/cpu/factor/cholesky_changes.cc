// cholesky_update and cholesky_append. Both see the factor as a lower triangle, L.

#include <cmath>

#include "kernels/cpu/factor/copy_triangle.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/solve/substitution.h"
#include "kernels/cpu/stacks/problems.h"
#include "kernels/ops/factor/cholesky.h"

namespace linalgd::cpu {
namespace {

// Folds one element of v into a column of L: a plane rotation, or for a downdate a hyperbolic one.
template <typename T, bool kDowndate>
struct Rotation {
  // It replaces the pivot.
  Rotation(T& pivot, T element) {
    using Wide = Wider<T>::Type;
    if constexpr (kDowndate) {
      sine = element / pivot;
      cosine = std::copysign(std::sqrt((1 - sine) * (1 + sine)), pivot);
      pivot *= cosine;
    } else {
      const Wide length = std::sqrt(Wide{pivot} * pivot + Wide{element} * element);
      sine = static_cast<T>(element / length);
      cosine = static_cast<T>(pivot / length);
      pivot = static_cast<T>(length);
    }
  }

  void Apply(T& entry, T& element) const {
    const T old = entry;
    if constexpr (kDowndate) {
      // Using the new entry is what keeps this stable.
      entry = (old - sine * element) / cosine;
      element = cosine * element - sine * entry;
    } else {
      entry = cosine * old + sine * element;
      element = cosine * element - sine * old;
    }
  }

  T sine;
  T cosine;
};

// Each row goes through the rotations of the rows above it, in order. Contiguous rows go a few at a
// time, and contiguous columns go whole.
template <typename T, bool kDowndate>
absl::Status Rotate(const TriangleLayout& layout, T* factor, std::vector<T> v,
                    const Executor& executor) {
  const int64_t n = layout.n();
  const int64_t block = layout.lines_are_rows() ? 8 : n;
  std::vector<Rotation<T, kDowndate>> rotations;
  rotations.reserve(n);
  for (int64_t first = 0; first < n; first += block) {
    const int64_t end = std::min(n, first + block);
    for (int64_t k = 0; k < end; ++k) {
      if (k >= first) {
        if (k % 64 == 0 && executor.ShouldStop()) return absl::CancelledError();
        T& pivot = factor[layout.Offset(k, k)];
        rotations.emplace_back(pivot, v[k]);
        if (!(pivot > 0) || std::isinf(pivot)) return NotPositiveDefiniteAt(k);
      }
      const Rotation<T, kDowndate> rotation = rotations[k];
      if (layout.lines_are_rows()) {
        for (int64_t i = std::max(first, k + 1); i < end; ++i)
          rotation.Apply(factor[layout.LineOffset(i) + k], v[i]);
      } else {
        T* const column = factor + layout.LineOffset(k);
        for (int64_t i = k + 1; i < n; ++i) rotation.Apply(column[i], v[i]);
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Update(const Attributes& attributes, const Problem& problem,
                    const Executor& executor) {
  const View result = problem.output(0);
  const TriangleLayout layout = LowerLayout(attributes, *result.spec);
  return WithRealType(result.spec->dtype, [&]<typename T>(T) {
    CopyTriangle(problem.input(0).as<const T>(), layout, result.as<T>(), layout, executor);
    const T* const v = problem.input(1).as<T>();
    return (Get<bool>(attributes, "downdate")
                ? Rotate<T, true>
                : Rotate<T, false>)(layout, result.as<T>(), {v, v + layout.n()}, executor);
  });
}

// The new row is the solution of L y = column.
absl::Status Append(const Attributes& attributes, const Problem& problem,
                    const Executor& executor) {
  const View factor = problem.input(0);
  const View result = problem.output(0);
  const TriangleLayout source = LowerLayout(attributes, *factor.spec);
  const TriangleLayout target = LowerLayout(attributes, *result.spec);
  const int64_t n = source.n();
  return WithRealType(result.spec->dtype, [&]<typename T>(T) {
    using Wide = Wider<T>::Type;
    const T* const column = problem.input(1).as<T>();
    std::vector<T> row(n);
    const std::array rhs = {RhsColumns<T>{column, row.data(), 1, 1}};
    if (n > 0) LINALGD_RETURN_IF_ERROR(Substitute({&source, 1}, factor.as<T>(), rhs, executor));
    Wide square = column[n];
    for (const Wide entry : row) square -= entry * entry;
    if (!(square > 0) || std::isinf(square)) return NotPositiveDefiniteAt(n);
    row.push_back(static_cast<T>(std::sqrt(square)));
    if (factor.data != result.data)
      CopyTriangle(factor.as<const T>(), source, result.as<T>(), target, executor);
    for (int64_t j = 0; j <= n; ++j) result.as<T>()[target.Offset(n, j)] = row[j];
    return absl::OkStatus();
  });
}

}  // namespace

std::vector<Kernel> CholeskyChangeKernels() {
  return {{"cholesky_update", EachProblem<Update>}, {"cholesky_append", EachProblem<Append>}};
}

}  // namespace linalgd::cpu
