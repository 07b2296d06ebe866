// What a call of LAPACK needs, so that a plan can limit it and reserve its memory, and how it
// fails.
#pragma once

#include <cstdint>

#include "kernels/ops/op.h"

namespace linalgd {

// In elements. Each is LAPACK's documented minimum, with room for its blocked code.
int64_t QrWorkspace(int64_t m, int64_t n, int64_t q_columns);
int64_t EighWorkspace(int64_t n, bool vectors);
int64_t SvdWorkspace(int64_t m, int64_t n, bool vectors);
int64_t LstsqWorkspace(int64_t m, int64_t n, int64_t k);
// In 32-bit integers, for any of them.
int64_t IntegerWorkspace(int64_t m, int64_t n);

// BAD_SHAPE unless it has rank 2, and TOO_LARGE past LAPACK's 32-bit counts.
absl::Status RequireMatrix(const char* name, const TensorSpec& a);
absl::Status RequireSquare(const char* name, const TensorSpec& a);

// That of a call on `a` that needs so many more elements of its dtype.
Cost LapackCost(double multiply_adds, const TensorSpec& a, double elements);

// lstsq's, with its default.
double RcondOf(const Attributes& attributes, const TensorSpec& a);

absl::Status NotFiniteAt(Reason reason, const char* name, int64_t row);

}  // namespace linalgd
