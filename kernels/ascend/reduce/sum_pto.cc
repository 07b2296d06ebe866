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

AICORE void SumItems(uint32_t blocks, __gm__ int64_t* items, int32_t count) {
  Dealer dealer(blocks);
  for (int32_t index = 0; index < count; ++index) {
    const Item item = FetchItem(items, index, kScratch);
    const int64_t length = item.fields[kSumLength];
    const int64_t inner = item.fields[kSumInner];
    const int64_t sums = item.fields[kSumOuter] * inner;
    for (int64_t i = dealer.FirstOf(sums); i < sums; i += blocks) {
      const float sum =
          SumAxis(item.fields[kSumX] + 4 * (i / inner * length * inner + i % inner), inner, length);
      auto total = TileAt<Total>(kTotal, 1, 1);
      total.SetValue(0, sum);
      Store(total, item.fields[kSumResult] + 4 * i);
    }
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

__global__ AICORE void LinalgdSum(uint32_t blocks, __gm__ int64_t* items, int32_t count) {
#ifdef LINALGD_DEVICE_PASS
  linalgd::ascend::SumItems(blocks, items, count);
#endif
}

void linalgd_launch_sum(uint32_t blocks, void* stream, int64_t* items, int32_t count) {
  LINALGD_LAUNCH(LinalgdSum, blocks, stream, blocks, items, count);
}
