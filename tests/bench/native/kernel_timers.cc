// Timing loops for ctypes, so that Python's cost of a call stays out of every side's time. Each
// returns the mean seconds of `repeats` calls, or -1 if one failed. Our own are not thread-safe.

#include <cstring>
#include <map>

#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/runtime/targets.h"
#include "kernels/cpu/solve/tiled.h"
#include "kernels/ops/catalog.h"
#include "tests/bench/native/limits.h"

namespace linalgd::bench {
namespace {

template <typename Call>
double MeanSeconds(int repeats, const Call& call) {
  const Clock::time_point start = Clock::now();
  for (int i = 0; i < repeats; ++i) call();
  return Seconds(Clock::now() - start).count() / repeats;
}

View ViewOf(const void* data, const TensorSpec& spec) {
  return {static_cast<std::byte*>(const_cast<void*>(data)), &spec};
}

// One launch through the device interface, as the engine makes it.
double TimeLaunch(int threads, const char* op, Attributes given, LaunchItem item, int repeats) {
  static std::map<int, std::unique_ptr<Device>> devices;
  std::unique_ptr<Device>& device = devices[threads];
  if (device == nullptr) device = cpu::NewCpuDevice(threads);
  const auto stream = device->NewStream();
  const auto attributes = CompleteAttributes(*FindOp(op), std::move(given));
  if (!stream.ok() || !attributes.ok()) return -1;
  Launch launch{op, &*attributes, {std::move(item)}};
  const double seconds = MeanSeconds(repeats, [&] { (*stream)->Enqueue(launch); });
  return (*stream)->Synchronize().ok() && launch.items[0].fault.ok() ? seconds : -1;
}

Attributes SolveAttributes(int lower, int trans, int unit) {
  return {{"lower", lower != 0}, {"trans", trans != 0}, {"unit_diagonal", unit != 0}};
}

TensorSpec MatrixSpec(int is_double, int packed, int64_t n) {
  return {is_double != 0 ? DType::kFloat64 : DType::kFloat32,
          packed != 0 ? Shape{n * (n + 1) / 2} : Shape{n, n}};
}

template <typename T>
double TimeSubstitute(int threads, const TriangleLayout& layout, int64_t k, const void* a,
                      bool tiled, const void* b, void* x, int repeats) {
  static std::map<int, cpu::ThreadPool> pools;
  cpu::ThreadPool& pool = pools.try_emplace(threads, threads).first->second;
  const cpu::RhsColumns<T> rhs{static_cast<const T*>(b), static_cast<T*>(x), k, k};
  cpu::LaunchState state{pool, cpu::CurrentTarget()};
  const auto from_copy = std::get<cpu::Tiled<T>>(cpu::CurrentTiledFunctions()).substitute;
  const Buffer copy = Bytes::Borrow(a, 0);
  const cpu::Executor executor(state);
  bool ok = true;
  double seconds = 0;
  pool.Occupy([&] {
    seconds = MeanSeconds(repeats, [&] {
      ok &= (tiled ? from_copy({&layout, 1}, {&copy, 1}, {&rhs, 1}, executor)
                   : cpu::Substitute({&layout, 1}, static_cast<const T*>(a), {&rhs, 1}, executor))
                .ok();
    });
  });
  return ok ? seconds : -1;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* simd_target() {
  static const std::string name = cpu::SimdTargets().front();
  return name.c_str();
}

// The kernel alone, which does what tpsv and trsm do after a copy of b.
double time_solve(int threads, int is_double, int lower, int trans, int unit, int packed, int64_t n,
                  int64_t k, const void* a, const void* b, void* x, int repeats) {
  const TriangleLayout layout(SolveAttributes(lower, trans, unit), MatrixSpec(is_double, packed, n),
                              n);
  return (is_double != 0 ? TimeSubstitute<double> : TimeSubstitute<float>)(threads, layout, k, a,
                                                                           /*tiled=*/false, b, x,
                                                                           repeats);
}

// The same where `a` is a tiled copy, as a resident matrix has.
double time_solve_tiled(int threads, int is_double, int lower, int trans, int unit, int packed,
                        int64_t n, int64_t k, const void* a, const void* b, void* x, int repeats) {
  const TriangleLayout layout(SolveAttributes(lower, trans, unit), MatrixSpec(is_double, packed, n),
                              n);
  return (is_double != 0 ? TimeSubstitute<double> : TimeSubstitute<float>)(threads, layout, k, a,
                                                                           /*tiled=*/true, b, x,
                                                                           repeats);
}

// Of a packed float32 matrix. It returns the copy's bytes, and fills it unless it is null.
int64_t make_tiled_copy(int lower, int trans, int unit, int64_t n, const std::byte* a,
                        std::byte* copy) {
  const CopyRequest request = cpu::CurrentTiledFunctions().first.request(
      TriangleLayout(SolveAttributes(lower, trans, unit), MatrixSpec(0, 1, n), n));
  if (copy != nullptr) request.fill(a, copy);
  return request.size;
}

// With the device's bookkeeping and the check for a zero pivot.
double time_solve_launch(int threads, int is_double, int lower, int trans, int unit, int packed,
                         int64_t n, int64_t k, const void* a, const void* b, void* x, int repeats) {
  const TensorSpec matrix = MatrixSpec(is_double, packed, n);
  const TensorSpec sides{matrix.dtype, {n, k}};
  return TimeLaunch(threads, "solve_triangular", SolveAttributes(lower, trans, unit),
                    {{ViewOf(a, matrix), ViewOf(b, sides)}, {ViewOf(x, sides)}}, repeats);
}

double time_tpsv(void* cblas_tpsv, int is_double, int lower, int trans, int unit, int64_t n,
                 const void* a, const void* b, void* x, int repeats) {
  enum : uint8_t { kColumnMajor = 102, kNoTrans = 111, kUpper = 121, kNonUnit = 131 };
  const auto tpsv =
      reinterpret_cast<void (*)(int, int, int, int, int, const void*, void*, int)>(cblas_tpsv);
  return MeanSeconds(repeats, [&] {
    std::memcpy(x, b, n * (is_double != 0 ? sizeof(double) : sizeof(float)));
    tpsv(kColumnMajor, kUpper + lower, kNoTrans + trans, kNonUnit + unit, static_cast<int>(n), a, x,
         1);
  });
}

double time_argmin(const char* dtype, int64_t rows, int64_t columns, const void* x,
                   int64_t* indices, int repeats) {
  const std::optional<DType> parsed = ParseDType(dtype);
  if (!parsed) return -1;
  const TensorSpec table{*parsed, {rows, columns}};
  const TensorSpec found{DType::kInt64, {rows}};
  return TimeLaunch(1, "argmin", {}, {{ViewOf(x, table)}, {ViewOf(indices, found)}}, repeats);
}

double time_read(const void* data, int64_t bytes, int repeats) {
  return MeanSeconds(repeats, [&] { PlainRead(static_cast<const uint32_t*>(data), bytes / 4); });
}

double time_read_in_streams(const void* data, int64_t bytes, int repeats) {
  return MeanSeconds(repeats,
                     [&] { ReadInStreams(static_cast<const uint32_t*>(data), bytes / 4); });
}

double time_multiply_adds(int64_t count, int repeats) {
  return MeanSeconds(repeats, [&] { MultiplyAdds(count); });
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace linalgd::bench
