// Forward and backward substitution.
//
// On one SIMD target the arithmetic that a right-hand side goes through depends only on the layout:
// never on the others, their number, the addresses or the threads. Batching rests on that.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/runtime/executor.h"
#include "kernels/ops/solve/triangle.h"

namespace linalgd::cpu {

// Right-hand sides in one pass over the matrix. By 64 the pass is bound by arithmetic, and more
// would only push them out of the cache.
inline constexpr int64_t kPassColumns = 64;

// `count` neighbouring columns of a row-major b, and of the x that takes their solutions. The
// two may be the same.
template <typename T>
struct RhsColumns {
  const T* b;
  T* x;
  int64_t stride;
  int64_t count;
};

template <typename T>
int64_t CountColumns(std::span<const RhsColumns<T>> rhs) {
  int64_t count = 0;
  for (const RhsColumns<T>& job : rhs) count += job.count;
  return count;
}

// Solves a pass's right-hand sides with each layout of `a` in turn, reading it once for all of them
// or for each thread; n is at least 1. Reads nothing outside the triangle, nor a unit diagonal. A
// zero pivot gives IEEE results. Fails only for lack of memory.
absl::Status Substitute(std::span<const TriangleLayout> phases, const float* a,
                        std::span<const RhsColumns<float>> rhs, const Executor& executor);
absl::Status Substitute(std::span<const TriangleLayout> phases, const double* a,
                        std::span<const RhsColumns<double>> rhs, const Executor& executor);

}  // namespace linalgd::cpu
