// Our model of one Ascend core, vector or cube: its on-chip buffers, its modes, and what its pipes
// know of each other.
//
// Instructions take effect at once, but each pipe keeps a clock, and only flags and barriers carry
// one pipe's time to another. Touching a part of a buffer whose last conflicting access is not
// known to have finished is a fault, whether or not it would have gone wrong this time. So is
// relying on a mode that the kernel has not set, since a core keeps those of its last kernel.
// Faults throw standin::KernelFault.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "tests/ascend/model/on_chip_buffer.h"
#include "tests/ascend/standin/standin.h"

namespace linalgd::model {

enum class Chip : uint8_t { kA2A3, kA5 };
enum class Access : uint8_t { kRead, kWrite };
// A vector core has the first, and a cube core the rest.
enum Buffer : uint8_t { kUnified, kL1, kL0A, kL0B, kL0C, kBuffers };

[[noreturn]] void Fault(const std::string& what);

inline void Require(bool holds, const char* rule) {
  if (!holds) Fault(rule);
}

// Lets a test take a kernel's synchronisation away. Change it only while no kernel runs.
struct Sabotage {
  std::set<std::string>* seen = nullptr;  // Collects each wait_flag's "file:line".
  std::string toothless_wait;             // That one consumes its flag and orders nothing.
  bool drop_barriers = false;
};
Sabotage& TheSabotage();

// As an earlier kernel may have left them.
struct Modes {
  static constexpr uint64_t kHf32 = uint64_t{1} << 46;

  bool atomic = true;
  bool mask_counts = true;
  bool mask_is_partial = true;
  bool loads_loop = true;  // On A5.
  uint64_t control = kHf32;
};

class Core {
 public:
  static constexpr uint32_t kBlockBytes = 32;

  // It is this thread's current core while it lives. `counters` outlive it.
  Core(Chip chip, standin::CoreKind kind, uint32_t block, standin::CoreCounters& counters);
  ~Core();
  static Core& Current();

  Chip chip() const { return chip_; }
  uint32_t block() const { return block_; }
  Modes& modes() { return modes_; }
  standin::CoreCounters& counters() { return counters_; }
  void CheckPlacement(Buffer buffer, int64_t address, int64_t size) const;

  // Begins an instruction, to which the touches that follow belong.
  void Issue(Pipe pipe);
  std::byte* Touch(Access access, Buffer buffer, uint32_t address, uint32_t size);
  // Of the `size` bytes, the instruction moves `moved`.
  std::byte* TouchGlobal(Access access, const void* device, int64_t size, int64_t moved);

  void SetFlag(Pipe from, Pipe to, int event);
  void WaitFlag(Pipe from, Pipe to, int event, const char* file, int line);
  void Barrier(Pipe pipe);
  void Finish() const;

 private:
  struct Flag {
    bool set = false;
    Times times{};
    uint32_t awaited = 0;  // When its last wait ran, on the pipe that waited.
  };
  struct GlobalStore {
    uintptr_t begin;
    uintptr_t end;
    uint32_t time;
  };

  bool Has(Pipe pipe) const;
  bool HasFinished(Pipe pipe, uint32_t time) const;
  Flag& FlagFor(Pipe from, Pipe to, int event);

  const Chip chip_;
  const standin::CoreKind kind_;
  const uint32_t block_;
  standin::CoreCounters& counters_;
  std::array<OnChipBuffer, kBuffers>& buffers_;
  Modes modes_;
  std::vector<GlobalStore> stores_;
  Pipe pipe_ = kScalar;
  Times now_{};
  std::array<Times, kAllPipes> known_{};  // For each pipe, how far the others have surely got.
  std::array<std::array<std::array<Flag, 6>, kAllPipes>, kAllPipes> flags_{};
};

// sums[m][n] += left[m][k] * right[k][n], all dense, with the terms in the order of k.
void MultiplyAdd(float* sums, const float* left, const float* right, int m, int k, int n);

}  // namespace linalgd::model
