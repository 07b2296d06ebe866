// sum in float32. Each core takes whole sums, and adds their runs in pairs.

#include "kernels/ascend/runtime/runs.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

// The on-chip buffer.
constexpr uint32_t kTerms = kAfterStaging;
constexpr uint32_t kScratch = kTerms + kMaxRun * sizeof(float);
constexpr uint32_t kTotal = kScratch + kMaxRun * sizeof(float);

using Total = Grid<float, 1, kBlockBytes / sizeof(float)>;

AICORE float SumRun(int64_t address, int64_t stride, int64_t count) {
  FetchRun<float>(kTerms, address, stride, count);
  auto terms = TileAt<Run<float>>(kTerms, 1, count);
  auto scratch = TileAt<Run<float>>(kScratch, 1, count);
  auto total = TileAt<Total>(kTotal, 1, 1);
  HAND_OVER(PIPE_S, PIPE_V);
  VECTOR(TROWSUM(total, terms, scratch));
  HAND_OVER(PIPE_V, PIPE_S);
  return total.GetValue(0);
}

// The pending sums are the bits of a counter of runs: each is of twice as many as the next.
AICORE float SumAxis(int64_t address, int64_t stride, int64_t length) {
  float pending[64];
  int depth = 0;
  for (int64_t run = 0; run * kMaxRun < length; ++run) {
    const int64_t first = run * kMaxRun;
    float sum = SumRun(address + 4 * first * stride, stride, Lesser(kMaxRun, length - first));
    for (int64_t carry = run; carry % 2 == 1; carry /= 2) sum += pending[--depth];
    pending[depth++] = sum;
  }
  float sum = 0;
  while (depth > 0) sum += pending[--depth];
  return sum;
}

AICORE void Work(const SumItem& item, Units units) {
  const int64_t inner = item.inner;
  for (int64_t i = units.first; i < item.units; i += units.step) {
    const float sum =
        SumAxis(item.x + 4 * (i / inner * item.length * inner + i % inner), inner, item.length);
    auto total = TileAt<Total>(kTotal, 1, 1);
    total.SetValue(0, sum);
    Store(total, item.result + 4 * i);
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

LINALGD_KERNEL(Sum, VectorCore)
