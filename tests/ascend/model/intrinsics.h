// What Huawei's compiler gives a kernel: qualifiers, flags, the block index and the launch.
#pragma once

#include <cstdint>

#include "tests/ascend/model/core.h"
#include "tests/ascend/standin/standin.h"

#define AICORE
#define __global__
#define __gm__

#ifdef __aarch64__
using half = __fp16;
#else
using half = _Float16;
#endif

using pipe_t = linalgd::model::Pipe;
inline constexpr pipe_t PIPE_S = linalgd::model::kScalar;
inline constexpr pipe_t PIPE_V = linalgd::model::kVector;
inline constexpr pipe_t PIPE_MTE2 = linalgd::model::kLoad;
inline constexpr pipe_t PIPE_MTE3 = linalgd::model::kStore;
inline constexpr pipe_t PIPE_ALL = linalgd::model::kAllPipes;

enum event_t : uint8_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3 };

inline void set_flag(pipe_t from, pipe_t to, event_t event) {
  linalgd::model::Core::Current().SetFlag(from, to, event);
}
inline void wait_flag(pipe_t from, pipe_t to, event_t event, const char* file = __builtin_FILE(),
                      int line = __builtin_LINE()) {
  linalgd::model::Core::Current().WaitFlag(from, to, event, file, line);
}
inline void pipe_barrier(pipe_t pipe) { linalgd::model::Core::Current().Barrier(pipe); }
inline uint32_t get_block_idx() { return linalgd::model::Core::Current().block(); }

namespace linalgd::model {

template <typename Kernel>
void Launch(Chip chip, uint32_t blocks, void* stream, Kernel kernel) {
  standin::Launch(stream, blocks, chip == Chip::kA5, [=](uint32_t block) {
    Core core(chip, block);
    kernel();
    core.Finish();
  });
}

}  // namespace linalgd::model

#ifdef PTO_NPU_ARCH_A2A3
#define LINALGD_MODEL_CHIP linalgd::model::Chip::kA2A3
#else
#define LINALGD_MODEL_CHIP linalgd::model::Chip::kA5
#endif

#define LINALGD_LAUNCH(kernel, blocks, stream, ...) \
  linalgd::model::Launch(LINALGD_MODEL_CHIP, blocks, stream, [=] { kernel(__VA_ARGS__); })
