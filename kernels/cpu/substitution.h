// Forward and backward substitution.
//
// On one SIMD target the arithmetic that a right-hand side goes through depends only on the layout:
// never on the others, their number, the addresses or the threads. Batching rests on that.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/cpu/thread_pool.h"
#include "kernels/ops/solve.h"

namespace linalgd::cpu {

// `count` neighbouring columns of a row-major b, and of the x that takes their solutions.
template <typename T>
struct Sides {
  const T* b;
  T* x;
  int64_t stride;
  int64_t count;
};

// Solves all the sides with each layout of `a` in turn, reading it once for all of them or for each
// thread; n is at least
// 1. Reads nothing outside the triangle, nor a unit diagonal. A zero pivot gives IEEE results.
// Fails only for lack of memory.
absl::Status Substitute(std::span<const TriangleLayout> phases, const float* a,
                        std::span<const Sides<float>> sides, ThreadPool& pool);
absl::Status Substitute(std::span<const TriangleLayout> phases, const double* a,
                        std::span<const Sides<double>> sides, ThreadPool& pool);

}  // namespace linalgd::cpu
