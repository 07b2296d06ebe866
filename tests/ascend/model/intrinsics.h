// What Huawei's compiler gives a kernel: qualifiers, flags, modes, the block index and the launch.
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
inline constexpr pipe_t PIPE_MTE1 = linalgd::model::kMove;
inline constexpr pipe_t PIPE_M = linalgd::model::kCube;
inline constexpr pipe_t PIPE_FIX = linalgd::model::kFix;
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

inline void set_atomic_none() { linalgd::model::Core::Current().modes().atomic = false; }
inline void set_mask_norm() { linalgd::model::Core::Current().modes().mask_counts = false; }
inline void set_vector_mask(int64_t high, int64_t low) {
  linalgd::model::Core::Current().modes().mask_is_partial = high != -1 || low != -1;
}
inline void set_loop_size_outtoub(uint64_t sizes) {
  linalgd::model::Core::Current().modes().loads_loop = sizes != (1 << 21 | 1);
}
// A core loads into one kind of buffer only, so one mode stands for both registers.
inline void set_loop_size_outtol1(uint64_t sizes) { set_loop_size_outtoub(sizes); }
inline uint64_t get_ctrl() { return linalgd::model::Core::Current().modes().control; }
inline void set_ctrl(uint64_t bits) { linalgd::model::Core::Current().modes().control = bits; }
inline uint64_t sbitset0(uint64_t bits, int bit) { return bits & ~(uint64_t{1} << bit); }

// Reads device memory past the scalar pipe's cache.
inline uint64_t ld_dev(const uint64_t* address, int16_t offset) {
  auto& core = linalgd::model::Core::Current();
  core.Issue(PIPE_S);
  return *reinterpret_cast<const uint64_t*>(core.TouchGlobal(
      linalgd::model::Access::kRead, reinterpret_cast<const char*>(address) + offset, 8, 8));
}

namespace linalgd::model {

inline constexpr standin::CoreKind kVectorCore = standin::CoreKind::kVector;
inline constexpr standin::CoreKind kCubeCore = standin::CoreKind::kCube;

template <typename Kernel>
void Launch(Chip chip, standin::CoreKind kind, uint32_t blocks, void* stream, Kernel kernel) {
  standin::Launch(stream, kind, blocks, chip == Chip::kA5,
                  [=](uint32_t block, standin::CoreCounters& counters) {
                    Core core(chip, kind, block, counters);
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

#define LINALGD_LAUNCH(kernel, core, blocks, stream, ...)                             \
  linalgd::model::Launch(LINALGD_MODEL_CHIP, linalgd::model::k##core, blocks, stream, \
                         [=] { kernel(__VA_ARGS__); })
