#include "kernels/ops/factor/lapack.h"

#include <algorithm>
#include <bit>

namespace linalgd {
namespace {

constexpr int64_t kMaxElements = INT32_MAX / 2;  // A workspace may be as long, and a little more.

// With less, LAPACK takes narrower blocks. So a long, thin matrix needs no many times its size.
int64_t Blocks(int64_t m, int64_t n) {
  constexpr int64_t kBlock = 64;
  return kBlock * (std::min(m, n) + std::min<int64_t>(std::max(m, n), 8192) + kBlock + 1);
}

// Of the tree that divide and conquer makes.
int64_t Levels(int64_t order) { return std::bit_width(static_cast<uint64_t>(order / 26)) + 1; }

}  // namespace

int64_t QrWorkspace(int64_t m, int64_t n, int64_t q_columns) {
  return std::max(n, q_columns) + Blocks(m, n);
}

int64_t EighWorkspace(int64_t n, bool vectors) {
  return (vectors ? 2 * n * n : 0) + 6 * n + Blocks(n, n);
}

int64_t SvdWorkspace(int64_t m, int64_t n, bool vectors) {
  const int64_t p = std::min(m, n);
  return (vectors ? 4 * p * p : 0) + 10 * p + std::max(m, n) + Blocks(m, n);
}

int64_t LstsqWorkspace(int64_t m, int64_t n, int64_t k) {
  const int64_t p = std::min(m, n);
  return p * (66 + 8 * Levels(p) + k + (m < n ? p : 0)) + std::max(m, n) + k + Blocks(m, n);
}

int64_t IntegerWorkspace(int64_t m, int64_t n) {
  const int64_t p = std::min(m, n);
  return (3 * Levels(p) + 11) * p + 3;
}

absl::Status RequireMatrix(const char* name, const TensorSpec& a) {
  if (a.rank() != 2) {
    return Fail(Reason::kBadShape, name, " has shape ", ToString(a.shape),
                "; expected a full matrix, or a stack of them");
  }
  if (std::max({a.elements(), a.shape[0], a.shape[1]}) <= kMaxElements) return absl::OkStatus();
  return Fail(Reason::kTooLarge, name, " has shape ", ToString(a.shape),
              "; a matrix of this operation may have at most ", kMaxElements, " elements");
}

absl::Status RequireSquare(const char* name, const TensorSpec& a) {
  LINALGD_RETURN_IF_ERROR(RequireMatrix(name, a));
  if (a.shape[0] == a.shape[1]) return absl::OkStatus();
  return Fail(Reason::kBadShape, name, " has shape ", ToString(a.shape), "; expected [n,n]");
}

Cost LapackCost(double multiply_adds, const TensorSpec& a, double elements) {
  // OpenBLAS packs panels of its operands into a buffer of its own.
  const double panels = std::min(0x1p27, static_cast<double>(a.bytes()));
  const double bytes = elements * ElementBytes(a.dtype) + panels +
                       4 * static_cast<double>(IntegerWorkspace(a.shape[0], a.shape[1]));
  return {multiply_adds, static_cast<int64_t>(std::min(bytes, 0x1p62)), multiply_adds};
}

absl::Status NotFiniteAt(Reason reason, const char* name, int64_t row) {
  return FailAt(row, reason, name, " has a NaN or an infinity in row ", row,
                " (from 0); expected finite numbers");
}

}  // namespace linalgd
