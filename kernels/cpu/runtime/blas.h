// The BLAS routines that we use on tiles, for float and double. Each call computes on the
// caller's thread alone: the thread pool does all the sharing out, so --threads holds.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>

namespace linalgd::cpu {

// Ends the threads that OpenBLAS starts as it loads. They would ignore --threads, and take the
// signals that the server has blocked. Call it before any other function here.
void MakeBlasSerial();

// More calls than this wait their turn. Before 0.3.25, OpenBLAS corrupts the heap past 128.
inline constexpr int kMaxBlasCalls = 64;
// No size in a call may be larger. Each call under way has a buffer of 128 MiB, but then touches no
// more of it than kBlasCallBytes.
inline constexpr int64_t kMaxBlasSize = 2048;
inline constexpr int64_t kBlasCallBytes = 16 << 20;

// Held for each call into the library.
class BlasTurn {
 public:
  BlasTurn();
  BlasTurn(const BlasTurn&) = delete;
  ~BlasTurn();
};

template <typename T, typename Single, typename Double>
constexpr auto Pick(Single for_float, Double for_double) {
  if constexpr (std::is_same_v<T, float>) {
    return for_float;
  } else {
    return for_double;
  }
}

struct BlasInfo {
  std::string version;  // Such as "OpenBLAS 0.3.21".
  std::string core;     // The processor whose kernels it has chosen, such as "Haswell".
};
BlasInfo DescribeBlas();

// A matrix whose element (i, j) is at data[i * pitch + j], or with `by_columns` data[j * pitch +
// i]. Sizes and pitches fit 32 bits, and are at least 1.
template <typename T>
struct Matrix {
  T* data;
  int64_t pitch;
  bool by_columns = false;

  Matrix From(int64_t row, int64_t column) const {
    return {data + (by_columns ? column * pitch + row : row * pitch + column), pitch, by_columns};
  }
  Matrix Transposed() const { return {data, pitch, !by_columns}; }
};

// c[m,n] += scale * a[m,k] * b[k,n].
template <typename T>
void AddProduct(T scale, Matrix<T> a, Matrix<T> b, Matrix<T> c, int64_t m, int64_t k, int64_t n);

}  // namespace linalgd::cpu
