// Moves a run of evenly spaced elements between device memory and a dense line on the chip. Each
// call starts and ends with the line in the scalar pipe's hands.
#pragma once

#include "kernels/ascend/runtime/vector_core.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {

// On the chip: room for a block for each of some spaced elements, then the kernel's own.
constexpr int kStagedElements = 256;
constexpr uint32_t kAfterStaging = kOwnBytes + kStagedElements * kBlockBytes;

template <typename T>
using Run = Grid<T, 1, kMaxRun>;

// A transfer has no stride within a row, so each spaced element is a row.
template <typename T>
using Staged = Grid<T, kStagedElements, kBlockBytes / sizeof(T)>;

AICORE inline int64_t StagedAtOnce(int64_t stride, int64_t width) {
  return stride * width < 4 * kMaxPitch ? kStagedElements : 1;
}

template <typename T>
AICORE void Repeat(Run<T>& line, T value) {
  if constexpr (sizeof(T) == 2 || sizeof(T) == 4) {
    HAND_OVER(PIPE_S, PIPE_V);
    VECTOR(TEXPANDS(line, value));
    HAND_OVER(PIPE_V, PIPE_S);
  } else {
    for (unsigned i = 0; i < line.GetValidCol(); ++i) line.SetValue(i, value);
  }
}

// `stride` counts elements, and may be 0.
template <typename T>
AICORE void FetchRun(uint32_t to, int64_t address, int64_t stride, int64_t count) {
  constexpr int64_t kWidth = sizeof(T);
  auto line = TileAt<Run<T>>(to, 1, count);
  if (stride == 1) return Fetch(line, address);
  const int64_t distinct = stride == 0 ? 1 : count;
  const int64_t at_once = StagedAtOnce(stride, kWidth);
  for (int64_t first = 0; first < distinct; first += at_once) {
    auto staged = TileAt<Staged<T>>(kOwnBytes, Lesser(at_once, distinct - first), 1);
    Fetch(staged, address + first * stride * kWidth, stride);
    for (unsigned i = 0; i < staged.GetValidRow(); ++i) {
      line.SetValue(first + i, staged.GetValue(i * Staged<T>::Cols));
    }
  }
  if (stride == 0) Repeat<T>(line, line.GetValue(0));
}

template <typename T>
AICORE void StoreRun(uint32_t from, int64_t address, int64_t stride, int64_t count) {
  constexpr int64_t kWidth = sizeof(T);
  auto line = TileAt<Run<T>>(from, 1, count);
  if (stride == 1) return Store(line, address);
  const int64_t at_once = StagedAtOnce(stride, kWidth);
  for (int64_t first = 0; first < count; first += at_once) {
    auto staged = TileAt<Staged<T>>(kOwnBytes, Lesser(at_once, count - first), 1);
    for (unsigned i = 0; i < staged.GetValidRow(); ++i) {
      staged.SetValue(i * Staged<T>::Cols, line.GetValue(first + i));
    }
    Store(staged, address + first * stride * kWidth, stride);
  }
}

}  // namespace linalgd::ascend
#endif
