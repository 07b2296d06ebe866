#include "kernels/cpu/runtime/blas.h"

#include <cblas.h>

#include <dlfcn.h>
#include <condition_variable>
#include <mutex>

extern "C" {
// Only OpenBLAS's threaded builds have it.
__attribute__((weak)) int blas_thread_shutdown_();
}

namespace linalgd::cpu {
namespace {

std::mutex turns_mutex;
std::condition_variable turn_ended;
int turns = 0;

template <typename T>
CBLAS_ORDER OrderOf(const Matrix<T>& matrix) {
  return matrix.by_columns ? CblasColMajor : CblasRowMajor;
}

// y += scale * a[m,k] * x.
template <typename T>
void AddVectorProduct(T scale, Matrix<T> a, Matrix<T> x, Matrix<T> y, int64_t m, int64_t k) {
  const auto step = [](const Matrix<T>& column) { return column.by_columns ? 1 : column.pitch; };
  Pick<T>(cblas_sgemv, cblas_dgemv)(OrderOf(a), CblasNoTrans, m, k, scale, a.data, a.pitch, x.data,
                                    step(x), 1, y.data, step(y));
}

}  // namespace

BlasTurn::BlasTurn() {
  // OpenBLAS's OpenMP build takes its number of threads from the calling thread's setting.
  [[maybe_unused]] thread_local const bool serial = [] {
    if (void* const set_threads = dlsym(RTLD_DEFAULT, "omp_set_num_threads"))
      reinterpret_cast<void (*)(int)>(set_threads)(1);
    return true;
  }();
  std::unique_lock lock(turns_mutex);
  turn_ended.wait(lock, [] { return turns < kMaxBlasCalls; });
  ++turns;
}

BlasTurn::~BlasTurn() {
  const std::lock_guard lock(turns_mutex);
  --turns;
  turn_ended.notify_one();
}

void MakeBlasSerial() {
  static std::once_flag once;
  std::call_once(once, [] {
    openblas_set_num_threads(1);
    if (blas_thread_shutdown_ != nullptr) blas_thread_shutdown_();
  });
}

BlasInfo DescribeBlas() {
  const std::string config = openblas_get_config();
  return {config.substr(0, config.find(' ', config.find(' ') + 1)), openblas_get_corename()};
}

template <typename T>
void AddProduct(T scale, Matrix<T> a, Matrix<T> b, Matrix<T> c, int64_t m, int64_t k, int64_t n) {
  const BlasTurn turn;
  if (n == 1) return AddVectorProduct(scale, a, b, c, m, k);
  if (m == 1) return AddVectorProduct(scale, b.Transposed(), a.Transposed(), c.Transposed(), n, k);
  const auto trans = [&](const Matrix<T>& x) {
    return x.by_columns == c.by_columns ? CblasNoTrans : CblasTrans;
  };
  Pick<T>(cblas_sgemm, cblas_dgemm)(OrderOf(c), trans(a), trans(b), m, n, k, scale, a.data, a.pitch,
                                    b.data, b.pitch, 1, c.data, c.pitch);
}

template void AddProduct(float, Matrix<float>, Matrix<float>, Matrix<float>, int64_t, int64_t,
                         int64_t);
template void AddProduct(double, Matrix<double>, Matrix<double>, Matrix<double>, int64_t, int64_t,
                         int64_t);

}  // namespace linalgd::cpu
